import pytest

from operators.times import now_ms, spelled
from pipeline.replay.ranges import Range
from smoclust.errors import InputError

MARCH = 1_772_323_200_000


@pytest.mark.parametrize(
    "text",
    ["2026-03-01", "2026-03-01 00:00", "2026-03-01T01:00+01:00", f"@{MARCH}", spelled(MARCH)],
)
def test_spellings_of_one_time(text):
    assert Range.parse(text, None).since == MARCH


def test_a_duration_counts_back_from_now():
    asked = Range.parse("2d", "now")
    assert asked.until - asked.since == 2 * 86_400_000
    assert abs(asked.until - now_ms()) < 60_000


def test_offsets_by_partition():
    asked = Range.parse(None, None, ["5-", "2:-9", "3:0-1"])
    assert asked.offsets == {None: (5, None), 2: (None, 9), 3: (0, 1)}


@pytest.mark.parametrize(
    ("since", "until", "offsets", "message"),
    [
        ("1700000000", None, [], "is not a time"),
        ("03/01/2026", None, [], "is not a time"),
        (None, "9999999999d", [], "--to '9999999999d' is not a time"),
        ("", None, [], "is not a time"),
        ("1d", "2d", [], "is not before"),
        ("1d", None, ["1-2"], "either --offsets"),
        (None, None, ["7"], "is not a range"),
        (None, None, ["7-7"], "is empty"),
        (None, None, ["1:1-2", "1:3-4"], "twice"),
    ],
)
def test_mistakes_are_named(since, until, offsets, message):
    with pytest.raises(InputError, match=message):
        Range.parse(since, until, offsets)
