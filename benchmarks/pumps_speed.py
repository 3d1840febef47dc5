"""Trade features from arrays, beside the same features from pandas' rolling windows.

    python -m benchmarks.pumps_speed [TRADES]

Both start from the same numbers in memory, in time order, and drop repeated trades. Rates are
trades per CPU-second, the best of the rounds. The results are compared first.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.pumps_pandas import frame_of, pandas_features
from pipeline.pumps.options import Spelling
from pipeline.pumps.reading import TradeFiles, trade_files
from smoclust.pumps.bursts import CHUNK_MS, WINDOW_MS
from smoclust.pumps.chunking import Events
from smoclust.pumps.detector import Detector
from smoclust.pumps.features import REGRESSORS, chunks_of, regressors
from smoclust.pumps.market import generate_market


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trades", nargs="?", type=Path, help="by default, generated ones")
    parser.add_argument("--days", type=int, default=60, help="of 25 generated symbols")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.trades:
        with TradeFiles(trade_files(arguments.trades), Spelling(), []) as files:
            trades = Events.concatenate([*files.batches()])
    else:
        trades = generate_market(25, arguments.days).trades
    frame = frame_of(trades)

    def ours() -> list[tuple[np.ndarray, np.ndarray]]:
        return [(c.rows, regressors(c.rows)) for c in chunks_of([trades], CHUNK_MS, WINDOW_MS)]

    mine = np.concatenate([columns for _, columns in ours()])
    theirs = pandas_features(frame, CHUNK_MS, WINDOW_MS)[list(REGRESSORS)].to_numpy()
    assert mine.shape == theirs.shape
    np.testing.assert_allclose(np.nanmean(abs(mine), 0), np.nanmean(abs(theirs), 0), rtol=1e-3)

    contenders = {
        "pandas features": lambda: pandas_features(frame, CHUNK_MS, WINDOW_MS),
        "smoclust features": ours,
        "smoclust detector": lambda: Detector().run([trades], []),
    }
    seconds = dict.fromkeys(contenders, float("inf"))
    for _ in range(arguments.rounds):
        for name, run in contenders.items():
            started = time.process_time()
            run()
            seconds[name] = min(seconds[name], time.process_time() - started)
    print(f"{len(frame):,} trades in {len(mine):,} chunks")
    for name, spent in seconds.items():
        ratio = seconds["pandas features"] / spent
        print(f"{name}: {len(frame) / spent:,.0f} trades per CPU-second, {ratio:.1f}x pandas")


if __name__ == "__main__":
    main()
