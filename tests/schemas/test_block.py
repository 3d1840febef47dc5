import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.block import HEAD, Block
from schemas.words import Words
from smoclust.layout import category_code


def block_of(words, has_features):
    heads = np.zeros(len(words), HEAD)
    heads["has_features"] = has_features
    rows = [[at - 1.5, category_code(word), np.inf] for at, word in enumerate(words)]
    features = np.where(heads["has_features"][:, None], np.reshape(rows, (-1, 3)), np.nan)
    texts = np.array(words, object)
    return Block(heads, texts, texts[::-1], features, {category_code(w): w for w in words})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text("aé\0", max_size=3), st.booleans())), st.integers(0, 9))
def test_stored_records_come_back_with_just_the_words_that_they_use(records, cut):
    parts = (records[:cut], records[cut:])
    blocks = [block_of([word for word, _ in part], [has for _, has in part]) for part in parts]
    block = Block.concatenate(blocks)[1:]
    back = Block.from_bytes(block.to_bytes())
    assert back.heads.tolist() == block.heads.tolist()
    assert (back.keys.tolist(), back.ids.tolist()) == (block.keys.tolist(), block.ids.tolist())
    np.testing.assert_array_equal(back.features, block.features)
    used = {category_code(word): word for word, has_features in records[1:] if has_features}
    assert (dict(back.words), len(back.words)) == (used, len(used))


def test_a_label_takes_no_room_for_features():
    labels = block_of(["a"] * 100, False)
    labels.features = np.full((100, 500), np.nan)
    assert len(labels.to_bytes()) < 50 * len(labels)


def test_an_unknown_code_has_no_word():
    assert Words.of({1.0: "one"}).get(2.0, "?") == "?"
