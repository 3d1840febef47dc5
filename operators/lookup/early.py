"""Labels that have come before their events, and so have no key yet."""

import itertools
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from schemas.block import EVENTS, Block


class _Label(NamedTuple):
    block: Block
    row: int
    log_time: int


class EarlyLabels:
    def __init__(self, wait_ms: int, most: int) -> None:
        self._wait_ms, self._most = wait_ms, most
        self._by_id: OrderedDict[str, list[_Label]] = OrderedDict()
        self.count = self.unsaved = 0
        self.given_up = 0
        """How many have waited in vain. The caller resets it."""

    def pair(self, block: Block, is_stray: np.ndarray) -> Block | None:
        """Hold a block's stray labels. Returns those whose events it has, with their keys."""
        if not (self._by_id or is_stray.any()):
            return None
        strays, ids = block[is_stray].compacted(), block.ids.tolist()
        stray_ids, stray_rows = set(strays.ids), itertools.count()
        rows = [row for row, name in enumerate(ids) if name in self._by_id or name in stray_ids]
        heads = block.heads[["log_time", "source"]][rows].tolist()
        woken, events = [], []
        for row, (now, source) in zip(rows, heads, strict=True):
            self.expire(now)
            if is_stray[row]:
                self._hold(ids[row], _Label(strays, next(stray_rows), now))
            elif source == EVENTS and ids[row] in self._by_id:
                woken += (labels := self._take(ids[row]))
                events += [row] * len(labels)
        if not woken:
            return None
        paired = _gathered(woken)
        paired.keys, paired.heads["log_time"] = block.keys[events], block.heads["log_time"][events]
        return paired

    def expire(self, now: int) -> None:
        while self._by_id:
            name, labels = next(iter(self._by_id.items()))
            if labels[0].log_time + self._wait_ms >= now:
                break
            self.given_up += len(self._take(name))

    def save(self) -> Block | None:
        """Also lets go of the blocks that the labels came in."""
        labels = [label for labels in self._by_id.values() for label in labels]
        block = _gathered(labels).compacted() if labels else None
        self.restore(block)
        return block

    def restore(self, block: Block | None) -> None:
        self._by_id, self.count = OrderedDict(), 0
        if block:
            for row, log_time in enumerate(block.heads["log_time"].tolist()):
                self._hold(block.ids[row], _Label(block, row, log_time))
        self.unsaved = 0

    def _hold(self, name: str, label: _Label) -> None:
        self._by_id.setdefault(name, []).append(label)
        self.count += 1
        self.unsaved += 1
        if self.count > self._most:
            self.given_up += len(self._take(next(iter(self._by_id))))

    def _take(self, name: str) -> list[_Label]:
        labels = self._by_id.pop(name)
        self.count -= len(labels)
        return labels


def _gathered(labels: Iterable[_Label]) -> Block:
    runs = ([*run] for _, run in itertools.groupby(labels, key=lambda label: id(label.block)))
    return Block.concatenate([run[0].block[np.array([each.row for each in run])] for run in runs])
