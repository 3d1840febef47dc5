"""What one stage sends to another, and where in the order of records that is."""

import struct
from typing import NamedTuple

from schemas.block import Block
from smoclust.errors import SnapshotError

_WITH_RECORDS, _WITH_PAGE = 1, 2  # the format's versions
_HEAD = struct.Struct("<B bi qbiq")
_PAGE = struct.Struct("<qbiq q")


class Lane(NamedTuple):
    """One sender to a merge: a partition of the events or the labels, or an earlier stage."""

    source: int
    number: int


class Position(NamedTuple):
    """A place in the order in which records act."""

    log_time: int
    source: int
    partition: int
    offset: int

    @staticmethod
    def of(block: Block, row: int) -> "Position":
        head = block.heads[row]
        return Position(*(int(head[name]) for name in Position._fields))


START = Position(-(2**62), 0, 0, 0)


class Page(NamedTuple):
    """Records that wait in the stored map, and not in memory."""

    first: Position
    name: str
    size: int


class Parcel(NamedTuple):
    """Records in merge order, and the position before which their lane has sent everything."""

    lane: Lane
    frontier: Position
    block: Block | None = None
    page: Page | None = None
    """Stands for the block, once the receiver has stored that."""

    def to_bytes(self) -> bytes:
        head = _HEAD.pack(_WITH_PAGE if self.page else _WITH_RECORDS, *self.lane, *self.frontier)
        if self.page:
            return head + _PAGE.pack(*self.page.first, self.page.size) + self.page.name.encode()
        return head + self.block.to_bytes() if self.block else head

    @staticmethod
    def from_bytes(data: bytes) -> "Parcel":
        version, source, number, *frontier = _HEAD.unpack_from(data)
        parcel, body = Parcel(Lane(source, number), Position(*frontier)), body_of(data)
        if version == _WITH_PAGE:
            *first, size = _PAGE.unpack_from(body)
            return parcel._replace(page=Page(Position(*first), body[_PAGE.size :].decode(), size))
        if version != _WITH_RECORDS:
            raise SnapshotError(
                f"The recovery log has format version {version}, and this release reads up to "
                f"version {_WITH_PAGE}. Use the release that wrote it, or a later one."
            )
        return parcel._replace(block=Block.from_bytes(body)) if body else parcel


def body_of(parcel: bytes) -> bytes:
    return parcel[_HEAD.size :]
