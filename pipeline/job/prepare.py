"""Checking a config against the live services, and settling what the job will be told."""

import dataclasses
from pathlib import Path

from operators.bucket.bucket import Bucket
from operators.parcel import Lane
from operators.settings import Settings
from operators.spec import JobSpec
from operators.times import milliseconds
from pipeline.config.job import Config
from pipeline.kafka.cluster import Cluster
from schemas.avro_types import Schema
from schemas.decoder import Decoder
from schemas.outputs import Destination, output_schema
from smoclust.errors import InputError
from smoclust.layout import Layout


def prepare(config: Config, cluster: Cluster) -> JobSpec:
    """Settle the job, then create the output's topics and schemas if they are missing."""
    spec = settle(config, cluster)
    cluster.create([*config.output_topics.values()], len(cluster.partitions(config.events.topic)))
    destinations = {
        kind: Destination(topic, cluster.registry.register(f"{topic}-value", output_schema(kind)))
        for kind, topic in config.output_topics.items()
    }
    return dataclasses.replace(spec, destinations=destinations)


def settle(config: Config, cluster: Cluster) -> JobSpec:
    """Check the input, and create nothing: the output's schemas have no ids yet."""
    check_models(config.settings, config.events.layout)
    lanes: dict[Lane, int | None] = {}
    plain_schemas = {}
    for source, topic in config.input_topics.items():
        for partition, end in cluster.end_offsets(topic.topic).items():
            lanes[Lane(source, partition)] = end if config.job.start == "latest" else None
        if topic.schema_file:
            plain_schemas[source] = read_schema(topic.schema_file)
        if schema := plain_schemas.get(source) or topic_schema(cluster, topic.topic):
            Decoder(topic, config.events.layout, cluster.registry.schema).check(schema)

    settings = config.settings
    if model_file := settings.model.warm_start:  # the workers run in another folder
        model = settings.model.model_copy(update={"warm_start": model_file.absolute()})
        settings = settings.model_copy(update={"model": model})
    if folder := settings.learning.restore_models:
        learning = settings.learning.model_copy(update={"restore_models": folder.absolute()})
        settings = settings.model_copy(update={"learning": learning})
    spec = JobSpec(
        settings,
        config.events,
        config.label_topic,
        lanes,
        {kind: Destination(topic, 0) for kind, topic in config.output_topics.items()},
        plain_schemas,
        dead_letter_payloads=config.output.dead_letter_payloads,
        lateness_ms=milliseconds(config.job.lateness),
        max_remembered_ids=config.job.max_remembered_ids,
        group=config.group,
    )
    return config.completed(spec)


def check_models(settings: Settings, layout: Layout) -> None:
    """Refuse a wrong parameter or model file now, and not once the job is running."""
    Bucket(settings, layout, 0, lambda _: None).pool()


def topic_schema(cluster: Cluster, topic: str) -> Schema | None:
    return cluster.registry.latest(f"{topic}-value")


def read_schema(path: Path) -> Schema:
    try:
        return Schema.parse(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the schema file {path}: {error}") from error
