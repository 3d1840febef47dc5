"""Putting the records of several partitions into one order that depends on the log alone."""

import bisect
import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from operators.columns import pack_block, unpack_block
from operators.parcel import START, Lane, Page, Parcel, Position
from operators.shelf import Changes, Stored
from schemas.block import Block
from smoclust import snapshot
from smoclust.layout import Layout

_ROOT = "merge"
_PAGE_RECORDS = 2_048
_STRETCH_PAGES = 16
_MOST_READ_PAGES = 256
_CELLS_BESIDE_FEATURES = 20
_MOST_CELLS = 2**21  # of waiting records in memory
_LEAST_SHELVED_CELLS = 2**13


class Merge:
    """Holds each record until every lane's frontier has passed it.

    Waiting records move to the stored map as pages, so a lane that is read far ahead of the others
    takes no memory.
    """

    def __init__(self, lanes: Iterable[Lane], layout: Layout, stored: Stored) -> None:
        self.released = START
        """Every record before this position has been handed on."""
        self.waiting_records = 0
        self._layout, self._stored = layout, stored
        self._frontiers = dict.fromkeys(lanes, START)
        self._waiting: list[tuple[Position, int, Block | Page]] = []  # a heap, by first record
        self._tiebreak = itertools.count()
        self._pages_made = self._paged_records = 0
        self._read_pages: list[str] = []
        if root := stored(_ROOT):
            self._restore(snapshot.unpack(root, _ROOT, 1).fields)

    def page_for(self, parcel: Parcel) -> Page | None:
        """Where to store a large parcel that would only add to many waiting records."""
        if not parcel.block or self._cells(len(parcel.block)) < _LEAST_SHELVED_CELLS:
            return None
        others = (at for lane, at in self._frontiers.items() if lane != parcel.lane)
        must_wait = self.released <= min(others, default=START) <= Position.of(parcel.block, 0)
        is_crowded = self._cells(self.waiting_records - self._paged_records) > _MOST_CELLS / 8
        return self._next_page(parcel.block) if must_wait and is_crowded else None

    def hold(self, parcel: Parcel) -> None:
        """A lane not seen before joins the merge."""
        self._frontiers[parcel.lane] = max(self._frontiers.get(parcel.lane, START), parcel.frontier)
        if parcel.page:
            self._hold_new_page(parcel.page)
        elif parcel.block:
            self._hold(self._with_late_marked(parcel.block))

    def release(self) -> Iterator[Block | None]:
        """The records whose turn has come, a stretch at a time. None says that time has passed."""
        limit = max(self.released, min(self._frontiers.values()))
        while self.released < limit or (self._waiting and self._waiting[0][0] < limit):
            blocks, enough = [], len(self._read_pages) + _STRETCH_PAGES
            while self._waiting and self._waiting[0][0] < limit and len(self._read_pages) < enough:
                blocks.append(self._take())
            # What is taken is complete only up to the first record that is not.
            reached = min(limit, self._waiting[0][0]) if self._waiting else limit
            due = []
            for block in blocks:
                count = _count_before(block, reached)
                due.append(block[:count])
                self._hold(block[count:])
            self.released = max(self.released, reached)
            yield Block.concatenate(due).in_merge_order() if len(due) > 1 else next(iter(due), None)

    @property
    def needs_saving(self) -> bool:
        in_memory = self.waiting_records - self._paged_records
        return self._cells(in_memory) > _MOST_CELLS or len(self._read_pages) > _MOST_READ_PAGES

    def save(self) -> Changes:
        changes: Changes = dict.fromkeys(self._read_pages)
        self._read_pages = []
        blocks = [held for _, _, held in self._waiting if isinstance(held, Block)]
        self._waiting = [entry for entry in self._waiting if isinstance(entry[2], Page)]
        heapq.heapify(self._waiting)
        self.waiting_records = self._paged_records
        for block in _pages_of(blocks):
            page = self._next_page(block)
            changes[page.name] = pack_block(block.to_bytes(), self._layout)
            self._hold_new_page(page)
        fields = {
            "released": self.released,
            "frontiers": [*self._frontiers.items()],
            "pages": [page for _, _, page in self._waiting],
            "pages_made": self._pages_made,
        }
        return changes | {_ROOT: snapshot.pack(_ROOT, 1, fields, {})}

    def _restore(self, fields: dict[str, Any]) -> None:
        self.released = Position(*fields["released"])
        self._frontiers = {Lane(*lane): Position(*at) for lane, at in fields["frontiers"]}
        self._pages_made = fields["pages_made"]
        for first, name, size in fields["pages"]:
            self._hold_page(Page(Position(*first), name, size))

    def _hold(self, block: Block) -> None:
        if len(block):
            self.waiting_records += len(block)
            heapq.heappush(self._waiting, (Position.of(block, 0), next(self._tiebreak), block))

    def _hold_new_page(self, page: Page) -> None:
        self._pages_made += 1
        self._hold_page(page)

    def _hold_page(self, page: Page) -> None:
        self.waiting_records += page.size
        self._paged_records += page.size
        heapq.heappush(self._waiting, (page.first, next(self._tiebreak), page))

    def _next_page(self, block: Block) -> Page:
        return Page(Position.of(block, 0), f"{_ROOT}/{self._pages_made + 1}", len(block))

    def _cells(self, records: int) -> int:
        return records * (len(self._layout) + _CELLS_BESIDE_FEATURES)

    def _take(self) -> Block:
        _, _, held = heapq.heappop(self._waiting)
        if isinstance(held, Page):
            self._paged_records -= held.size
            self._read_pages.append(held.name)
            held = unpack_block(self._stored(held.name) or b"", self._layout)
        self.waiting_records -= len(held)
        return held

    def _with_late_marked(self, block: Block) -> Block:
        """A record whose turn has passed acts now, so that log time never runs backwards."""
        if Position.of(block, 0) >= self.released:
            return block
        late = block.heads[: _count_before(block, self.released)]
        late["late"], late["log_time"] = True, self.released.log_time
        return block.in_merge_order()


def _pages_of(blocks: list[Block]) -> Iterator[Block]:
    if blocks:
        merged = Block.concatenate(blocks).in_merge_order()
        for start in range(0, len(merged), _PAGE_RECORDS):
            yield merged[start : start + _PAGE_RECORDS]


def _count_before(block: Block, limit: Position) -> int:
    if Position.of(block, -1) < limit:
        return len(block)
    return bisect.bisect_left(range(len(block)), limit, key=lambda row: Position.of(block, row))
