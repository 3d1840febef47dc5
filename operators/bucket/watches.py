"""A bucket's drift watches, one per key."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from operators.bucket.output import KeyAlert
from operators.bucket.plan import Plan, group
from operators.settings import DriftSettings
from operators.shelf import Shelf
from smoclust.drift.alert import Alert
from smoclust.drift.watch import Watch
from smoclust.layout import Layout
from smoclust.steps import Rows, Steps


class Watches:
    def __init__(self, settings: DriftSettings, layout: Layout, shelf: Shelf) -> None:
        self._settings = settings
        self._layout = layout
        self._shelf = shelf

    def get(self, life: int) -> Watch:
        return self._shelf.get(_name(life), self._load)

    def observe(
        self, plan: Plan, rows: Rows, steps: Steps, words: Mapping[float, str], key_names: list[str]
    ) -> list[KeyAlert]:
        """The alerts that answered steps raise."""
        for life in plan["life"][plan["new_watch"]].tolist():
            self._shelf.add(_name(life), Watch(self._layout, self._settings.false_alarm_rate))
        watched = np.flatnonzero(plan["watched"])
        order, spans = group(plan["life"][watched])
        order = watched[order]
        rows, steps = rows.take(order, axis=0), steps.take(order)
        offsets, times = plan["offset"][order], plan["time"][order]

        raised = []
        for life, start, end in spans:
            for alert in self.get(life).observe(rows, steps, offsets, times, words, start, end):
                step = plan[order[alert.at]]
                raised.append(_raised_by(step, key_names[step["slot"]], alert))
            self._shelf.mark_changed(_name(life))
        return raised

    def close(self, ended: np.void, key: str, deadline: int) -> list[KeyAlert]:
        """Delete the watch of a key that has expired, and close its open episodes."""
        life, partition = int(ended["life"]), int(ended["partition"])
        alerts = [KeyAlert(deadline, key, partition, alert) for alert in self.get(life).close()]
        self._shelf.delete(_name(life))
        return alerts

    def _load(self, data: bytes) -> Watch:
        watch = Watch.from_bytes(data)
        watch.false_alarm_rate = self._settings.false_alarm_rate
        return watch if watch.layout == self._layout else watch.with_layout(self._layout)


def _raised_by(step: np.void, key: str, alert: Alert) -> KeyAlert:
    """A late label raises its alert now, at the key's latest event, and not back at its own."""
    alert = dataclasses.replace(
        alert, row=int(step["latest_offset"]), time=int(step["latest_time"])
    )
    return KeyAlert(int(step["at"]), key, int(step["latest_partition"]), alert)


def _name(life: int) -> str:
    return f"watch/{life}"
