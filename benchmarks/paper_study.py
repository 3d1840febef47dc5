"""Repeat Chiu and Minku's study with one `smoclust compare` run, and set our means beside theirs.

    python -m benchmarks.paper_study --write
    python -m benchmarks.paper_study --write --from-json build/study/comparison.json

Flags that it does not know, such as `--seeds 1`, go to `smoclust compare`.
"""

import argparse
import csv
import json
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import scipy.stats

from benchmarks.study_page import SHARED, Means, means_of, method_name, publish, run_compare, table
from smoclust.metrics import mean_ranks

# Every kind of drift in both sizes, and every share of the rare class.
STREAMS = (
    "StaticIm10_Split7_2d",
    "StaticIm1_Split3_2d",
    "StaticIm30_Move3_2d",
    "StaticIm1_Move7_2d",
    "StaticIm5_Merge7_2d",
    "StaticIm03_Merge3_2d",
    "StaticIm5_Borderline100_2d",
    "StaticIm07_Borderline20_2d",
    "StaticIm10_Rare100_2d",
    "StaticIm3_Rare20_2d",
    "StaticIm10_Im1_2d",
    "Split5+Im10+Borderline40+Rare40_2d",
    "StaticIm5_Split3_5d",
    "StaticIm07_Split7_5d",
    "StaticIm10_Move3_5d",
    "StaticIm3_Move7_5d",
    "StaticIm30_Merge7_5d",
    "StaticIm05_Merge3_5d",
    "StaticIm10_Borderline100_5d",
    "StaticIm1_Borderline20_5d",
    "StaticIm5_Rare100_5d",
    "StaticIm1_Rare20_5d",
    "StaticIm1_Im50_5d",
    "Im10+Borderline20+Rare20_5d",
)
FLAGS = (
    "--methods",
    "published",
    "--seeds",
    "5",
    "--holdout-every",
    "2000",
    "--out",
    "build/study",
)
LARGE_DIFFERENCE = 10  # points of G-mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--shared", type=Path, default=SHARED, help="the reference material")
    parser.add_argument("--from-json", type=Path, help="a finished run's comparison.json")
    parser.add_argument("--write", action="store_true", help="rewrite the tables in docs/study.md")
    arguments, compare_flags = parser.parse_known_args()
    published = read_published(arguments.shared / "paper_results.csv")
    if arguments.from_json:
        comparison = json.loads(arguments.from_json.read_text())
    else:
        comparison = run_compare([*STREAMS, *FLAGS, *compare_flags])
    ours, streams, methods = means_of(comparison), comparison["streams"], comparison["methods"]
    seeds = len(comparison["seeds"])
    cells = [
        [stream, *(cell(ours[stream, m], published[stream, m]) for m in methods)]
        for stream in streams
    ]
    paragraphs = [
        f"Over {len(streams)} scenarios, with {seeds} seed{'s' * (seeds > 1)} for each:",
        *agreement(streams, methods, ours, published),
        "Holdout G-mean in percent, ours / published. "
        f"A difference of {LARGE_DIFFERENCE} points or more is in bold.",
        table(["Scenario", *methods], cells),
    ]
    publish("paper", paragraphs, arguments.write)


def read_published(path: Path) -> Means:
    if not path.exists():
        sys.exit(f"The published figures are not at {path}. Give --shared.")
    return {
        (f"{row['stream']}_{row['dims']}d", method_name(row["method"])): 100 * float(row["gmean"])
        for row in csv.DictReader(path.read_text().splitlines())
    }


def cell(ours: float, published: float) -> str:
    text = f"{ours:.1f} / {published:.1f}"
    return f"**{text}**" if abs(ours - published) >= LARGE_DIFFERENCE else text


def agreement(streams: list[str], methods: list[str], ours: Means, published: Means) -> list[str]:
    means = np.array(
        [[[each[s, m] for m in methods] for s in streams] for each in (ours, published)]
    )
    ranks, gaps = [mean_ranks(each) for each in means], np.abs(means[0] - means[1])
    rows = [
        [
            methods[at],
            *(f"{fmean(each[:, at]):.1f}" for each in means),
            *(f"{each[at]:.1f}" for each in ranks),
            f"{np.median(gaps[:, at]):.1f}",
            str(np.sum(gaps[:, at] >= LARGE_DIFFERENCE)),
        ]
        for at in np.argsort(ranks[0])
    ]
    header = ["Method", "Our mean", "Published mean", "Our rank", "Published rank"]
    correlation = scipy.stats.spearmanr(*ranks).statistic
    return [
        table([*header, "Median difference", "Large differences"], rows),
        f"Spearman's correlation of the two rankings is {correlation:.2f}.",
    ]


if __name__ == "__main__":
    main()
