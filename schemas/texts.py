"""Columns of text as one run of bytes, with no Python work per text.

Each text is followed by the byte 0xFF, which UTF-8 never uses.
"""

import numpy as np
import numpy.typing as npt

from smoclust.kernel import kernel

Texts = npt.NDArray[np.object_]
Bytes = npt.NDArray[np.uint8]

_END = 0xFF
_ESCAPED_END = "\udcff"
# Python takes long over each escaped byte, so a NUL stands in for it where no text has one.
_SWAP = bytes.maketrans(b"\0\xff", b"\xff\0")


def joined(texts: Texts) -> Bytes:
    ended = [*texts.tolist(), ""]
    data = "\0".join(ended).encode("utf-8", "surrogateescape")
    if data.count(0) == len(texts) and _END not in data:
        return np.frombuffer(data.translate(_SWAP), np.uint8)
    return np.frombuffer(_ESCAPED_END.join(ended).encode("utf-8", "surrogateescape"), np.uint8)


def parted(data: Bytes) -> Texts:
    run = data.tobytes()
    run, end = (run, _ESCAPED_END) if 0 in run else (run.translate(_SWAP), "\0")
    texts = run.decode("utf-8", "surrogateescape").split(end)
    return np.fromiter(texts, object, len(texts) - 1)


def ends_of(data: Bytes) -> npt.NDArray[np.intp]:
    return np.flatnonzero(data == _END)


def decoded(data: bytes, starts: np.ndarray, lengths: np.ndarray) -> list[str]:
    """Spans of `data` as text, with any bytes that are not UTF-8 spelled out."""
    gathered = np.empty(lengths.sum() + len(lengths), np.uint8)
    starts, lengths = starts.astype(np.int64), lengths.astype(np.int64)
    if _gather_ascii(np.frombuffer(data, np.uint8), starts, lengths, gathered):
        return gathered.tobytes().decode("latin-1").split(chr(_END))[:-1]
    spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return [data[start:end].decode("utf-8", "backslashreplace") for start, end in spans]


def hashes(*columns: Texts) -> npt.NDArray[np.int64]:
    """A hash in [0, 2**63) of each row's texts, which is the same in every process and release."""
    states = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        _absorb(joined(column), states)
    return (states >> np.uint64(1)).astype(np.int64)


@kernel
def _gather_ascii(data: Bytes, starts: np.ndarray, lengths: np.ndarray, gathered: Bytes) -> bool:
    at = 0
    for row in range(len(starts)):
        for byte in data[starts[row] : starts[row] + lengths[row]]:
            if byte > 0x7F:
                return False
            gathered[at] = byte
            at += 1
        gathered[at] = _END
        at += 1
    return True


@kernel
def _absorb(data: Bytes, states: np.ndarray) -> None:
    """Stir each byte into its row's state with SplitMix64's finaliser."""
    row = 0
    for byte in data:
        state = states[row] + np.uint64(byte) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        states[row] = state ^ (state >> np.uint64(31))
        row += byte == _END
