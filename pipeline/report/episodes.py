"""Drift alerts, paired into episodes."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from operators.times import time_ms

MOST_KEPT = 500
FIRST_KEPT = 3


class Episode(NamedTuple):
    time: int
    id: str
    row: int
    onset_time: int
    key: str
    kind: str
    severity: float
    message: str
    closed_time: int | None = None


class Episodes:
    """Counts every episode, and keeps the first few and the most severe."""

    def __init__(self) -> None:
        self.by_kind: Counter[str] = Counter()
        self.first: list[Episode] = []
        self._kept: dict[str, Episode] = {}

    def add(self, alerts: Iterable[Mapping[str, Any]]) -> None:
        opened = []
        for alert in alerts:
            time, name = _milliseconds(alert["time"]), alert["id"]
            if alert["state"] == "open":
                texts = (alert[field] for field in ("key", "kind", "severity", "message"))
                onset_time = _milliseconds(alert["onset_time"])
                self._kept[name] = Episode(time, name, alert["row"], onset_time, *texts)
                self.by_kind[alert["kind"]] += 1
                opened.append(self._kept[name])
            elif name in self._kept:
                self._kept[name] = self._kept[name]._replace(closed_time=time)
        self._trim(opened)

    def most_severe(self) -> list[Episode]:
        return heapq.nsmallest(MOST_KEPT, self._kept.values(), lambda e: (-e.severity, e[:2]))

    def _trim(self, opened: list[Episode]) -> None:
        self.first = heapq.nsmallest(FIRST_KEPT, [*self.first, *opened], lambda e: e[:2])
        if len(self._kept) > 2 * MOST_KEPT:
            self._kept = {episode.id: episode for episode in self.most_severe()}


def _milliseconds(time: int | str | datetime) -> int:
    """An alert's time is a number as it is raised, and a date once Avro has carried it."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return time_ms(time) if isinstance(time, datetime) else time
