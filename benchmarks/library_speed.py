"""The library's records per CPU-second, as ratios to River's ensemble in the same run.

    python -m benchmarks.library_speed

Every model scores each record and then learns it, on a stream with 1% of rare events. Wider
streams add features of noise. Each figure is the median of its rounds.
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from statistics import median

import numpy as np
import pandas as pd

from benchmarks import peer
from smoclust import METHODS, classifier
from smoclust.streams import generate

SCENARIO = "StaticIm1_Move7"
# Numbers, categorical features, rows and rounds.
PLANS = (
    (5, 0, 200_000, 3),
    (2, 0, 200_000, 1),
    (50, 0, 40_000, 1),
    (500, 0, 8_000, 1),
    (5, 5, 50_000, 1),
)
CATEGORIES = 20  # on thousands, River's trees are so slow that no ratio would mean anything
BATCH, DICTS = "test_then_train", "predict_proba_one, learn_one"
WARM_UP_ROWS = 2_000
FIRST_ROW = "from smoclust import SMOClust; SMOClust().predict_proba_one({'amount': 12.5})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    scale = parser.parse_args().scale
    print("| Features | Method | Calls | Records per CPU-second | Ratio to River |")
    print("| --: | --- | --- | --: | --: |")
    for plan in PLANS:
        numbers, coded, rows, rounds = plan
        methods = METHODS if plan is PLANS[0] else METHODS[:1]
        rates = measure(*table_of(numbers, coded, int(rows * scale)), methods, rounds)
        features = f"{numbers}, and {coded} of {CATEGORIES:,} categories" if coded else numbers
        for (method, calls), rate in rates.items():
            ratio = rate / rates[peer.NAME, DICTS]
            print(f"| {features} | {method} | {calls} | {rate:,.0f} | {ratio:.1f} |", flush=True)
    seconds = [first_row_seconds() for _ in range(4)][1:]  # the first may compile
    print(f"\nStarting Python, importing and scoring a first row: {median(seconds):.2f} s")


def table_of(numbers: int, coded: int, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    stream, rng = (
        generate(SCENARIO, dims=min(numbers, 5), rows=rows, holdout_every=0),
        np.random.default_rng(1),
    )
    noise = rng.uniform(-1, 1, (rows, numbers - len(stream.layout)))
    X = pd.DataFrame(np.hstack([stream.features, noise])).add_prefix("x")
    for column in range(coded):
        X[f"c{column}"] = [f"word {number}" for number in rng.integers(CATEGORIES, size=rows)]
    return X, stream.labels


def measure(
    X: pd.DataFrame, y: np.ndarray, methods: tuple[str, ...], rounds: int
) -> dict[tuple[str, str], float]:
    records = [*zip(X.to_dict("records"), map(bool, y), strict=True)]
    nominal = [*X.select_dtypes(exclude="number")] or None
    entries = [(peer.NAME, DICTS), *((m, BATCH) for m in methods)]
    entries += [(m, DICTS) for m in methods[:2]]

    def rate(method: str, calls: str, count: int) -> float:
        model = peer.new_peer(1, nominal) if method == peer.NAME else classifier(method, seed=1)
        if calls == DICTS:
            return peer.dict_rate(model, records[:count])
        started = time.process_time()
        scores = model.test_then_train(X[:count], y[:count])
        return len(scores) / (time.process_time() - started)

    rates = defaultdict(list)
    for entry in entries * rounds:
        if entry not in rates and entry[0] != peer.NAME:
            rate(*entry, WARM_UP_ROWS)  # loads the kernels
        rates[entry].append(rate(*entry, len(y)))
    return {entry: median(each) for entry, each in rates.items()}


def first_row_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", FIRST_ROW], check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
