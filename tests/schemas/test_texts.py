import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.texts import decoded, hashes, joined, parted

quickly = settings(derandomize=True, deadline=None, max_examples=60)


def plain_hash(*texts):
    state = 0
    for byte in b"".join(text.encode() + b"\xff" for text in texts):
        state = (state + byte + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return state >> 1


@quickly
@given(st.lists(st.text() | st.text("a\0ÿ")))
def test_texts_come_back_and_hash_as_one_at_a_time(texts):
    column = np.array(texts, object)
    assert parted(joined(column)).tolist() == texts
    expected = list(map(plain_hash, texts, texts[::-1]))
    assert hashes(column, column[::-1]).tolist() == expected


@quickly
@given(st.lists(st.binary() | st.text("ab\0").map(str.encode)))
def test_spans_are_decoded_as_one_at_a_time(spans):
    lengths = np.array([*map(len, spans)], np.int64)
    texts = decoded(b"".join(spans), lengths.cumsum() - lengths, lengths)
    assert texts == [span.decode("utf-8", "backslashreplace") for span in spans]


def test_numbered_keys_are_spread_evenly():
    counts = np.bincount(hashes(np.arange(80_000).astype(str).astype(object)) % 8)
    assert counts.min() > 9_700
