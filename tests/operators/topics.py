"""Made-up topics of events and late labels, and what the plain reading of "Order" makes of them."""

import itertools
import random
from collections import defaultdict

import numpy as np

from operators.bucket.local import LocalEngine
from operators.times import milliseconds
from schemas.block import EVENTS, HEAD, LABELS, Block
from smoclust.layout import Layout, category_code
from tests.schemas.messages import record

SCHEMA = record(id="string", key="string", x="double", kind="string", label=["null", "boolean"])
EVENT_FIELDS = {"id": "id", "key": "key", "features": ["x", "kind"], "categorical": ["kind"]}
LABEL_FIELDS = {
    "key": {"id": "id", "label": "label", "key": "key"},
    "id": {"id": "id", "label": "label"},
    "features": {"id": "id", "label": "label", "key": "key", "has_features": True},
}


def make_topics(seed, events, partitions=3):
    """(timestamp, value) lists by (source, partition). Timestamps tie, and step backwards."""
    rng = random.Random(seed)
    appends = []
    for number in range(events):
        x, now = rng.random(), 1000 + number // 3
        value = {
            "id": f"e{number}",
            "key": f"k{rng.randrange(6)}",
            "x": x,
            "kind": rng.choice("ab"),
        }
        appends.append((now, EVENTS, value | {"label": None}))
        if rng.random() < 0.8:
            appends.append((now + rng.randrange(-3, 40), LABELS, value | {"label": x > 0.7}))
    topics = defaultdict(list)
    for now, source, value in sorted(appends, key=lambda append: append[0]):
        topics[source, rng.randrange(partitions)].append((now - rng.randrange(3), value))
    return dict(topics)


def expected_scores(topics, settings, labels_carry):
    """By event id: the score of one engine that is given the whole log, sorted."""
    ordered = []
    for (source, partition), messages in topics.items():
        lag = milliseconds(settings.labels.lag) * source
        log_times = itertools.accumulate((timestamp for timestamp, _ in messages), max)
        for offset, (log_time, (_, value)) in enumerate(zip(log_times, messages, strict=True)):
            ordered.append((log_time + lag, source, partition, offset, value))
    if labels_carry == "id":  # a label that comes early gets its key when its event comes
        event_times = {entry[-1]["id"]: entry[0] for entry in ordered if entry[1] == EVENTS}
        ordered = [(max(at, event_times[rest[-1]["id"]]), *rest) for at, *rest in ordered]
    *columns, values = zip(*sorted(ordered), strict=True)
    heads = np.zeros(len(values), HEAD)
    for name, column in zip(("log_time", "source", "partition", "offset"), columns, strict=True):
        heads[name] = column
    heads["label"] = [-1 if value["label"] is None else value["label"] for value in values]
    heads["has_features"] = (heads["source"] == EVENTS) | (labels_carry == "features")
    keys, ids = (np.array([value[name] for value in values], object) for name in ("key", "id"))
    features = np.array([[value["x"], category_code(value["kind"])] for value in values])
    words = {category_code(word): word for word in "ab"}
    engine = LocalEngine(settings, Layout(("x", "kind"), (False, True)))
    output = engine.process(Block(heads, keys, ids, features, words))
    return dict(zip(output.events.ids, output.outcomes["score"].tolist(), strict=True))
