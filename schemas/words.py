"""The texts of category codes. They travel with every block, and are seldom looked at."""

import functools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from schemas.texts import Bytes, ends_of, joined, parted
from smoclust.kernel import kernel
from smoclust.steps import Rows

_FREE = -1
_CODE_LIMIT = 2.0**53


class Words(Mapping[float, str]):
    """Two arrays, so that moving them costs nothing per word. A code may stand twice."""

    def __init__(self, codes: np.ndarray, texts: Bytes) -> None:
        self.codes, self.texts = codes, texts

    @staticmethod
    def of(words: Mapping[float, str]) -> "Words":
        if isinstance(words, Words):
            return words
        texts = np.fromiter(words.values(), object, len(words))
        return Words(np.fromiter(words, np.float64, len(words)), joined(texts))

    @staticmethod
    def union(parts: Iterable[Mapping[float, str]]) -> Mapping[float, str]:
        distinct = [*{id(part): part for part in parts if part}.values()]
        if len(distinct) <= 1:
            return distinct[0] if distinct else {}
        codes, texts = zip(*((w.codes, w.texts) for w in map(Words.of, distinct)), strict=True)
        return Words(np.concatenate(codes), np.concatenate(texts))

    def among(self, rows: Rows) -> "Words":
        """Those that the rows use, each once."""
        if not self:
            return self
        is_used = np.zeros(len(self), np.bool_)
        places = np.full(4 << len(self).bit_length(), _FREE, np.int32)
        _mark_used(self.codes, np.require(rows, requirements=["C", "W"]).ravel(), places, is_used)
        return Words(self.codes[is_used], self.texts[is_used.repeat(np.diff(self._bounds))])

    def __getitem__(self, code: float) -> str:
        for at in np.flatnonzero(self.codes == code)[:1]:
            return parted(self.texts[self._bounds[at] : self._bounds[at + 1]])[0]
        raise KeyError(code)

    def __iter__(self) -> Iterator[float]:
        return iter(self.codes.tolist())

    def __len__(self) -> int:
        return len(self.codes)

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        return np.append(0, ends_of(self.texts) + 1)


@kernel(inline=True)
def _probe(codes: np.ndarray, places: np.ndarray, code: float) -> int:
    """Open addressing. A code is a hash already."""
    probe = int(code) & (len(places) - 1)
    while places[probe] != _FREE and codes[places[probe]] != code:
        probe = (probe + 1) & (len(places) - 1)
    return probe


@kernel
def _mark_used(
    codes: np.ndarray, cells: np.ndarray, places: np.ndarray, is_used: np.ndarray
) -> None:
    for at, code in enumerate(codes):
        places[_probe(codes, places, code)] = at
    for cell in cells:
        at = places[_probe(codes, places, cell)] if 0 <= cell < _CODE_LIMIT else _FREE
        if at != _FREE:
            is_used[at] = True
