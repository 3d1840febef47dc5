"""A comparison as text."""

import statistics
from collections.abc import Sequence
from typing import Any

from pipeline.compare.statistics import LEVEL
from pipeline.terminal import aligned
from smoclust.metrics import effect_size


def comparison_table(comparison: dict[str, Any]) -> str:
    tables = [(stream, stream_rows(comparison, stream)) for stream in comparison["streams"]]
    tables.append(("Overall", rank_rows(comparison)))
    parts = [f"{title}\n{_aligned(rows)}" for title, rows in tables]
    return "\n\n".join([*parts, verdict(comparison)])


def verdict(comparison: dict[str, Any]) -> str:
    friedman = comparison["friedman"]
    if friedman is None:
        return "A test of the ranks needs two methods, and two streams or seeds."
    test = f"Friedman test over the {comparison['ranked_over']}: p = {friedman['p_value']:.2g}."
    if friedman["p_value"] >= LEVEL:
        return f"{test} No difference is shown."
    return (
        f"{test} Methods that share no group differ "
        f"(Nemenyi, critical difference {comparison['critical_difference']:.2f})."
    )


def stream_rows(comparison: dict[str, Any], stream: str) -> Sequence[Sequence[str]]:
    """A header, and each method's result on one stream, the best first."""
    results = [result for result in comparison["results"] if result["stream"] == stream]
    results.sort(key=lambda result: result["mean"], reverse=comparison["higher_is_better"])
    best = results[0]
    rows = [("method", best["measure"], "std", "A12 against the best", "rows/CPU-s")]
    for result in results:
        chance = result["a12"][best["method"]]
        rows.append(
            (
                result["method"],
                f"{result['mean']:.4f}",
                "" if result["std"] is None else f"{result['std']:.4f}",
                "" if result is best else f"{chance:.2f} {effect_size(chance)}",
                f"{result['rows_per_cpu_second']:,.0f}",
            )
        )
    return rows


def rank_rows(comparison: dict[str, Any]) -> Sequence[Sequence[str]]:
    """A header, and each method's standing over all streams, the best first."""
    rows = [("method", "mean rank", "groups", "mean", "rows/CPU-s")]
    for method, rank in comparison["mean_ranks"].items():
        own = [result for result in comparison["results"] if result["method"] == method]
        groups = [str(at) for at, group in enumerate(comparison["groups"], 1) if method in group]
        mean = statistics.fmean(result["mean"] for result in own)
        speed = statistics.harmonic_mean(result["rows_per_cpu_second"] for result in own)
        rows.append((method, f"{rank:.2f}", " ".join(groups), f"{mean:.4f}", f"{speed:,.0f}"))
    return rows


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    return aligned(rows, texts=len(rows[0]), indent="  ")
