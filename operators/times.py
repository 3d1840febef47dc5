"""Durations as the config writes them, and times in milliseconds since 1970."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, TypeAdapter

_UNIT_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def format_duration(duration: timedelta) -> str:
    """A duration in the largest unit that divides it, such as `36h`."""
    total = milliseconds(duration)
    return next(f"{total // size}{unit}" for unit, size in _UNIT_MS.items() if total % size == 0)


def _parse_duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    if str(value) == "0":
        return timedelta(0)
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a duration: write it like 500ms, 30s, 15m, 12h or 90d")
    return timedelta(milliseconds=round(float(match[1]) * _UNIT_MS[match[2]]))


Duration = Annotated[
    timedelta,
    Field(ge=timedelta(0), le=timedelta(days=36_500)),
    BeforeValidator(_parse_duration),
    PlainSerializer(format_duration),
]


def duration_ms(text: str) -> int:
    """Raises ValueError unless the text is a `Duration`."""
    return milliseconds(TypeAdapter(Duration).validate_python(text))


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def time_ms(moment: datetime) -> int:
    """A moment without a zone is in UTC."""
    return milliseconds(moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH)


def spelled(at: int) -> str:
    """A time as `--from` takes it.

    >>> spelled(1_700_000_000_000), spelled(5), spelled(2**60)
    ('2023-11-14T22:13:20Z', '1970-01-01T00:00:00.005Z', '@1152921504606846976')
    """
    try:
        moment = _EPOCH + timedelta(milliseconds=at)
    except OverflowError:
        return f"@{at}"
    precision = "milliseconds" if at % 1000 else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
