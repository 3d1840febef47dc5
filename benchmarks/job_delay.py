"""The job's delay at 1,000 records a second: python -m benchmarks.job_delay

From an event's Kafka timestamp until a reader has its prediction, before and after the commit.
"""

import argparse
import contextlib
import time

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.job_topics import PARTITIONS, config_text, loader_of
from benchmarks.processes import SMOCLUST, started
from benchmarks.workloads import Workload
from pipeline.kafka.cluster import Cluster
from pipeline.stack.local import local_stack
from pipeline.stack.processes import interrupt_on_termination, scratch_folder
from schemas.wire import FieldReader

RATE, BURST = 1_000, 20
CASES = {
    "Inline labels": (Workload(16), ""),
    "A busy label topic": (Workload(16, late_labels=True), ""),
    "A silent label topic": (Workload(16, late_labels=True), ""),
    "A silent label topic, `lag` of 3 s": (Workload(16, late_labels=True), 'lag = "3s"'),
}


def reader_of(cluster, topic, isolation):
    own = {"group.id": "delay", "isolation.level": isolation, "fetch.wait.max.ms": 10}
    reader = Consumer(cluster.properties | own | {"enable.auto.commit": False})
    reader.assign([TopicPartition(topic, at, OFFSET_BEGINNING) for at in range(PARTITIONS)])
    return contextlib.closing(reader)


def delays(connection, name, workload, is_silent, process, options):
    """Seconds, as a reader of uncommitted and of committed records sees them."""
    cluster, loader = Cluster(connection), loader_of(connection, name, workload)
    times = FieldReader(cluster.registry.schema, {"time": 0}, 1, [])
    seen = {"read_uncommitted": [], "read_committed": []}
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(reader_of(cluster, f"{name}.predictions", i)) for i in seen]
        begin = time.time()
        counted_from = begin + options.warm_up

        def bursts():
            for start in range(0, int(RATE * (options.warm_up + options.window)), BURST):
                process.check_alive()
                while time.time() < begin + start / RATE:
                    for reader, found in zip(readers, seen.values(), strict=True):
                        if values := [m.value() for m in reader.consume(10_000, 0.002)]:
                            sent = times.read(values).features[:, 0] / 1_000
                            found += (time.time() - sent[sent > counted_from]).tolist()
                blocks = workload.apart(workload.events(start, BURST), label_delay=0)
                for block in blocks[:1] if is_silent else blocks:
                    block.heads["log_time"] = time.time_ns() // 1_000_000
                    yield block

        loader.write(bursts())
    return seen.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-up", type=float, default=10, help="seconds")
    parser.add_argument("--window", type=float, default=15, help="seconds")
    parser.add_argument("--cases", type=int, default=len(CASES), help="the first so many")
    options = parser.parse_args()
    interrupt_on_termination()
    print(
        "| Labels | Uncommitted: median | 99th percentile | Committed: median | 99th percentile |"
    )
    print("| --- | --: | --: | --: | --: |")
    with local_stack() as stack:
        for number, (title, (workload, more)) in enumerate([*CASES.items()][: options.cases]):
            name = f"events{number}"
            loader_of(stack.connection, name, workload)
            with scratch_folder() as folder:
                (folder / "job.toml").write_text(
                    config_text(stack.connection, name, workload) + more
                )
                with started("job", [*SMOCLUST, "run", "job.toml"], folder) as process:
                    while b"Running" not in process.new_output():
                        process.check_alive()
                        time.sleep(0.2)
                    both = delays(
                        stack.connection, name, workload, "silent" in title, process, options
                    )
            cells = [f"{s:.2f} s" for found in both for s in np.percentile(found, [50, 99])]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
