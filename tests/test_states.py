"""A model with several states for a label, against enumeration of the user's labellings."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.strings import StringTable
from crfcore.io.model_file import SavedModel, from_bytes, to_bytes
from crfcore.models.conventions import Conventions
from crfcore.models.crf.explanation import explain
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.model import CRFModel
from crfcore.models.log import TrainingLog
from crfcore.models.states import States
from crfcore.schemes import Grammar, to_spans

LABELS = {
    "BIO": ["I-a", "O", "B-a", "B-b"],
    "IO": ["O", "I-a", "I-b"],
    "IOB1": ["I-a", "B-a", "O"],
    "IOE": ["a_I", "a_E", "O", "b_E"],
    "IOE1": ["I-a", "E-a", "O"],
    "BIEO": ["B-a", "I-a", "E-a", "O"],
    "BMES": ["B", "M", "E", "S"],
}
ITEMS = [[f"f{t}"] for t in range(4)]


def random_model(scheme, constraint):
    labels, random = LABELS[scheme], np.random.default_rng(0)
    states, extractor = States(labels, scheme), DictExtractor(StringTable())
    extractor.encode([ITEMS], grow=True)
    n = len(states)
    edge = Pairs(np.zeros(5, np.int64), np.empty(0, np.int32))
    layout = Layout(n, Pairs.from_keys(np.arange(4 * n), 4, n), edge, np.flatnonzero(states.transitions))
    model = CRFModel(labels, extractor, layout, random.normal(size=layout.size), states)
    return model.following(Conventions(), constraint)


def enumerated(model):
    """Each labelling's probability. It must be that of exactly one path over the states."""
    emissions = model.layout.split(model.weights)[0].reshape(4, -1)
    grammar, scores = Grammar(model.labels, model.scheme), {}
    for path in product(range(len(model.states)), repeat=4):
        score = emissions[range(4), path].sum() + model.transitions[path[:-1], path[1:]].sum()
        if model.start is not None:
            score += model.start[path[0]] + model.end[path[-1]]
        if score > -np.inf:
            labelling = tuple(model.states[state] for state in path)
            assert labelling not in scores
            scores[labelling] = score
    assert len(scores) == len(model.labels) ** 4

    def is_legal(labelling):
        ids = [model.labels.index(label) for label in labelling]
        return grammar.start[ids[0]] and grammar.end[ids[-1]] and grammar.transitions[ids[:-1], ids[1:]].all()

    scores = {labelling: score for labelling, score in scores.items() if is_legal(labelling)}
    log_z = logsumexp(list(scores.values()))
    return {labelling: np.exp(score - log_z) for labelling, score in scores.items()}


@pytest.mark.parametrize("scheme", LABELS)
@pytest.mark.parametrize("is_open", [False, True])
def test_every_method_speaks_of_labels(scheme, is_open):
    model = random_model(scheme, "none" if is_open else scheme)
    model = from_bytes(to_bytes(SavedModel(model, {}, TrainingLog()))).model
    expected = enumerated(model)
    ranked = sorted(expected, key=expected.get, reverse=True)

    def total(agrees):
        return pytest.approx(sum(p for labelling, p in expected.items() if agrees(labelling)), abs=1e-9)

    assert model.predict([ITEMS]) == [model.predict_single(ITEMS)] == [list(ranked[0])]
    found = model.predict_nbest([ITEMS], 1000)[0]
    assert [tuple(labelling) for labelling, _ in found] == ranked
    assert [p for _, p in found] == pytest.approx([expected[labelling] for labelling in ranked], abs=1e-9)
    stated = np.exp(model.log_probability([ITEMS] * len(ranked), ranked))
    assert stated == pytest.approx([expected[labelling] for labelling in ranked], abs=1e-9)

    marginals, matrix = model.predict_marginals_single(ITEMS), model.predict_proba([ITEMS])[0]
    assert matrix.shape == (4, len(model.labels))
    for t, (column, label) in product(range(4), enumerate(model.labels)):
        assert marginals[t][label] == matrix[t, column] == total(lambda y, t=t, label=label: y[t] == label)
    for span in model.predict_spans([ITEMS])[0]:
        assert span.probability == total(lambda y, span=span: span in to_spans(y))

    some = set(model.labels[:2])
    partial = [None, some, None, None]
    assert np.exp(model.log_probability([ITEMS], [partial])[0]) == total(lambda y: y[1] in some)
    assert tuple(model.predict_single(ITEMS, allowed=partial)) == next(y for y in ranked if y[1] in some)
    explanations = explain(model, ITEMS, None, None)
    assert tuple(explanation.label for explanation in explanations) == ranked[0]
    best_score = model.single(ITEMS).batch.viterbi()[1][0]
    assert sum(explanation.score for explanation in explanations) == pytest.approx(best_score)


@pytest.mark.parametrize("scheme", ["BIO", "IO", "IOE", "BMES"])
def test_states_are_places_in_entities(scheme):
    model = random_model(scheme, scheme)
    states = model.inner
    for labelling in enumerated(model):
        path = states.path(np.array([model.labels.index(label) for label in labelling]), np.array([0, 4]))
        spans = to_spans(labelling)
        assert np.flatnonzero(states.is_first[path]).tolist() == [span.start for span in spans]
        assert np.flatnonzero(states.is_last[path]).tolist() == [span.end - 1 for span in spans]


def test_listed_weights_are_means_over_a_labels_states():
    model = random_model("BIO", "BIO")
    assert model.states == ["I-a", "I-a", "O", "B-a", "B-a", "B-b", "B-b"]
    emissions = model.layout.split(model.weights)[0].reshape(4, -1)
    assert model.state_features["f2", "B-a"] == pytest.approx(emissions[2, 3:5].mean())
    assert model.state_features["f2", "O"] == emissions[2, 2]
    assert model.transition_features["B-a", "I-a"] == pytest.approx(model.transitions[4, :2].mean())
    assert set(model.transition_features) == set(product(model.labels, repeat=2))
