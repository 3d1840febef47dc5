"""The study's result as text."""

from collections.abc import Sequence
from typing import Any

from pipeline.terminal import aligned

_NAMES = ("chunk", "window", "flag", "transform", "sampler", "model", "folds")
_MEASURES = {"auc": "AUC", "h_measure": "H"} | {
    f"{measure}_at_{threshold}": f"{measure[:4]} {mark}"
    for threshold, mark in (("half", "50%"), ("prevalence", "prev"))
    for measure in ("accuracy", "sensitivity", "specificity")
}
_TESTS = {"adf": "ADF", "adf_p": "p", "kpss": "KPSS", "kpss_p": "p", "jarque_bera_p": "J-B p"}


def study_tables(result: dict[str, Any]) -> str:
    counts = ("chunk", "window", "pumps", "rows", "short", "long")
    samples = [[sample[name] for name in counts] for sample in result["samples"]]
    tests = [
        [sample["chunk"], sample["window"], test["regressor"], *map(test.get, _TESTS)]
        for sample in result["samples"]
        for test in sample["diagnostics"]
    ]
    cells = sorted([cell[name] for name in (*_NAMES, *_MEASURES)] for cell in result["cells"])
    limit = f" Trained on at most {result['negatives']:,} unflagged rows."
    return "\n\n".join(
        [
            "Rows, and how many each flag marks. Chunks are in seconds and windows in minutes.",
            _table(counts, samples),
            "Diagnostics. KPSS gives p only from 0.01 to 0.1.",
            _table(("chunk", "window", "regressor", *_TESTS.values()), tests),
            "Means of five folds: accuracy, sensitivity and specificity at 50% and at the "
            "prevalence." + (limit if result["negatives"] else ""),
            _table((*_NAMES, *_MEASURES.values()), cells),
        ]
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    lines = [header, *([f"{c:.2f}" if isinstance(c, float) else str(c) for c in r] for r in rows)]
    return aligned(lines, texts=0)
