"""The job's memory and checkpoints as its state grows and expires: python -m benchmarks.job_state

The topic is loaded with old timestamps, so everything expires once the job has caught up.
"""

import argparse
import contextlib
import os
import time
from pathlib import Path

from benchmarks.job_speed import contender
from benchmarks.job_topics import config_text, loader_of
from benchmarks.processes import SMOCLUST, family, resident_bytes
from benchmarks.workloads import ROWS_PER_MS, Workload
from pipeline.stack.local import local_stack
from pipeline.stack.processes import interrupt_on_termination, scratch_folder

_SETTLING_SECONDS = 25


def cases():
    for keys in (10_000, 100_000):
        yield f"{keys:,} keys", Workload(keys)
    for waiting in (100_000, 1_000_000):
        labels = {"late_labels": True, "label_share": 0.01, "wait_ms": waiting // ROWS_PER_MS}
        yield f"{waiting:,} waiting events", Workload(100, **labels)


def checkpoint_bytes(folder):
    total = 0
    for parent, _, names in os.walk(folder / "smoclust-state"):  # a glob fails if a folder goes
        for name in names if "checkpoints" in parent else ():
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def watch(job, folder, rows):
    """Samples of records done, CPU seconds, resident bytes and checkpoint bytes."""
    samples, done_at = [], None
    while done_at is None or time.monotonic() < done_at + _SETTLING_SECONDS:
        records, _, python, java, _ = job.sample_when(lambda _: True)
        resident = resident_bytes(family(job.process.process.pid))
        samples.append((records, python + java, resident, checkpoint_bytes(folder)))
        done_at = done_at or (time.monotonic() if records >= rows else None)
        time.sleep(0.5)
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_500_000)
    parser.add_argument("--only", default="", help="cases whose title has this text")
    options = parser.parse_args()
    rows = options.rows
    interrupt_on_termination()
    print("| State | Resident halfway | at most | Checkpoint at most | at the end | µs a record |")
    print("| --- | --: | --: | --: | --: | --: |")
    for title, workload in cases():
        if options.only not in title:
            continue
        with local_stack() as stack, scratch_folder() as folder:
            loader_of(stack.connection, "events", workload).write(workload.blocks(0, rows))
            config = config_text(stack.connection, "events", workload)
            (folder / "job.toml").write_text(f'state.idle_after = "10m"\n{config}')
            command = [*SMOCLUST, "run", "job.toml"]
            with contender(stack.connection, command, "events.predictions", folder) as job:
                samples = watch(job, folder, rows)
        third, half, end = (next(s for s in samples if s[0] >= rows * p) for p in (1 / 3, 0.5, 1))
        _, _, resident, checkpoints = zip(*samples, strict=True)
        sizes = (half[2], max(resident), max(checkpoints), checkpoints[-1])
        cells = [f"{size / 1e6:,.1f} MB" for size in sizes]
        cost = 1e6 * (end[1] - third[1]) / (end[0] - third[0])
        print(f"| {title} | {' | '.join(cells)} | {cost:.1f} |", flush=True)


if __name__ == "__main__":
    main()
