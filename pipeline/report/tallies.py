"""Counts of outcomes by time and by key, in bounded memory."""

import numpy as np
import numpy.typing as npt

from schemas.texts import Texts

Counts = npt.NDArray[np.int64]

# An outcome is twice the label plus the decision.
PASSED, FALSE_ALARM, MISSED, CAUGHT = range(4)
OUTCOMES = 4

MOST_BINS = 4_096
MOST_KEYS = 200_000
_BULK = np.array([0.001, 0.999])


class Timeline:
    """Counts by time and kind. Bins double in width until at most `MOST_BINS` are in use.

    Only bins in use take room, so one wrong clock does not coarsen the rest. Neither order nor
    batching changes the result.
    """

    def __init__(self, kinds: int) -> None:
        self._shift = 0
        self._bins = np.zeros(0, np.int64)
        self.counts = np.zeros((0, kinds), np.int64)
        self.first, self.last = np.iinfo(np.int64).max, np.iinfo(np.int64).min

    @property
    def starts(self) -> Counts:
        """The time at which each row of `counts` begins."""
        return np.maximum(self._bins << self._shift, self.first)

    def add(self, times: Counts, kinds: npt.NDArray[np.integer]) -> None:
        if not len(times):
            return
        self.first, self.last = min(self.first, int(times.min())), max(self.last, int(times.max()))
        bins = times >> self._shift
        is_new = np.append(True, bins[1:] != bins[:-1])
        distinct, places = np.unique(bins[is_new], return_inverse=True)
        places = places[np.cumsum(is_new) - 1]
        self._include(distinct, _cross(places, len(distinct), kinds, self.counts.shape[1]))

    def edges(self, periods: int) -> Counts:
        """Times that cut the stream into at most this many periods of about as many events.

        The outer edges leave out the few times that lie very far from all the others.
        """
        if not len(self._bins):
            return np.arange(2)
        sizes, starts = self.counts.sum(axis=1), self.starts
        shares = (sizes.cumsum() - sizes / 2) / sizes.sum()
        early, late = starts[np.searchsorted(sizes.cumsum(), _BULK * sizes.sum())]
        ends = np.minimum((self._bins + 1) << self._shift, self.last + 1)
        is_near = (starts >= 2 * early - late) & (starts <= 2 * late - early)
        _, firsts = np.unique((shares[is_near] * periods).astype(int), return_index=True)
        return np.append(starts[is_near][firsts], ends[is_near][-1])

    def between(self, edges: Counts) -> Counts:
        """The counts from each edge to the next. The outer periods take in what lies outside."""
        periods = np.searchsorted(edges[1:-1], self.starts, side="right")
        totals = np.zeros((len(edges) - 1, self.counts.shape[1]), np.int64)
        np.add.at(totals, periods, self.counts)
        return totals

    def _include(self, bins: Counts, counts: Counts) -> None:
        bins = np.append(self._bins, bins)
        order = np.argsort(bins, kind="stable")
        bins, counts = bins[order], np.concatenate([self.counts, counts])[order]
        while np.count_nonzero(np.diff(bins)) >= MOST_BINS:
            bins >>= 1
            self._shift += 1
        self._bins, starts = np.unique(bins, return_index=True)
        self.counts = np.add.reduceat(counts, starts)


class KeyNumbers(dict[str, int]):
    """Numbers keys from 0 as they come. Those past `MOST_KEYS` share that number."""

    def __missing__(self, key: str) -> int:
        return self.setdefault(key, len(self)) if len(self) < MOST_KEYS else MOST_KEYS

    def of(self, keys: Texts) -> Counts:
        names = keys.tolist()
        if names and names[0] == names[-1] and names.count(names[0]) == len(names):
            return np.full(len(names), self[names[0]])
        return np.fromiter(map(self.__getitem__, names), np.int64, len(names))


class KeyTally:
    """Counts by key and kind."""

    def __init__(self, kinds: int) -> None:
        self.numbers = KeyNumbers()
        self._counts = np.zeros((MOST_KEYS + 1, kinds), np.int64)  # untouched pages take no memory

    @property
    def counts(self) -> Counts:
        """One row for each key of `numbers`."""
        return self._counts[: len(self.numbers)]

    @property
    def overflow(self) -> int:
        """How much was counted for keys past the limit."""
        return int(self._counts[MOST_KEYS].sum())

    def add(self, keys: Texts, kinds: npt.NDArray[np.integer]) -> None:
        np.add.at(self._counts.ravel(), self.numbers.of(keys) * self._counts.shape[1] + kinds, 1)


def _cross(places: Counts, count: int, kinds: npt.NDArray[np.integer], width: int) -> Counts:
    return np.bincount(places * width + kinds, minlength=count * width).reshape(count, width)
