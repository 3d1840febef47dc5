"""What a check has to say."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Remark(NamedTuple):
    level: Literal["ok", "warning", "failed"]
    text: str
    """Unless all is well, it ends with the remedy."""


Remarks = Iterator[Remark]


def ok(text: str) -> Remark:
    return Remark("ok", text)


def warning(text: str) -> Remark:
    return Remark("warning", text)


def failed(text: str) -> Remark:
    return Remark("failed", text)
