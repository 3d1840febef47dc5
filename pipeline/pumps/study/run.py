"""The grid, under the paper's shuffled folds and under folds that hold whole pumps out."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from pipeline.pumps.options import Grid
from pipeline.pumps.reading import TradeFiles
from pipeline.pumps.study.cell import make_fold, measure
from pipeline.pumps.study.sample import Sample, diagnose, make_sample
from pipeline.terminal import progress
from smoclust.errors import InputError
from smoclust.pumps.announcements import Announcement
from smoclust.pumps.features import MINUTE_MS

FOLDS = 5
SCHEMES = ("shuffled", "by pump")


def run_study(
    trades: TradeFiles, announcements: Sequence[Announcement], grid: Grid, seed: int
) -> dict[str, Any]:
    choices = grid.choices()
    result: dict[str, Any] = {"negatives": grid.negatives, "samples": [], "cells": []}
    fits = FOLDS * len(SCHEMES) * math.prod(map(len, choices.values()))
    with progress("Fitting models", fits) as advance:
        for chunk, window in itertools.product(choices["chunks"], choices["windows"]):
            sizes = {"chunk": int(chunk), "window": int(window)}
            chunk_ms, window_ms = 1000 * sizes["chunk"], MINUTE_MS * sizes["window"]
            sample = make_sample(trades.batches(), announcements, chunk_ms, window_ms)
            pumps = len(np.unique(sample.pumps[sample.short == 1]))
            if pumps < FOLDS:
                raise InputError(
                    f"Only {pumps} announcements have trades at their time, and {FOLDS} folds "
                    f"need {FOLDS}. Give more, and check that symbols and time zones agree."
                )
            counts = {"rows": len(sample.pumps), "pumps": pumps}
            counts |= {flag: int(getattr(sample, flag).sum()) for flag in ("short", "long")}
            result["samples"].append(sizes | counts | {"diagnostics": diagnose(sample)})
            result["cells"] += (sizes | cell for cell in _cells(sample, grid, seed, advance))
    return result


def splits(
    labels: np.ndarray, pumps: np.ndarray, scheme: str, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and test rows of each fold. Every fold gets flagged rows."""
    if scheme == "shuffled":
        return [*StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(pumps, labels)]
    is_flagged = np.bincount(pumps, labels) > 0
    dealt = np.lexsort([np.random.default_rng(seed).random(len(is_flagged)), is_flagged])
    folds = (np.argsort(dealt) % FOLDS)[pumps]
    return [(np.flatnonzero(folds != at), np.flatnonzero(folds == at)) for at in range(FOLDS)]


def _cells(
    sample: Sample, grid: Grid, seed: int, advance: Callable[[int], None]
) -> Iterator[dict[str, Any]]:
    """Each measure is the mean over the folds."""
    choices = grid.choices()
    pairs = [*itertools.product(choices["samplers"], choices["models"])]
    for flag, transform, scheme in itertools.product(
        choices["flags"], choices["transforms"], SCHEMES
    ):
        labels = getattr(sample, flag)
        measured: dict[tuple[str, str], list[dict[str, float]]] = {pair: [] for pair in pairs}
        for split in splits(labels, sample.pumps, scheme, seed):
            if any(np.bincount(labels[part], minlength=2).min() == 0 for part in split):
                raise InputError("A fold has only flagged chunks. Give a day of trades per pump.")
            fold = make_fold(sample.regressors, labels, split, transform, grid.negatives, seed)
            for pair in pairs:
                measured[pair].append(measure(fold, *pair, seed, grid.jobs))
                advance(1)
        for (sampler, model), folds in measured.items():
            cell = {"flag": flag, "transform": transform, "sampler": sampler, "model": model}
            means = {name: float(np.mean([fold[name] for fold in folds])) for name in folds[0]}
            yield cell | {"folds": scheme} | means
