"""Checks of the topics, the output's schemas and this user's rights. They create nothing."""

from datetime import timedelta
from importlib import resources

from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AclOperation, NewTopic

from operators.times import format_duration, milliseconds
from pipeline.checks.remarks import Remarks, failed, ok, warning
from pipeline.config.job import Config
from pipeline.kafka.cluster import PATIENCE_SECONDS, Cluster


def topics(config: Config, cluster: Cluster) -> Remarks:
    for given in config.input_topics.values():
        yield ok(f"{given.topic} has {len(cluster.partitions(given.topic))} partitions.")
    outputs = config.output_topics.values()
    for topic in outputs:
        if "compact" in cluster.topic_settings(topic).get("cleanup.policy", ""):
            yield failed(
                f"The topic {topic} is compacted, so Kafka would keep only each key's last "
                "record. Set its cleanup.policy to delete."
            )
    if missing := [topic for topic in outputs if topic not in cluster.topics]:
        trials = [NewTopic(topic, 1, -1) for topic in missing]
        try:
            for trial in cluster.admin.create_topics(trials, validate_only=True).values():
                trial.result()
            yield ok(f"{', '.join(missing)} will be created.")
        except KafkaException as error:
            yield failed(
                f"This user cannot see or create {', '.join(missing)} ({error.args[0].str()}). "
                "Have them created, or name topics that exist under [output]."
            )


def registry(config: Config, cluster: Cluster) -> Remarks:
    missing = [
        f"{resources.files('schemas').joinpath(f'{kind}.avsc')} as {topic}-value"
        for kind, topic in config.output_topics.items()
        if cluster.registry.latest(f"{topic}-value") is None
    ]
    yield ok(f"{config.registry.url} answers.")
    if missing:
        yield ok(
            "The output's schemas will be registered. If this user may not do that, have them "
            f"registered: {'; '.join(missing)}."
        )


def permissions(config: Config, cluster: Cluster) -> Remarks:
    read, write = AclOperation.READ, AclOperation.WRITE
    needed = {topic.topic: [read] for topic in config.input_topics.values()}
    needed |= {topic: [write, read] for topic in config.output_topics.values()}
    existing = TopicCollection([topic for topic in needed if topic in cluster.topics])
    answers = cluster.admin.describe_topics(existing, include_authorized_operations=True)
    lacking = [
        f"{operation.name.title()} on topic {topic}"
        for topic, answer in answers.items()
        for operation in needed[topic]
        if operation not in (answer.result().authorized_operations or needed[topic])
    ]
    try:
        asked = cluster.admin.describe_consumer_groups(
            [config.group], include_authorized_operations=True
        )
        may_read = read in (asked[config.group].result().authorized_operations or [read])
    except KafkaException as error:  # a group that is yet to commit may be unknown
        may_read = error.args[0].code() != KafkaError.GROUP_AUTHORIZATION_FAILED
    lacking += [] if may_read else [f"Read on group {config.group}"]
    yield (
        failed(f"This user lacks {', '.join(lacking)}. Have the rights granted.")
        if lacking
        else ok("This user may read the input and write the output.")
    )


def transactions(config: Config, cluster: Cluster) -> Remarks:
    wanted = milliseconds(config.job.transaction_timeout)
    own = {"transactional.id": f"{config.group}-check", "transaction.timeout.ms": wanted}
    try:
        Producer(cluster.properties | own).init_transactions(2 * PATIENCE_SECONDS)
        yield ok(f"Kafka keeps output for {format_duration(config.job.transaction_timeout)}.")
    except KafkaException as error:
        if error.args[0].code() == KafkaError.INVALID_TRANSACTION_TIMEOUT:
            allowed = cluster.broker_settings().get("transaction.max.timeout.ms", "less")
            yield failed(
                f"job.transaction_timeout is {wanted} ms, but the broker's "
                f"transaction.max.timeout.ms is {allowed}. Lower the first or raise the second."
            )
        else:
            yield failed(
                f"Kafka starts no transaction: {error.args[0].str()}. This user needs Write on "
                f"the transactional ids that start with {config.group}, and the cluster needs as "
                "many brokers as its transaction.state.log.replication.factor."
            )


def retention(config: Config, cluster: Cluster) -> Remarks:
    for topic in config.input_topics.values():
        kept_ms = cluster.topic_settings(topic.topic).get("retention.ms")
        if kept_ms is None:
            yield ok(f"This user may not see how long {topic.topic} keeps its records.")
        elif not 0 <= int(kept_ms) < 2**45:
            yield ok(f"{topic.topic} keeps its records for ever.")
        else:
            kept = timedelta(milliseconds=int(kept_ms))
            fact = f"{topic.topic} keeps its records for {format_duration(kept)}"
            if config.labels and kept < config.labels.wait:
                yield warning(
                    f"{fact}, less than labels.wait, {format_duration(config.labels.wait)}. The "
                    "job keeps waiting events in its state, but a replay or a fresh start would "
                    "not find them. Raise the topic's retention.ms, or lower labels.wait."
                )
            else:
                yield ok(f"{fact}, so the job may be down for that long.")
