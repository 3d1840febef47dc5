"""The flags of a start. `--help` imports this, so it stays light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option


@dataclass(frozen=True)
class Start:
    """The choices that a user makes for one start of a job."""

    fresh: Annotated[
        bool, Option("--fresh", help="Discard the job's state, and start with no models.")
    ] = False
    accept_gaps: Annotated[
        bool, Option("--accept-gaps", help="Go on although Kafka has lost input or output.")
    ] = False
    backfill: Annotated[
        Path | None,
        Option(metavar="DIR", help="Start with the models and offsets that a replay has saved."),
    ] = None
