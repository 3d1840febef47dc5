"""The speed benchmarks' peer: River's RandomOverSampler around ten bagged Hoeffding trees."""

import time
from collections.abc import Sequence
from typing import Any

import river
from river import ensemble, imblearn, tree

RIVER_VERSION = "0.28"
NAME = f"River {RIVER_VERSION}"

Record = tuple[dict[str, Any], bool]


def new_peer(seed: int = 1, nominal: list[str] | None = None) -> imblearn.RandomOverSampler:
    # The release that pip falls back to beside PyFlink is far slower, and would flatter us.
    assert river.__version__.startswith(f"{RIVER_VERSION}."), (
        f"The peer is {NAME}, but River {river.__version__} is installed."
    )
    member = tree.HoeffdingTreeClassifier(nominal_attributes=nominal)
    bag = ensemble.BaggingClassifier(member, n_models=10, seed=seed)
    return imblearn.RandomOverSampler(bag, desired_dist={False: 0.5, True: 0.5}, seed=seed)


def dict_rate(model: Any, records: Sequence[Record]) -> float:
    """Records per CPU-second of a model with River's verbs, scoring and then learning each."""
    started = time.process_time()
    for x, y in records:
        model.predict_proba_one(x)
        model.learn_one(x, y)
    return len(records) / (time.process_time() - started)
