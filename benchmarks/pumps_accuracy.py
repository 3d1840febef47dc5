"""The detector's F1 on real pumps, by half of the symbols, with and without learning.

    python -m benchmarks.pumps_accuracy TRADES EVENTS.csv

Every other symbol in alphabetical order, from the first, is in the half that the detector was
designed on.
"""

import argparse
from pathlib import Path

import numpy as np

from pipeline.pumps.options import Spelling
from pipeline.pumps.reading import TradeFiles, read_announcements, trade_files
from smoclust.pumps.announcements import judge
from smoclust.pumps.chunking import Events
from smoclust.pumps.detector import Detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trades", type=Path)
    parser.add_argument("events", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    announcements = read_announcements(arguments.events, Spelling())
    with TradeFiles(trade_files(arguments.trades), Spelling(), announcements) as files:
        trades = Events.concatenate([*files.batches()])
    symbols = sorted(trades.names)

    print("| Symbols | Pumps | Alerts | Hits | F1 | F1, other seeds | F1, rule alone |")
    for title, part in (("all", symbols), ("design", symbols[::2]), ("unseen", symbols[1::2])):
        own = trades.take(np.isin(trades.names, part)[trades.keys])
        pumps = [each for each in announcements if each.symbol in part]
        detectors = [*map(Detector, range(1, arguments.seeds + 1)), Detector(learns=False)]
        first, *others, rule = (judge(each.run([own], pumps), pumps) for each in detectors)
        cells = [title, first["pumps"], first["alerts"], first["hits"], f"{first['f1']:.3f}"]
        cells += [", ".join(f"{other['f1']:.3f}" for other in others), f"{rule['f1']:.3f}"]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
