"""The made-up streams of the speed benchmarks. Nothing in the product was tuned on them."""

import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from schemas.block import HEAD, LABELS, Block
from smoclust.layout import Layout, category_code

ROWS_PER_MS = 20
LABEL_DELAY_MS = 100_000 // ROWS_PER_MS
_BLOCK_CELLS = 2_000_000
_AN_HOUR_AGO = int(time.time() - 3_600) * 1_000
_WORDS = {category_code(f"word {n}"): f"word {n}" for n in range(10_000)}


@dataclass(frozen=True)
class Workload:
    """Uniform negatives, and 1% positives in two balls."""

    keys: int = 16
    method: str = "smoclust"
    unequal: bool = False
    late_labels: bool = False
    labels_have_keys: bool = True
    label_share: float = 1
    wait_ms: int = 20_000
    features: int = 5
    categorical: int = 0
    used_features: int | None = None

    @property
    def layout(self):
        names = tuple(f"x{n}" for n in range(self.features))
        return Layout(
            names, tuple(n >= self.features - self.categorical for n in range(len(names)))
        )

    def scaled(self, rows):
        """As many rows as take about the time of `rows` plain ones."""
        width = (self.features + (self.used_features or self.features) * 3) / 4
        return int(rows * 20 / (15 + width + 4 * self.categorical + 12 * self.late_labels))

    def events(self, start, count, first_time=_AN_HOUR_AGO):
        rng = np.random.default_rng(start)
        labels = rng.random(count) < 0.01
        rows = rng.random((count, self.features))
        balls = rng.choice([0.3, 0.7], (count, 1)) + rng.normal(0, 0.08, (count, 1))
        rows[labels, :5] = (balls + 0.1 * rows[:, :5])[labels]
        if self.categorical:
            rows[:, -self.categorical :] = rng.choice([*_WORDS], (count, self.categorical))
        shares = 1 / np.arange(1, self.keys + 1) ** self.unequal
        keys = rng.choice(self.keys, count, p=shares / shares.sum())
        numbers = np.arange(start, start + count)
        heads = np.zeros(count, HEAD)
        heads["log_time"] = heads["time"] = first_time + numbers // ROWS_PER_MS
        heads["label"], heads["has_features"] = labels, True
        texts = (values.astype(str).astype(object) for values in (keys + 100, numbers))
        return Block(heads, *texts, rows, _WORDS)

    def apart(self, events, label_delay=LABEL_DELAY_MS):
        """The events and then, if they are late, their labels."""
        if not self.late_labels:
            return [events]
        labels = events[np.arange(0, len(events), round(1 / self.label_share))]
        labels.heads["source"] = LABELS
        labels.heads["log_time"] += label_delay
        events.heads["label"] = -1
        return [events, labels]

    def stretches(self, start, end):
        step = _BLOCK_CELLS // (15 + self.features)
        return (self.events(at, min(step, end - at)) for at in range(start, end, step))

    def blocks(self, start, end):
        return (block for events in self.stretches(start, end) for block in self.apart(events))

    def frames(self, rows):
        """The stream as a file would have it."""
        for events in self.stretches(0, rows):
            times = pl.Series(events.heads["time"].copy())
            frame = pl.DataFrame(events.features, self.layout.names, orient="row")
            words = frame.columns[self.features - self.categorical :]
            yield frame.with_columns(
                pl.col(words).replace_strict(_WORDS, return_dtype=pl.String),
                key=pl.Series(events.keys.tolist()),
                ts=times,
                label=events.heads["label"].copy(),
                **({"label_ts": times + LABEL_DELAY_MS} if self.late_labels else {}),
            )


CASES = {
    "16": ("16 keys", Workload()),
    "1000": ("1,000 keys", Workload(1_000)),
    "100000": ("100,000 keys of unequal size", Workload(100_000, unequal=True)),
    "late": ("Every label late", Workload(late_labels=True)),
    "ids": (
        "Every label late, and without its key",
        Workload(late_labels=True, labels_have_keys=False),
    ),
    "paper": ("The published algorithm", Workload(method="smoclust-paper")),
    "hot": ("One key", Workload(1)),
    "2": ("2 features", Workload(features=2)),
    "50": ("50 features", Workload(features=50)),
    "500": ("500 features", Workload(features=500)),
    "late50": ("50 features, every label late", Workload(features=50, late_labels=True)),
    "categories": ("5 more features, of 10,000 categories", Workload(features=10, categorical=5)),
    "wide": ("5 features among 200 fields", Workload(features=200, used_features=5)),
}
