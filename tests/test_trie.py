import pickle
import random

import numpy as np
import pytest

from crfcore._trie import MAX_LENGTH, Trie


def random_words(rng, n):
    return ["".join(rng.choices("ab\0é北京\ud800𠀀\U0010ffff", k=rng.randint(1, 6))) for _ in range(n)]


@pytest.mark.parametrize("n", [0, 1, 2, 50, 5000])
def test_it_answers_as_a_dict_does_also_after_saving(n):
    rng = random.Random(n)
    entries = random_words(rng, n)
    expected = {entry: value for value, entry in enumerate(entries)}
    built = Trie(entries, range(n))
    for trie in (built, Trie.from_arrays(built.arrays("a"), "a", n), pickle.loads(pickle.dumps(built))):
        assert len(trie) == len(expected)
        assert trie.longest == max(map(len, entries), default=0)
        assert dict(zip(*trie.items(), strict=True)) == expected
        for word in ["", *entries, *random_words(rng, 500)]:
            assert trie.get(word) == expected.get(word, -1)


def test_bad_entries_and_values_are_refused():
    assert Trie(["x" * MAX_LENGTH], [3]).items()[0] == ["x" * MAX_LENGTH]
    for entry in ("", "x" * (MAX_LENGTH + 1)):
        with pytest.raises(ValueError, match="1 to 1000 characters"):
            Trie(["a", entry], [0, 0])
    for values in ([], [-1]):
        with pytest.raises(ValueError, match="one value"):
            Trie(["a"], values)


def test_damaged_arrays_are_refused_or_safe_to_use():
    rng = random.Random(0)
    entries = random_words(rng, 30)
    sound = Trie(entries, range(30)).arrays("a")
    n_refused = 0
    for _ in range(1000):
        arrays = {name: array.copy() for name, array in sound.items()}
        array = rng.choice(list(arrays.values()))
        place = rng.randrange(len(array))
        array[place] = rng.choice([-2, 0, 1, place, array[place] - 1, array[place] + 1, 2**31 - 1])
        try:
            trie = Trie.from_arrays(arrays, "a", 30)
        except ValueError:
            n_refused += 1
        else:
            assert all(-1 <= trie.get(entry) < 30 for entry in entries + trie.items()[0])
    assert n_refused > 300
    with pytest.raises(ValueError, match="int32"):
        Trie.from_arrays({name: array.astype(np.int64) for name, array in sound.items()}, "a", 30)
