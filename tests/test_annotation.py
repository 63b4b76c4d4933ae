"""`suggest` and `audit`, on made-up sentences whose right labels are known."""

import copy
import random

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from crfcore import CRF, HMM, Tagger
from crfcore.annotation import audit, suggest
from crfcore.annotation.duplicates import Chosen
from crfcore.schemes import convert, from_spans, to_spans

NAMES = {"PER": ["Ann Lee", "Bob Ray", "Eve Fox", "Max"], "LOC": ["New York", "San Jose", "Rome", "Oslo"]}
CUES = {"PER": "met", "LOC": "in"}
FILLERS = [f"w{n}" for n in range(40)]


def sentences(n, seed=0):
    rng, X, y = random.Random(seed), [], []
    for _ in range(n):
        label = rng.choice(list(NAMES))
        before, name = [*rng.sample(FILLERS, 3), CUES[label]], rng.choice(NAMES[label]).split()
        X.append([*before, *name, *rng.sample(FILLERS, 4)])
        y.append(from_spans([(4, 4 + len(name), label)], len(X[-1]), "BIO"))
    return X, y


def as_dicts(X):
    return [[{"word": word, "before": x[t - 1] if t else ""} for t, word in enumerate(x)] for x in X]


@pytest.fixture(scope="module")
def model():
    return CRF().fit(*sentences(150))


HARD = [
    ["Zed", "Qua", "met", "in", "Kix", "Vor", "w1", "w2"],
    ["w3", "Yul", "in", "met", "Pim", "Dax", "Nok"],
]


def test_doubtful_sentences_come_first_in_every_form(model, tmp_path):
    pool = [*sentences(30, seed=1)[0], [], *HARD]
    chosen = suggest(model, pool, 5)
    assert len(set(chosen)) == 5 and set(chosen[:2]) == {31, 32}
    model.save(tmp_path / "model")
    assert suggest(Tagger(tmp_path / "model"), map(" ".join, pool), 5) == chosen
    assert suggest(model, pool, 2) == chosen[:2] and 30 not in suggest(model, pool, 100)
    assert set(suggest(CRF().fit(as_dicts(sentences(150)[0]), sentences(150)[1]), as_dicts(pool), 2)) == {
        31,
        32,
    }
    assert suggest(model, [], 3) == suggest(model, pool, 0) == []


def test_near_duplicates_and_labelled_sentences_are_left_out(model):
    copies = [HARD[0], HARD[0], [word.upper() for word in HARD[0]], [*HARD[0][:-1], "w9"], ["w7", *HARD[0]]]
    pool = [*copies, HARD[1], *sentences(30, seed=1)[0]]
    chosen = suggest(model, pool, 100)
    assert sum(index < 5 for index in chosen) == 1 and len(chosen) == 32
    assert 5 not in suggest(model, pool, 100, labelled=[" ".join(HARD[1])])


def test_a_word_in_doubt_is_not_chosen_twice_while_another_waits(model):
    X = sentences(6, seed=2)[0]
    pool = [[*x[:3], word, *x[-4:]] for x, word in zip(X, ["met Zed"] * 3 + ["in Kix"] * 3, strict=True)]
    assert {index // 3 for index in suggest(model, map(" ".join, pool), 2)} == {0, 1}


@pytest.mark.parametrize("alphabet", ["ACGT", "abcdefghijklmnopqrstuvwxyz ", list(map(str, range(2000)))])
def test_what_is_near_depends_on_how_varied_the_items_are(alphabet):
    rng = random.Random(0)
    pool = [tuple(rng.choices(alphabet, k=200)) for _ in range(50)]
    chosen = Chosen(pool)
    assert all(map(chosen.add_if_new, pool))
    assert not any(chosen.add_if_new((*keys[:50], *keys[52:120], "?", *keys[121:])) for keys in pool)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_matrices_are_suggested_and_audited(form):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, (40, 5))
    X = [form(np.eye(2)[row] * 3 + rng.normal(0, 0.1, (5, 2))) for row in y]
    vague = form(rng.normal(0, 0.1, (5, 2)))
    assert suggest(CRF().fit(X, y), [*X, vague, vague], 2)[0] == 40
    assert 41 not in suggest(CRF().fit(X, y), [*X, vague, vague], 50)
    right, y[7, 3] = int(y[7, 3]), 1 - y[7, 3]
    assert audit(CRF(), X, y)[0][:5] == (7, 3, 4, 1 - right, right)


def test_bad_arguments(model):
    for n in (-1, 1.5, True, None):
        with pytest.raises(ValueError, match="n must be an integer"):
            suggest(model, HARD, n)
    with pytest.raises(ValueError, match="X"):
        suggest(model, "one text", 1)
    with pytest.raises(NotFittedError):
        suggest(CRF(), HARD, 1)
    with pytest.raises(ValueError, match="X has 2 sequences, but y has 1"):
        audit(CRF(), HARD, [["O"]])
    X, y = sentences(10)
    with pytest.raises(ValueError, match="sequence 5 has"):
        audit(CRF(), X, [*y[:5], y[5][1:], *y[6:]])


def spoiled(scheme):
    """Labels with an error of each kind, and the findings that would mend them."""
    X, y = sentences(150)
    long = [n for n, tags in enumerate(y) if to_spans(tags)[0] == (4, 6, "LOC")]
    a, b, c, d = long[:4]
    for n, spans in {
        a: [],
        b: [(4, 6, "PER")],
        c: [(4, 5, "LOC")],
        d: [(0, 1, "PER"), (4, 6, "LOC")],
    }.items():
        y[n] = from_spans(spans, len(y[n]), "BIO")
    expected = {
        (a, 4, 6, None, "LOC", "missed", None),
        (b, 4, 6, "PER", "LOC", "wrong_type", (4, 6)),
        (c, 4, 6, "LOC", "LOC", "wrong_bounds", (4, 5)),
        (d, 0, 1, "PER", None, "spurious", (0, 1)),
    }
    return X, [convert(tags, "BIO", scheme) for tags in y], expected


@pytest.mark.parametrize(
    ("estimator", "form", "scheme"), [(CRF(), list, "BIO"), (HMM(), list, "BIOES"), (CRF(), as_dicts, "BIO")]
)
def test_each_kind_of_wrong_label_is_found_first(estimator, form, scheme):
    X, y, expected = spoiled(scheme)
    before = copy.deepcopy((X, y))
    findings = audit(estimator, form(X), y)
    assert {(*f[:5], f.kind, f.given_bounds) for f in findings[:4]} == expected
    scores = [finding.score for finding in findings]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] <= scores[0] < 1
    assert (X, y) == before and estimator.classes_ is None
    for finding in findings[:4] if form is list else ():
        n, start = finding.elsewhere
        assert (
            X[n][start : start + finding.end - finding.start]
            == X[finding.sequence][finding.start : finding.end]
        )


def test_a_text_that_is_labelled_in_two_ways_is_found_even_where_the_context_explains_it():
    X, y = sentences(150)
    for cue, label in (("met", "PER"), ("in", "LOC"), ("in", "LOC")):
        X.append(["w1", "w2", "w3", cue, "Jordan", "w4"])
        y.append(from_spans([(4, 5, label)], 6, "BIO"))
    (finding,) = (finding for finding in audit(CRF(), X, y) if finding.sequence == 150)
    assert finding[1:5] == (4, 5, "PER", "LOC") and finding.elsewhere == (151, 4)


def test_tokens_with_no_single_label_are_not_contradicted():
    X, y = sentences(100)
    y[3], y[4][4] = [None] * len(y[3]), {"B-PER", "B-LOC"}
    assert not [finding for finding in audit(CRF(), X, y) if finding.sequence in (3, 4)]


def test_plain_labels_are_audited_by_token():
    X, tags = sentences(100)
    y = [[tag[2:] or "word" for tag in row] for row in tags]
    right, y[9][4] = y[9][4], "word"
    assert audit(CRF(), X, y)[0][:5] == (9, 4, 5, "word", right)
