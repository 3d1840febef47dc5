"""How well scores order the two classes: AUC, average precision and the H-measure."""

import numpy as np
import numpy.typing as npt

from smoclust.errors import InputError

Counts = npt.NDArray[np.int64]

_HALF_BITS = np.float64(0.5).view(np.int64)


class ScoreRanking:
    """A tally of each class's scores, from which the measures follow.

    They are exact while a class has at most `capacity` distinct scores. Past that, scores lose
    their last bits until they fit, so the nearest ones count as ties. Neither order nor batching
    changes a result. A measure is None until both classes have been seen.

    >>> ScoreRanking().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc
    0.75
    """

    def __init__(self, capacity: int = 2**19) -> None:
        if capacity < 2:
            raise InputError(f"capacity must be at least 2, not {capacity}.")
        self.capacity = capacity
        self._dropped_bits = 0
        self._tallies = [_Tally(), _Tally()]

    def update(self, labels: npt.ArrayLike, scores: npt.ArrayLike) -> "ScoreRanking":
        """Count scores from 0 to 1. A label that is neither 0 nor 1 is left out."""
        labels, scores = np.asarray(labels), np.asarray(scores, dtype=np.float64)
        if not ((scores >= 0) & (scores <= 1)).all():
            raise InputError("Scores must be probabilities, from 0 to 1.")
        # Integers in the scores' order, whose high bits resolve scores near 1 as finely as near 0.
        bits = np.abs(np.minimum(scores, 1 - scores)).view(np.int64)
        ranks = np.where(scores <= 0.5, bits, 2 * _HALF_BITS - bits)
        for label, tally in enumerate(self._tallies):
            tally.add(ranks[labels == label])
        if any(tally.waiting > self.capacity // 2 for tally in self._tallies):
            self._settle()
        return self

    def scores(self) -> npt.NDArray[np.float64]:
        """The distinct scores that `counts` is about. Of tied ones it gives the lowest."""
        self._settle()
        ranks = np.union1d(*(tally.ranks for tally in self._tallies)) << self._dropped_bits
        nearest_end = np.minimum(ranks, 2 * _HALF_BITS - ranks).view(np.float64)
        return np.where(ranks <= _HALF_BITS, nearest_end, 1 - nearest_end)

    def counts(self) -> tuple[Counts, Counts]:
        """The negatives and the positives at each distinct score, from the lowest score up."""
        self._settle()
        ranks = np.union1d(*(tally.ranks for tally in self._tallies))
        counts = np.zeros((2, len(ranks)), np.int64)
        for label, tally in enumerate(self._tallies):
            counts[label, np.searchsorted(ranks, tally.ranks)] = tally.counts
        return counts[0], counts[1]

    @property
    def auc(self) -> float | None:
        negatives, positives = self.counts()
        if not (negatives.any() and positives.any()):
            return None
        beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
        return float((positives * beaten).sum() / positives.sum())

    @property
    def average_precision(self) -> float | None:
        negatives, positives = (counts[::-1] for counts in self.counts())
        if not (negatives.any() and positives.any()):
            return None
        precisions = positives.cumsum() / (negatives + positives).cumsum()
        return float((positives * precisions).sum() / positives.sum())

    @property
    def h_measure(self) -> float | None:
        """Hand's H, with the default costs of Hand and Anagnostopoulos.

        A false alarm costs c and a miss 1 - c, where c follows Beta(2, 1 + negatives / positives).
        """
        negatives, positives = self.counts()
        if not (negatives.any() and positives.any()):
            return None
        shape = 1 + negatives.sum() / positives.sum()
        blind = _least_loss(negatives.sum(keepdims=True), positives.sum(keepdims=True), shape)
        return max(0.0, 1 - _least_loss(*_convex_hull(negatives, positives), shape) / blind)

    def _settle(self) -> None:
        for tally in self._tallies:
            tally.settle(self._dropped_bits)
        while extra := max(tally.excess_bits(self.capacity) for tally in self._tallies):
            self._dropped_bits += extra
            for tally in self._tallies:
                tally.keep(tally.ranks >> extra, tally.counts)


class _Tally:
    """Distinct integers in order, their counts, and new integers that are not yet merged in."""

    def __init__(self) -> None:
        self.ranks = self.counts = np.zeros(0, np.int64)
        self.waiting = 0
        self._new: list[Counts] = []

    def add(self, ranks: Counts) -> None:
        if len(ranks):
            self._new.append(ranks)
            self.waiting += len(ranks)

    def settle(self, dropped_bits: int) -> None:
        if self._new:
            ranks = np.append(self.ranks, np.sort(np.concatenate(self._new)) >> dropped_bits)
            order = np.argsort(ranks, kind="stable")  # a merge of two sorted runs
            self.keep(ranks[order], np.append(self.counts, np.ones(self.waiting, np.int64))[order])
            self._new, self.waiting = [], 0

    def keep(self, sorted_ranks: Counts, counts: Counts) -> None:
        starts = np.flatnonzero(np.diff(sorted_ranks, prepend=-1))
        self.ranks, self.counts = sorted_ranks[starts], np.add.reduceat(counts, starts)

    def excess_bits(self, capacity: int) -> int:
        """The fewest low bits to drop so that at most `capacity` distinct integers remain."""
        if len(self.ranks) <= capacity:
            return 0
        differences = self.ranks[1:] ^ self.ranks[:-1]
        return int(np.partition(differences, -capacity)[-capacity]).bit_length()


def _convex_hull(negatives: Counts, positives: Counts) -> tuple[Counts, Counts]:
    """Pool neighbouring scores until the share of positives rises: the ROC hull's segments."""
    while True:
        rises = np.diff(positives / (negatives + positives), prepend=-1) > 0
        if rises.all():
            return negatives, positives
        starts = np.flatnonzero(rises)
        negatives, positives = (np.add.reduceat(each, starts) for each in (negatives, positives))


def _least_loss(negatives: Counts, positives: Counts, shape: float) -> float:
    """The mean loss over c ~ Beta(2, shape), flagging each pool whose positive share passes c."""
    share = positives / (negatives + positives)
    tail = (1 - share) ** shape
    chance_above = tail * (1 + shape * share)
    mean_cost = 2 / (2 + shape)
    cost_above = mean_cost * (chance_above + tail * shape * (shape + 1) * share**2 / 2)
    return float(
        (negatives * (mean_cost - cost_above) + positives * (chance_above - cost_above)).sum()
    )
