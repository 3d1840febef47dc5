"""Our SMOClust, OOB and UOB beside the authors' code, on the ten streams that it was run on.

    python -m benchmarks.reference_study --write

Flags that it does not know go to `smoclust compare`.
"""

import argparse
import csv
import sys
from pathlib import Path

from benchmarks.study_page import SHARED, means_of, method_name, publish, run_compare, table

# The differences from the authors' code, in points of G-mean, that count as agreement.
TOLERANCES = {"smoclust-paper": (-2, 100), "oob": (-3, 3), "uob": (-3, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--shared", type=Path, default=SHARED, help="the reference material")
    parser.add_argument("--write", action="store_true", help="rewrite the table in docs/study.md")
    arguments, compare_flags = parser.parse_known_args()
    results = arguments.shared / "reference_results.csv"
    if not results.exists():
        sys.exit(f"The authors' figures are not at {results}. Give --shared.")
    theirs = {
        (row["stream"], method_name(row["method"])): 100 * float(row["holdout_gmean"])
        for row in csv.DictReader(results.read_text().splitlines())
        if (row["system"], row["rows"]) == ("MOA fork (authors)", "200000")
    }
    files = {
        stream: str(arguments.shared / "data" / "streams" / f"{stream}.csv.gz")
        for stream, _ in theirs
    }
    flags = ["--methods", ",".join(TOLERANCES), "--seeds", "3", "--out", "build/reference"]
    comparison = run_compare([*files.values(), *flags, *compare_flags])
    ours = means_of(comparison)

    rows = [
        [stream, *(f"{ours[file, m]:.1f} / {theirs[stream, m]:.1f}" for m in TOLERANCES)]
        for stream, file in files.items()
    ]
    agreeing = [
        sum(low <= ours[file, m] - theirs[stream, m] <= high for stream, file in files.items())
        for m, (low, high) in TOLERANCES.items()
    ]
    rows.append(["Streams that agree", *(f"{count} of {len(files)}" for count in agreeing)])
    seeds = len(comparison["seeds"])
    caption = f"Holdout G-mean in percent: our mean of {seeds} seeds / the authors' single run."
    publish("reference", [caption, table(["Stream", *TOLERANCES], rows)], arguments.write)


if __name__ == "__main__":
    main()
