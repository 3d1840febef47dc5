"""What a stage gives, and how its records are dealt to the next stage's buckets."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from operators.bucket.bucket import buckets_of
from operators.bucket.output import Output
from operators.parcel import Lane, Parcel, Position
from schemas.block import Block
from schemas.outputs import Outgoing
from schemas.texts import Texts


@dataclass
class Sent:
    parcels: list[Parcel] = field(default_factory=list)
    """One for each bucket of the next stage, or none."""
    messages: list[Outgoing] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    output: Output | None = None
    """What `messages` encode, from scoring."""


def scatter(
    lane: Lane, frontier: Position, block: Block | None, by: Texts | None, count: int
) -> list[Parcel]:
    """Deal records out by the hash of `by`. Every bucket is told of the frontier."""
    if not block or by is None:
        return [Parcel(lane, frontier)] * count
    buckets = buckets_of(by, count)
    return [Parcel(lane, frontier, block[np.flatnonzero(buckets == at)]) for at in range(count)]
