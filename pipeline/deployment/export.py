"""Writing a job's models to a folder, from a savepoint or a checkpoint. No topic is touched."""

import contextlib
import dataclasses
import shutil
import uuid
from pathlib import Path

from operators.spec import JobSpec
from pipeline.config.job import Config
from pipeline.deployment.resume import find_running
from pipeline.deployment.state import JobState, local_copy
from pipeline.job.client import flink_client
from pipeline.job.embedded import embedded_options
from pipeline.job.launch import RESTORE_PATH, is_savepoint, launch_of
from pipeline.job.rest import cause_of
from pipeline.stack.java import SHORT_LIVED_JVM
from pipeline.stack.processes import scratch_folder
from pipeline.terminal import say
from smoclust.errors import InputError

_ONLY_READING = {
    "execution.state-recovery.claim-mode": "NO_CLAIM",
    "execution.state-recovery.ignore-unclaimed-state": "true",
    "execution.checkpointing.interval": "1d",
    "execution.checkpointing.checkpoints-after-tasks-finish": "false",
    "restart-strategy.type": "none",
}


def export(today: Config, folder: Path, savepoint: str | None) -> None:
    if folder.exists():
        raise InputError(f"{folder} exists already. Give a new folder.")
    state = JobState(today)
    record = state.record()
    config = record.config(today) if record else today
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        if savepoint is None and (job := find_running(config, record)):
            # The job would delete a checkpoint under us. This savepoint commits no output, so it
            # is kept apart from those that a job may resume from.
            say("Taking a savepoint of the running job.")
            place = f"{state.uri}/exporting-{uuid.uuid4().hex}"
            stack.callback(state.delete, place)
            savepoint = job.savepoint(place)
        source = savepoint or state.latest()
        if source is None:
            raise InputError(f"{state.uri} holds no checkpoint. Check job.state_dir and job.name.")
        if not (savepoint or is_savepoint(source) or source.startswith("file:")):
            raise InputError(
                f"The job ended without a savepoint, and only a cluster can read {source}. "
                "Deploy the job, and export while it runs."
            )
        say(f"Reading {source}.")
        (scratch / "copy").mkdir()
        _write(config, local_copy(source, scratch / "copy"), scratch)
        try:
            shutil.move(scratch / "models", folder)
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror}. Give another.") from error


def _write(config: Config, source: str, scratch: Path) -> None:
    job = config.job.model_copy(update={"state_dir": scratch, "parallelism": 1})
    config = config.model_copy(update={"job": job})
    spec = JobSpec(config.settings, config.events, config.label_topic, {}, {})
    launch = launch_of(config, spec, config.for_workers(), embedded_options(config))
    options = {**launch.flink, **_ONLY_READING, RESTORE_PATH: source}
    launch = dataclasses.replace(launch, flink=options, export_to=scratch / "models")
    with flink_client(launch, (*SHORT_LIVED_JVM, "-XX:MaxRAMPercentage=40")) as client:
        client.submit()
        if client.driver.process.wait():
            cause = cause_of(client.driver.log.read_text(errors="replace"))
            raise InputError(f"Cannot export from {source}: {cause}")
