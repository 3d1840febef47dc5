"""All that the job's stages need to know, settled before the job starts."""

import dataclasses
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from operators.backfill import Backfill
from operators.frontier import Progress
from operators.parcel import Lane
from operators.settings import Settings
from operators.shelf import Stored
from schemas.avro_types import Schema
from schemas.block import EVENTS, LABELS
from schemas.outputs import Destination, Encoder
from schemas.topics import EventTopic, InputTopic, LabelTopic


@dataclass(frozen=True)
class JobSpec:
    settings: Settings
    events: EventTopic
    labels: LabelTopic | None
    lanes: Mapping[Lane, int | None]
    """The input partitions, each with the offset to start from if not the earliest."""
    destinations: Mapping[str, Destination]
    """Without any, nothing is encoded."""
    plain_schemas: Mapping[int, Schema] = field(default_factory=dict)
    """By source, for topics without the registry's header."""
    dead_letter_payloads: bool = False
    lateness_ms: int = 0
    max_remembered_ids: int = 10_000_000
    accept_gaps_until: float = 0
    """In seconds of the clock. A job runs for months, and a later gap is another matter."""
    complete_until: int | None = None
    """For topics that will get no more records: the log time at which they end."""
    ends: Mapping[Lane, int] = field(default_factory=dict)
    """For a bounded run: the first offset not to read. A lane there is `complete_until`."""
    backfill: Backfill | None = None
    """Where a job without state starts from."""
    last_stage: Callable[["JobSpec", int, Stored], Any] | None = None
    """Makes a `Stage` that takes the place of scoring."""
    positive_features: tuple[str, ...] = ()
    """An event in which one of these is not above zero and finite is a dead letter."""
    group: str = ""
    kafka: Mapping[str, Any] = field(default_factory=dict, repr=False)
    registry: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def topics(self) -> dict[int, InputTopic]:
        return {EVENTS: self.events} | ({LABELS: self.labels} if self.labels else {})

    @property
    def accepts_gaps(self) -> bool:
        return time.time() < self.accept_gaps_until

    @property
    def looks_keys_up(self) -> bool:
        return bool(self.labels and self.events.key and not self.labels.key)

    def encoder(self) -> Encoder | None:
        return Encoder(self.destinations, self.events.layout) if self.destinations else None

    def progress_at_start(self, lane: Lane) -> Progress:
        if self.backfill and lane in self.backfill.progress:
            return dataclasses.replace(self.backfill.progress[lane])
        return Progress(self.lanes.get(lane))
