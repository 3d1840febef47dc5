"""`smoclust check`."""

from pipeline.commands.options import grouped
from pipeline.commands.services import JobOptions, kafka_command
from pipeline.deployment.start import Start
from smoclust.errors import InputError


@kafka_command()
@grouped
def check(job: JobOptions, start: Start) -> None:
    """Try a config against Kafka, the registry, the state and the cluster. Starts nothing."""
    from pipeline.checks.checklist import findings
    from pipeline.kafka.cluster import Cluster

    config = job.config()
    failures = []
    for name, (level, text) in findings(config, Cluster(config), start):
        print(f"{level:8} {name:13} {text}", flush=True)
        failures += [text] * (level == "failed")
    if failures:
        raise InputError("\n".join(failures))
