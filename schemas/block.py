"""Decoded records as columns: what files and topics are both turned into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from schemas.texts import Texts, joined, parted
from schemas.words import Words
from smoclust import snapshot
from smoclust.steps import Rows

_KIND, _VERSION = "block", 2

# Values of `source`. At equal log times, events act before labels.
EVENTS = 0
LABELS = 1

HEAD = np.dtype(
    [
        ("log_time", np.int64),  # ms; for a label, `label_lag` is included
        ("offset", np.int64),  # a file's row number
        ("time", np.int64),  # ms, from the payload; reported, and never orders anything
        ("partition", np.int32),
        ("source", np.int8),
        ("label", np.int8),  # 0, 1 or NO_LABEL
        ("late", np.bool_),  # it landed behind an announced frontier
        ("has_features", np.bool_),  # false for a label that brings none of its own
    ],
    align=True,
)


@dataclass
class Block:
    """Events and labels. Row `i` of each array belongs to record `i`."""

    heads: npt.NDArray[Any]
    keys: Texts
    ids: Texts
    features: Rows
    words: Mapping[float, str] = field(default_factory=dict)
    """The text of the category codes in `features`."""

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        columns: tuple[np.ndarray, ...] = (self.heads, self.keys, self.ids, self.features)
        if isinstance(rows, slice):
            heads, keys, ids, features = (column[rows] for column in columns)
        else:
            # On structured arrays, `take` is many times faster than indexing.
            places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
            heads, keys, ids, features = (column.take(places, axis=0) for column in columns)
        return Block(heads, keys, ids, features, self.words)

    @staticmethod
    def concatenate(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        return Block(
            np.concatenate([block.heads for block in blocks], dtype=HEAD),
            np.concatenate([block.keys for block in blocks]),
            np.concatenate([block.ids for block in blocks]),
            np.concatenate([block.features for block in blocks]),
            Words.union(block.words for block in blocks),
        )

    def in_merge_order(self) -> "Block":
        names = ("offset", "partition", "source", "log_time")
        return self[np.lexsort([self.heads[name] for name in names])]

    def compacted(self) -> "Block":
        """Without the words that it has inherited from a larger block."""
        return replace(self, words=Words.of(self.words).among(self.features))

    def to_bytes(self) -> bytes:
        has_features = self.heads["has_features"]
        features = self.features if has_features.all() else self.features.compress(has_features, 0)
        words = Words.of(self.words).among(features)
        arrays = {
            "heads": self.heads,
            "keys": joined(self.keys),
            "ids": joined(self.ids),
            "features": features,
            "codes": words.codes,
            "words": words.texts,
        }
        return snapshot.pack(_KIND, _VERSION, {}, arrays)

    @staticmethod
    def from_bytes(data: bytes) -> "Block":
        fields, arrays = snapshot.unpack(data, _KIND, _VERSION, oldest=1)
        heads, features = arrays["heads"], arrays["features"]
        if len(features) < len(heads):
            features = np.full((len(heads), features.shape[1]), np.nan)
            features[heads["has_features"]] = arrays["features"]
        # Version 1 has the words in its header.
        texts = joined(np.array(fields["words"], object)) if fields else arrays["words"]
        words = Words(arrays["codes"], texts)
        return Block(heads, parted(arrays["keys"]), parted(arrays["ids"]), features, words)
