"""Reading feature dicts, against python-crfsuite on random nested items; and the dicts of marginals."""

import gc
import json
import pickle
import random
import sys

import numpy as np
import pytest

from crfcore import CRF
from crfcore._arrays import split
from crfcore._crfsuite.items import encode
from crfcore.features.attributes import AttributeWalker
from crfcore.features.strings import StringTable

ALPHABETS = ["ab", "abcdefgh:", "aé", "中文a", "a😀é中"]
LENGTHS = [0, 1, 1, 2, 3, 7, 8, 9, 15, 16, 17, 24, 25, 31, 32, 33, 400]  # around the sizes of whole words


def text(rng):
    letters = "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice(LENGTHS)))
    return rng.choice([str, str, str, str, str.encode, np.str_])(letters)


def value(rng, depth):
    makers = [
        lambda: text(rng),
        lambda: rng.random() < 0.5,
        lambda: rng.choice([0, 1, -2, 0.0, 1.0, 0.25, np.float64(1.5), np.int32(3)]),
        lambda: [text(rng) for _ in range(rng.randrange(4))],
        lambda: {text(rng) for _ in range(rng.randrange(3))},
        lambda: feature_dict(rng, depth + 1),
    ]
    return rng.choice(makers if depth < 3 else makers[:-1])()


def feature_dict(rng, depth=0):
    features = {text(rng): value(rng, depth) for _ in range(rng.randrange(7))}
    if features and rng.random() < 0.2:  # a hole in the dict's table
        del features[next(iter(features))]
    return features


def sequence(rng):
    return [
        feature_dict(rng) if rng.random() < 0.9 else [text(rng), text(rng)] for _ in range(rng.randint(1, 40))
    ]


@pytest.mark.parametrize("seed", range(5))
def test_random_items_become_the_peers_attributes(seed):
    peer = pytest.importorskip("pycrfsuite")
    rng = random.Random(seed)
    for _ in range(40):
        items = sequence(rng)
        names = StringTable()
        offsets, ids, values = encode(items, names)
        entries = [(names[number], 1 if values is None else values[k]) for k, number in enumerate(ids)]
        # Of a repeated name, the peer shows the last value, as a dict does.
        assert list(map(dict, split(entries, offsets))) == peer.ItemSequence(items).items()


def test_random_items_are_tagged_as_by_the_peer(tmp_path):
    peer = pytest.importorskip("sklearn_crfsuite")
    rng = random.Random(0)
    X = [sequence(rng) for _ in range(60)]
    y = [rng.choices("ABC", k=len(items)) for items in X[:30]]
    theirs = peer.CRF(max_iterations=10, model_filename=str(tmp_path / "model")).fit(X[:30], y)
    ours = CRF(model_filename=tmp_path / "model")
    for items, labels, marginals in zip(X, ours.predict(X), ours.predict_marginals(X), strict=True):
        assert labels == ours.predict_single(items) == theirs.predict_single(items)
        assert marginals == [pytest.approx(row) for row in theirs.predict_marginals_single(items)]


def test_a_nul_in_a_nested_value_says_where():
    X = [[{"a": "b"}] * 300 + [{"a": "b", "outer": {"inner": ["c", "d\0"]}}]]
    with pytest.raises(ValueError, match=r"sequence 0, position 300: feature 'outer:inner:d\\x00'.*NUL"):
        CRF().fit(X, [["x"] * 301])


def test_a_dict_that_holds_itself_is_refused():
    item = {}
    item["again"] = item
    with pytest.raises(ValueError, match="nested more than"):
        CRF().fit([[item]], [["x"]])


@pytest.mark.parametrize("labels", [["b", "__class__", "a"], [2, 0, 1], [f"L{n}" for n in range(40)]])
def test_marginals_are_dicts_of_their_own(labels):
    X = [[{"w": str(label)} for label in labels], []]
    crf = CRF(max_iterations=3).fit(X, [labels, []])
    expected = [dict(zip(labels, row, strict=True)) for row in crf.predict_proba(X)[0].tolist()]
    rows, empty = crf.predict_marginals(X)
    assert (rows, empty, crf.predict_marginals_single([])) == (expected, [], [])
    assert pickle.loads(pickle.dumps(rows)) == expected
    rows[0]["new"] = 1
    del rows[1][labels[0]]
    assert json.dumps(rows[2]) == json.dumps(expected[2])
    assert json.dumps(crf.predict_marginals_single(X[0])) == json.dumps(expected)
    assert gc.isenabled()


def test_a_value_may_empty_the_dicts_while_it_is_read():
    class Meddler(float):
        def __float__(self):
            for item in items:
                item.clear()
            items.clear()
            return 2.0

    items = [{"a": Meddler(), f"b{n}": f"text {n}"} for n in range(20)]
    names = StringTable()
    walker = AttributeWalker(names, True)
    walker.add(items)
    ids = walker.finish()[2]
    assert [names[number] for number in ids[1::2]] == [f"b{n}:text {n}" for n in range(20)]


def test_reading_keeps_no_references_and_recovers_from_errors():
    crf = CRF(max_iterations=5).fit([[{"w": "a"}, {"w": "b", "n": 0.5}]], [["A", "B"]])
    word = "".join(["un", "seen"])
    before = sys.getrefcount(word)
    for wrong in [float("nan"), object(), "\ud800", {"deep": [1j]}]:
        with pytest.raises((TypeError, ValueError), match="sequence 0, position 1: feature 'x'"):
            crf.predict_single([{"n": 3.0, "v": {"w": word}}, {"v": {"w": word}, "x": wrong}, {"w": word}])
        assert crf.predict_single([{"w": "a", "v": {"w": word}}, {"w": "b"}]) == ["A", "B"]
    gc.collect()
    assert sys.getrefcount(word) == before


@pytest.mark.parametrize("n_names", [0, 1, 31, 5000])
def test_known_and_unknown_names_of_every_length(n_names):
    rng = random.Random(n_names)
    words = list(dict.fromkeys("x" * rng.randrange(60) + str(rng.randrange(10**6)) for _ in range(10_000)))
    walker = AttributeWalker(StringTable("".join(f"{w}\0" for w in words[:n_names]).encode()), False)
    walker.add([[word] for word in words])
    _, offsets, ids, _ = walker.finish()
    assert ids.tolist() == list(range(n_names))
    assert offsets.tolist() == [min(t, n_names) for t in range(len(words) + 1)]


def test_integers_of_any_size_are_values():
    numbers = [0, 1, -1, 2**63 - 1, 2**63, -(2**70)]
    assert encode([{"n": n} for n in numbers], StringTable()).values.tolist() == list(map(float, numbers))
    with pytest.raises(ValueError, match="position 0: feature 'n'"):
        encode([{"n": 10**400}], StringTable())
