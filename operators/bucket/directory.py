"""A bucket's keys: which model serves each, whether it is watched, and when it expires."""

from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from operators.bucket.plan import Plan
from operators.settings import Settings
from operators.times import milliseconds
from schemas.texts import Texts
from smoclust.kernel import kernel
from smoclust.snapshot import Snapshot
from smoclust.steps import SCORE, TEACH

NO_KEY = ""
"""The one key of a stream without keys. It has nothing to pool with."""

NEVER = np.iinfo(np.int64).max

# Most keys are tiny, and a watch could tell nothing from so few events.
_UNWATCHED_EVENTS = 32

KEY = np.dtype(
    [
        ("life", np.int64),  # 0 until the key's first step, and again once it has expired
        ("last_at", np.int64),
        ("events", np.int64),
        ("labels", np.int64, (2,)),  # learned, by class
        ("offset", np.int64),  # offset, time and partition are those of the latest event
        ("time", np.int64),
        ("partition", np.int32),
        ("slot", np.int32),
        ("in_use", np.bool_),
        ("may_pool", np.bool_),
        ("has_model", np.bool_),
        ("has_watch", np.bool_),
    ],
    align=True,
)
Keys = npt.NDArray[Any]


class Rules(NamedTuple):
    idle_after: int
    pool_until: int
    watch_after: int


class Directory:
    """Gives each key a slot: its row in `table`, and its place in `names`."""

    def __init__(self, settings: Settings, never_pooled: frozenset[str]) -> None:
        self._rules = Rules(
            milliseconds(settings.state.idle_after),
            settings.model.pooled_labels,
            _UNWATCHED_EVENTS if settings.drift.enabled else NEVER,
        )
        self._never_pooled = never_pooled | {NO_KEY}
        self._lives = 0
        self.slot_of: dict[str, int] = {}
        self.names: list[str] = []
        self.table: Keys = np.zeros(0, KEY)
        self._free: list[int] = []
        self.next_expiry = NEVER
        """No key expires before this log time."""

    def slots(self, keys: Texts) -> npt.NDArray[np.int32]:
        names = keys.tolist()
        distinct = dict.fromkeys(names)
        if new := [name for name in distinct if name not in self.slot_of]:
            self._enter(new)
        if len(distinct) == 1:
            return np.full(len(names), self.slot_of[names[0]], np.int32)
        return np.fromiter(map(self.slot_of.__getitem__, names), np.int32, len(names))

    def route(self, plan: Plan) -> Keys:
        """Fill in who serves each step. Returns the keys that expired between two steps."""
        ended = np.empty(len(plan), KEY)
        self._lives, count = _route(self.table, plan, self._rules, self._lives, ended)
        if len(plan):
            self.next_expiry = min(self.next_expiry, int(plan["at"].min()) + self._rules.idle_after)
        return ended[:count]

    def expire(self, now: int) -> Keys:
        """End the lives of the keys whose idle time had run out before `now`, and return them."""
        if now <= self.next_expiry:
            return self.table[:0]
        alive = self.table["life"] > 0
        deadlines = self.table["last_at"] + self._rules.idle_after
        expired = alive & (deadlines < now)
        ended = self.table[expired]
        self.table["life"][expired] = 0
        self.next_expiry = int(deadlines.min(initial=NEVER, where=alive & ~expired))
        return ended

    def release(self, needed: npt.NDArray[np.integer]) -> None:
        """Free the slots that have no life and are not `needed`."""
        unused = self.table["in_use"] & (self.table["life"] == 0)
        unused[needed] = False
        self.table["in_use"][unused] = False
        slots = np.flatnonzero(unused).tolist()
        for slot in slots:
            del self.slot_of[self.names[slot]]
            self.names[slot] = NO_KEY
        self._free += slots

    def lives(self, having: Literal["in_use", "has_model", "has_watch"]) -> dict[str, int]:
        keys = self.table.compress(self.table[having] & (self.table["life"] > 0))
        return {self.names[slot]: life for slot, life in keys[["slot", "life"]].tolist()}

    def take_over(self, key: str, earlier: "Directory") -> int | None:
        """Give a key its earlier counts of labels. Returns its life, if it is to have a model."""
        row = self.table[self.slot_of[key]]
        then = earlier.table[earlier.slot_of[key]] if key in earlier.slot_of else None
        row["labels"] = then["labels"] if then is not None and then["life"] else 0
        row["has_model"] = then is not None and then["life"] and then["has_model"]
        return int(row["life"]) if row["has_model"] else None

    def snapshot(self) -> Snapshot:
        keys = self.table.take(list(self.slot_of.values()))
        return Snapshot({"names": list(self.slot_of), "lives": self._lives}, {"keys": keys})

    def restore(self, stored: Snapshot) -> None:
        keys = stored.arrays["keys"]
        self._lives = stored.fields["lives"]
        self._grow(int(keys["slot"].max(initial=-1)) + 1)
        self.table[keys["slot"]] = keys
        self.slot_of = dict(zip(stored.fields["names"], keys["slot"].tolist(), strict=True))
        for name, slot in self.slot_of.items():
            self.names[slot] = name
        self._free = np.flatnonzero(~self.table["in_use"]).tolist()
        last_at = keys["last_at"][keys["life"] > 0]
        self.next_expiry = int(last_at.min()) + self._rules.idle_after if len(last_at) else NEVER

    def _enter(self, names: list[str]) -> None:
        if len(names) > len(self._free):
            self._grow(max(len(names), len(self.table)))
        slots = [self._free.pop() for _ in names]
        for name, slot in zip(names, slots, strict=True):
            self.slot_of[name] = slot
            self.names[slot] = name
        self.table["in_use"][slots] = True
        self.table["may_pool"][slots] = [name not in self._never_pooled for name in names]

    def _grow(self, more: int) -> None:
        size = len(self.table)
        self.table = np.concatenate([self.table, np.zeros(more, KEY)], dtype=KEY)
        self.table["slot"] = np.arange(size + more)
        self.names += [NO_KEY] * more
        self._free += reversed(range(size, size + more))


@kernel
def _route(table: Keys, plan: Plan, rules: Rules, lives: int, ended: Keys) -> tuple[int, int]:
    ended_count = 0
    for step in plan:
        key = table[step.slot]
        if key.life > 0 and step.at - key.last_at > rules.idle_after:
            ended[ended_count] = key
            ended_count += 1
            key.life = 0
        if key.life == 0:
            lives += 1
            key.life = lives
            key.last_at = step.at
            key.events = key.labels[0] = key.labels[1] = 0
            key.has_model = key.has_watch = False
        key.last_at = max(key.last_at, step.at)

        has_enough = not key.may_pool or min(key.labels[0], key.labels[1]) >= rules.pool_until
        step.new_model = has_enough and not key.has_model
        key.has_model |= has_enough
        step.new_watch = key.events >= rules.watch_after and not key.has_watch
        key.has_watch |= step.new_watch
        step.pooled = not key.has_model
        step.watched = key.has_watch
        step.life = key.life
        step.labels_learned = key.labels[0] + key.labels[1]

        if step.action & SCORE:
            key.events += 1
            key.offset, key.time, key.partition = step.offset, step.time, step.partition
        step.latest_offset, step.latest_time = key.offset, key.time
        step.latest_partition = key.partition
        if step.action & TEACH:
            key.labels[step.label] += 1
    return lives, ended_count
