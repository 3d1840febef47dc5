"""The topics that the benchmarks read, and the config of a job on them."""

from pipeline.kafka.cluster import Cluster
from pipeline.kafka.loading import Loader

PARTITIONS = 4


def loader_of(connection, name, workload):
    label_topic = f"{name}.labels" if workload.late_labels else None
    return Loader(
        Cluster(connection), name, workload.layout, label_topic=label_topic, partitions=PARTITIONS
    )


def config_text(connection, name, workload, parallelism=1):
    layout = workload.layout
    features = list(layout.names[: workload.used_features])
    categorical = [n for n, flag in zip(features, layout.categorical, strict=False) if flag]
    labels = f"""
        [labels]
        topic = "{name}.labels"
        id = "id"
        {'key = "key"' if workload.labels_have_keys else ""}
        label = "label"
        wait = "{workload.wait_ms}ms"
        grace = "0"
        missing = "drop"
    """
    return f"""
        kafka.brokers = "{connection.kafka.brokers}"
        registry.url = "{connection.registry.url}"
        model.method = "{workload.method}"
        job.parallelism = {parallelism}
        [events]
        topic = "{name}"
        id = "id"
        key = "key"
        label = "label"
        features = {features}
        categorical = {categorical}
        {labels if workload.late_labels else ""}
    """
