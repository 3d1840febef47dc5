"""Running a command, and what it and its offspring cost."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from pipeline.stack.processes import child

SMOCLUST = [sys.executable, "-P", "-c", "from pipeline.cli import main; main()"]
_ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float


def started(name, command, folder):
    return child(name, command, folder, _ENVIRONMENT | {"_python_worker_execution_mode": "process"})


def cost_of(folder, *arguments):
    """Run `smoclust` to its end. Memory is sampled, as the kernel's peak starts from our own."""
    command, began, peak = [*SMOCLUST, *map(str, arguments)], time.perf_counter(), 0
    with (
        (folder / "said.log").open("w+") as said,
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | _ENVIRONMENT,
            stdout=subprocess.DEVNULL,
            stderr=said,
        ) as process,
    ):
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, resident_bytes(family(process.pid)))
            time.sleep(0.02)
    _, status, usage = ended
    if status:
        sys.exit((folder / "said.log").read_text())
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, peak / 1e6)


def family(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def cpu_seconds(processes, java):
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2]) * ((process.name() == "java") == java)
    return total


def resident_bytes(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total
