"""The range that a user asks for, in times or offsets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from operators.times import duration_ms, now_ms, time_ms
from smoclust.errors import InputError

_OFFSETS = re.compile(r"(?:([0-9]{1,9}):)?([0-9]{0,18})-([0-9]{0,18})")

Offsets = tuple[int | None, int | None]


@dataclass(frozen=True)
class Range:
    """Starts are included, and ends are not. None stands for the edge of the topics."""

    since: int | None = None
    until: int | None = None
    offsets: dict[int | None, Offsets] = field(default_factory=dict)
    """By partition of the events. The key None stands for all that are not named."""

    @staticmethod
    def parse(since: str | None, until: str | None, offsets: Sequence[str] = ()) -> "Range":
        if offsets and (since or until):
            raise InputError("Give either --offsets, or --from and --to.")
        now = now_ms()
        first, last = _time("--from", since, now), _time("--to", until, now)
        if first is not None and last is not None and first >= last:
            raise InputError(f"--from {since} is not before --to {until}. Swap or correct them.")
        by_partition = dict(map(_offsets, offsets))
        if len(by_partition) < len(offsets):
            raise InputError("--offsets names a partition twice. Give each one range.")
        return Range(first, last, by_partition)


def _time(flag: str, text: str | None, now: int) -> int | None:
    if text is None:
        return None
    try:
        if text == "now":
            return now
        if re.fullmatch(r"@[0-9]{1,18}", text):
            return int(text[1:])
        if text.isdigit():
            raise ValueError("a bare number could be a date, seconds or an offset")
        if text.endswith(("s", "m", "h", "d")):
            return now - duration_ms(text)
        return time_ms(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(
            f"{flag} {text!r} is not a time. Write 2026-03-01, 2026-03-01T12:00+01:00, "
            "30d for thirty days ago, or @ and milliseconds since 1970."
        ) from None


def _offsets(text: str) -> tuple[int | None, Offsets]:
    match = _OFFSETS.fullmatch(text)
    if not match:
        raise InputError(
            f"--offsets {text!r} is not a range. Write 100-200 for every partition, or "
            "3:100-200 for one; either end may be left out."
        )
    partition, start, end = (int(part) if part else None for part in match.groups())
    if end is not None and (start or 0) >= end:
        raise InputError(f"--offsets {text} is empty: the end is not included.")
    return partition, (start, end)
