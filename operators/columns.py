"""Stored rows of features, which outlive a change of the configured features."""

from typing import Any

import numpy as np

from schemas.block import Block
from smoclust import snapshot
from smoclust.layout import Layout
from smoclust.steps import Rows


def describe(layout: Layout) -> list[Any]:
    """A layout as JSON, to be stored beside rows."""
    return [list(layout.names), list(layout.categorical)]


def rearranged(rows: Rows, described: list[Any], layout: Layout) -> Rows:
    """Rows in today's layout. A feature that is new, or of another kind now, is missing."""
    if described == describe(layout):
        return rows
    then = {column: at for at, column in enumerate(zip(*described, strict=True))}
    moved = np.full((len(rows), len(layout)), np.nan)
    for at, column in enumerate(zip(layout.names, layout.categorical, strict=True)):
        if column in then:
            moved[:, at] = rows[:, then[column]]
    return moved


def pack_block(block: bytes, layout: Layout) -> bytes:
    arrays = {"block": np.frombuffer(block, np.uint8)}
    return snapshot.pack("records", 1, {"layout": describe(layout)}, arrays)


def unpack_block(data: bytes, layout: Layout) -> Block:
    fields, arrays = snapshot.unpack(data, "records", 1)
    block = Block.from_bytes(arrays["block"].tobytes())
    block.features = rearranged(block.features, fields["layout"], layout)
    return block
