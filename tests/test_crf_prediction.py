"""Every prediction method, against all paths enumerated from the model's own weights."""

import functools
import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Enumeration
from reference import KINDS, permitted, scores, toy, weights_of

from crfcore import CRF
from crfcore.models.base import Model

# Each scheme's prefixes, and the pattern of one entity. In IOB1, a B only follows an entity of its type.
SCHEMES = {
    None: ("BIE", None),
    "IO": ("I", "I+"),
    "IOB1": ("IB", "I+(BI*)*"),
    "BIO": ("BI", "BI*"),
    "BIOES": ("BIES", "BI*E|S"),
    "BILOU": ("BILU", "BI*L|U"),
    "BMES": ("BMES", "BM*E|S"),
}


def legal(tags, scheme):
    runs = itertools.groupby(tags, lambda tag: tag[2:])
    return scheme is None or all(
        not kind or re.fullmatch(f"({SCHEMES[scheme][1]})+", "".join(tag[0] for tag in run))
        for kind, run in runs
    )


def entities(tags):
    found = []
    for t, tag in enumerate(tags):
        if t and tag[0] in "IMEL" and tags[t - 1][0] in "BIM" and tags[t - 1][2:] == tag[2:]:
            found[-1] = (found[-1][0], t + 1, tag[2:])
        elif tag != "O":
            found.append((t, t + 1, tag[2:]))
    return found


@functools.cache
def tagger(scheme, edges):
    """A model of random tags, so that ill-formed paths are as likely as any."""
    prefixes, rng = SCHEMES[scheme][0], np.random.default_rng(0)
    labels = ["O", *(f"{prefix}-X" for prefix in prefixes), *(f"{prefix}-Y" for prefix in prefixes[::3])]
    X = toy("everything", 40)[0]
    y = [rng.choice(labels, len(xseq)).tolist() for xseq in X]
    return CRF(c2=0.1, edge_features=["e"] if edges else None).fit(X, y).set_params(scheme=scheme)


def distribution(crf, xseq, allowed):
    """The probability of each legal labelling, most likely first."""
    labels = crf.classes_
    emissions, steps = scores(weights_of(crf), labels, xseq)
    if allowed is not None:
        emissions[~permitted(allowed, labels)] = -np.inf
    every = Enumeration(emissions, steps)
    paths = zip((tuple(labels[i] for i in path) for path in every.paths), every.scores, strict=True)
    masses = {tags: np.exp(score) for tags, score in paths if score > -np.inf and legal(tags, crf.scheme)}
    total = sum(masses.values())
    return {tags: masses[tags] / total for tags in sorted(masses, key=masses.get, reverse=True)}


def near(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


SEQUENCES = [xseq for xseq in toy("everything", 40, longest=3, seed=1)[0] if xseq]


@pytest.mark.parametrize("scheme", SCHEMES)
@settings(max_examples=35)
@given(data=st.data(), edges=st.booleans(), xseq=st.sampled_from(SEQUENCES))
def test_every_method_under_scheme_and_allowed(scheme, data, edges, xseq):
    crf = tagger(scheme, edges)
    labels = crf.classes_
    entry = st.none() | st.sets(st.sampled_from(labels), min_size=2) | st.sampled_from(labels)
    entries = st.lists(entry, min_size=len(xseq), max_size=len(xseq))
    own = data.draw(st.none() | entries)
    X, allowed = [SEQUENCES[0], [], xseq], [None, None, own]
    p = distribution(crf, xseq, own)
    if not p:
        nbest = functools.partial(crf.predict_nbest, n=2)
        for method in (crf.predict, crf.predict_proba, crf.predict_marginals, crf.predict_spans, nbest):
            with pytest.raises(ValueError, match="sequence 2 has no possible labelling"):
                method(X, allowed=allowed)
        return

    best = crf.predict(X, allowed=allowed)[2]
    assert p[tuple(best)] == near(max(p.values()))
    assert crf.predict_single(xseq, allowed=own) == best

    marginals = sum(mass * permitted(tags, labels) for tags, mass in p.items())
    assert crf.predict_proba(X, allowed=allowed)[2] == near(marginals)
    for dicts in (
        crf.predict_marginals(X, allowed=allowed)[2],
        crf.predict_marginals_single(xseq, allowed=own),
    ):
        assert dicts == [near(dict(zip(labels, row, strict=True))) for row in marginals]

    ranked = crf.predict_nbest(X, 7, allowed=allowed)[2]
    assert [mass for _, mass in ranked] == near(list(p.values())[:7])
    assert [p[tags] for tags in dict.fromkeys(tuple(tags) for tags, _ in ranked)] == near(
        list(p.values())[:7]
    )

    spans = crf.predict_spans(X, allowed=allowed)[2]
    assert [(span.start, span.end, span.label) for span in spans] == entities(best)
    expected = [sum(mass for tags, mass in p.items() if span in entities(tags)) for span in entities(best)]
    assert [span.probability for span in spans] == near(expected)

    for y in (best, data.draw(entries)):
        fits = permitted(y, labels)
        expected = sum(mass for tags, mass in p.items() if fits[permitted(tags, labels)].all())
        assert np.exp(crf.log_probability([[], xseq], [[], y], allowed=[None, own])) == near([1, expected])


@pytest.mark.parametrize("kind", KINDS)
def test_explanations_add_up_to_the_best_score(kind):
    X, y, weights, edges = toy(kind)
    crf = CRF(edge_features=edges).fit(X, y, sample_weight=weights)
    for xseq in itertools.islice((xseq for xseq, yseq in zip(X, y, strict=True) if yseq), 6):
        every = Enumeration(*scores(weights_of(crf), crf.classes_, xseq))
        assert crf.predict_proba([xseq])[0] == near(every.marginals)
        for top in (None, 1, np.int64(0)):
            tokens = crf.explain(xseq, top)
            assert [token.label for token in tokens] == crf.predict_single(xseq)
            assert sum(x for token in tokens for _, x in token.contributions) == near(every.scores.max())
            assert sum(token.score for token in tokens) == near(every.scores.max())
            assert top is None or all(len(token.contributions) <= top + 1 for token in tokens)


def test_an_explanation_names_the_features_largest_first():
    crf = CRF().fit([[{"a": 1}, {"b": 1, "c": 0.1}]], ["pq"])
    state, _, transition = weights_of(crf)
    expected = [("b", 5 * state["b", "q"]), ("(after p)", transition["p", "q"]), ("c", state["c", "q"])]
    assert crf.explain([{"a": 1}, {"c": 1, "b": 5, "unknown": 1}])[1].contributions == expected
    assert crf.explain([{"a": 1}], allowed=["q"])[0].label == "q"


@pytest.mark.parametrize("kind", ["plain", "everything", "arrays", "matrices"])
@pytest.mark.parametrize("X", [[], [[]], [[], []]])
def test_nothing_to_label(kind, X):
    X_train, y, _, edges = toy(kind)
    crf = CRF(edge_features=edges).fit(X_train, y)
    assert crf.predict(X).tolist() == crf.predict_marginals(X, allowed=X).tolist() == X
    assert [p.shape for p in crf.predict_proba(X)] == [(0, 3)] * len(X)
    assert crf.predict_nbest(X, 3) == [[([], 1.0)]] * len(X)
    assert crf.log_probability(X, X).tolist() == [0] * len(X)
    assert crf.predict_single([]) == crf.explain([]) == []
    assert tagger("BIO", kind == "everything").predict_spans(X) == X


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_chunks_change_neither_results_nor_the_numbers_in_errors(n_jobs, monkeypatch):
    crf, X = tagger("BIO", False), toy("everything", 60, seed=2)[0]
    allowed = [None if i % 2 else [{"O", "B-X"}] * len(xseq) for i, xseq in enumerate(X)]
    y = crf.predict(X, allowed=allowed).tolist()
    spans, log_p = crf.predict_spans(X, allowed=allowed), crf.log_probability(X, y)
    monkeypatch.setattr(Model, "chunk_tokens", 10)
    monkeypatch.setattr(crf, "n_jobs", n_jobs)
    assert crf.predict(iter(X), allowed=iter(allowed)).tolist() == y
    assert crf.predict_spans(X, allowed=allowed) == spans
    assert crf.log_probability(iter(X), iter(y)) == near(log_p)
    for item, own, message in [
        ({"x": np.nan}, None, "sequence 60, position 0: feature 'x'"),
        ({}, ["I-X"], "sequence 60 has no possible labelling"),
        ({}, ["Z"], "sequence 60, position 0: the model has no label 'Z'"),
        ({}, ["O", "O"], "sequence 60 has 1 items in X, but 2 in allowed"),
    ]:
        with pytest.raises(ValueError, match=message):
            crf.predict([*X, [item], *X, [item]], allowed=[*allowed, own, *allowed, own])


def test_scores_that_overflow_are_an_error():
    crf = CRF(c2=1e-3).fit([[{"a": 1}, {"b": 1}]], ["pq"])
    for method in (crf.predict, crf.predict_proba):
        with pytest.raises(ValueError, match="sequence 0 has feature values so large"):
            method([[{"a": 1e308}] * 3])


def test_score_takes_the_labels_that_fit_takes():
    X = [[{"a": 1}, {"b": 1}], [{"b": 1}]]
    crf = CRF(c2=0.01).fit(X, ["pq", "q"])
    assert crf.score(X, ["pq", "z"]) == crf.score(X, [[b"p", {"q"}], ["p"]]) == pytest.approx(2 / 3)
    assert crf.score(X, [[None, "q"], ["p"]], sample_weight=[3, 1]) == 0.75
    assert crf.score(iter(X), iter([["p", {"p", "q"}], [None]])) == 1


@pytest.mark.parametrize("scheme", ["BIOES", "BILOU"])
def test_a_later_scheme_that_leaves_no_entity_is_refused(scheme):
    crf = CRF(c2=0.01, scheme="BIO").fit(["张敏在"], [["B-PER", "I-PER", "O"]])
    with pytest.raises(ValueError, match=f"no entity in scheme {scheme}; the labels look like BIO"):
        crf.set_params(scheme=scheme).predict_spans(["张敏在"])
    assert crf.set_params(scheme=None).predict_single("张敏在") == ["B-PER", "I-PER", "O"]
