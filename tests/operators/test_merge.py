import struct
import tracemalloc

import numpy as np
import pytest

from operators.keeper import MemoryStore
from operators.merge import Merge
from operators.parcel import Lane, Page, Parcel, Position
from schemas.block import EVENTS, HEAD, LABELS, Block
from smoclust.errors import SnapshotError
from smoclust.layout import Layout

FIRST, SECOND, LABEL = Lane(EVENTS, 0), Lane(EVENTS, 1), Lane(LABELS, 0)


def parcel(lane, log_times=(), frontier=None, offset=0):
    heads = np.zeros(len(log_times), HEAD)
    heads["log_time"], heads["offset"] = log_times, offset + np.arange(len(heads))
    heads["source"], heads["partition"] = lane
    texts = np.full(len(heads), "", object)
    position = Position(frontier or log_times[-1], *lane, offset + len(heads))
    return Parcel(lane, position, Block(heads, texts, texts, np.zeros((len(heads), 1))))


def new_merge(lanes, saved=None):
    return Merge(lanes, Layout(("x",), (False,)), (saved or {}).get)


def accept(merge, parcel):
    merge.hold(parcel)
    due = [block for block in merge.release() if block]
    return Block.concatenate(due) if due else None


def released(block, *names):
    return block.heads[list(names)].tolist() if block else []


def test_a_single_partition_waits_for_nothing():
    assert len(accept(new_merge([FIRST]), parcel(FIRST, [5, 5, 9]))) == 3


def test_records_wait_for_the_slowest_lane_and_ties_go_by_topic_then_partition():
    merge = new_merge([FIRST, SECOND, LABEL])
    assert accept(merge, parcel(LABEL, [5, 9])) is None
    assert accept(merge, parcel(SECOND, [5, 9])) is None
    names = ("log_time", "source", "partition")
    assert released(accept(merge, parcel(FIRST, [5])), *names) == [(5, EVENTS, 0)]
    due = accept(merge, parcel(FIRST, frontier=20, offset=1))
    assert released(due, *names) == [(5, EVENTS, 1), (5, LABELS, 0), (9, EVENTS, 1)]
    assert merge.waiting_records == 1


def test_a_late_record_is_marked_and_acts_at_the_frontier():
    merge = new_merge([FIRST])
    accept(merge, parcel(FIRST, frontier=100))
    due = accept(new_merge([], merge.save()), parcel(FIRST, [40, 100, 101]))
    assert released(due, "log_time", "late") == [(100, True), (100, False), (101, False)]


def test_a_new_partition_joins_the_merge():
    merge = new_merge([FIRST])
    accept(merge, parcel(FIRST, [10]))
    assert accept(merge, parcel(SECOND, [12])) is None
    due = accept(merge, parcel(FIRST, [11, 13], offset=1))
    assert released(due, "log_time", "late") == [(11, False), (12, False)]


def test_the_stored_form_of_a_parcel_with_a_page():
    stored = struct.pack("<BbiqbiqqbiqqB", 2, 1, 3, 90, 1, 3, 12, 70, 1, 3, 7, 5, ord("p"))
    page = Page(Position(70, 1, 3, 7), "p", 5)
    assert Parcel.from_bytes(stored) == Parcel(Lane(1, 3), Position(90, 1, 3, 12), None, page)
    assert Parcel.from_bytes(stored).to_bytes() == stored


def test_a_parcel_of_an_unknown_version_is_refused():
    with pytest.raises(SnapshotError, match="version 9"):
        Parcel.from_bytes(b"\x09" + parcel(FIRST, [1]).to_bytes()[1:])


def test_a_lane_that_runs_far_ahead_waits_in_the_store_and_comes_back_in_order():
    store = MemoryStore()
    merge = Merge([FIRST, SECOND], Layout(("x",), (False,)), store.get)
    tracemalloc.start()
    for start in range(0, 500_000, 10_000):
        accept(merge, parcel(FIRST, np.arange(start, start + 10_000), start + 9_999, start))
        if merge.needs_saving:
            store.commit(merge.save())
    in_memory = tracemalloc.get_traced_memory()[0] - sum(map(len, store.saved.values()))
    tracemalloc.stop()
    assert in_memory < 10_000_000

    merge.hold(parcel(SECOND, range(5, 10**6, 1000)))
    merge.hold(parcel(FIRST, frontier=3_000_000, offset=500_000))
    stretches = [block.heads["log_time"] for block in merge.release()]
    assert max(map(len, stretches)) < 150_000
    assert np.concatenate(stretches).tolist() == sorted([*range(500_000), *range(5, 10**6, 1000)])
    store.commit(merge.save())
    assert set(store.saved) == {"merge"}
