"""The HMM as a model: given parameters, prediction, sampling, files and conversion."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Enumeration
from sklearn.exceptions import NotFittedError

import crfcore
from crfcore import HMM
from crfcore.models.hmm.model import HMMModel
from crfcore.schemes import Span

BOXES = (
    [0.2, 0.4, 0.4],
    [[0.5, 0.2, 0.3], [0.3, 0.5, 0.2], [0.2, 0.3, 0.5]],
    [[0.5, 0.5], [0.4, 0.6], [0.7, 0.3]],
)
TRAINING = {
    "words": (
        [["the", "dog", "barked"], ["a", "cat", "purred", "_B-1", "dog"], ["dogs", "", "walked"]],
        [["D", "N", "V"], ["D", "N", "V", "D", "N"], ["N", "D", "V"]],
        [["the", "cow", "mooed"], [], ["Z9"]],
    ),
    "characters": (["张三在京", "在张"], [["B-P", "I-P", "O", "B-L"], ["O", "B-P"]], ["李三在沪", ""]),
    "integers": ([[3, 0, 1], [1, 1, 0, 3]], [[5, 2, 2], [2, 5, 2, 5]], [[0, 2, 7], [-1]]),
    "far integers": ([[-4, 2**62, 9], [9, -4]], [["a", "b", "a"], ["b", "b"]], [[9, 8, -5, 2**63 - 1]]),
}


def enumerate_paths(start, transitions, emissions, x):
    with np.errstate(divide="ignore"):
        scores = np.log(emissions).T[x]
        scores[0] += np.log(start)
        return Enumeration(scores, np.log(transitions))


def test_the_textbook_example():
    hmm = HMM.from_parameters(*BOXES)
    X = [[0, 1, 0]]
    assert np.exp(hmm.log_likelihood(X)) == pytest.approx([0.130218], abs=1e-12)
    assert hmm.predict(X).tolist() == [[2, 2, 2]]
    assert np.exp(hmm.log_probability(X, [[2, 2, 2]]) + hmm.score(X)) == pytest.approx([0.0147], abs=1e-12)


@given(st.integers(1, 4), st.lists(st.integers(0, 2), min_size=1, max_size=5), st.integers(0, 999))
def test_agrees_with_enumeration(n_states, x, seed):
    rng = np.random.default_rng(seed)

    def rows(*shape):  # with zeros, and ties
        table = rng.integers(0, 4, shape).astype(float)
        table[..., 0] += table.sum(-1) == 0
        return table / table.sum(-1, keepdims=True)

    parameters = rows(n_states), rows(n_states, n_states), rows(n_states, 3)
    hmm, truth = HMM.from_parameters(*parameters), enumerate_paths(*parameters, x)
    assert_allclose(hmm.log_likelihood([x]), [truth.log_z], atol=1e-9)
    if not truth.possible:
        with pytest.raises(ValueError, match="sequence 0 has no possible labelling"):
            hmm.predict([x])
        return
    for model in (hmm, hmm.to_crf()):
        assert_allclose(model.predict_proba([x])[0], truth.marginals, atol=1e-9)
        path = tuple(model.predict_single(x))
        assert truth.scores[truth.paths.index(path)] == pytest.approx(truth.scores.max())
        best = [p for _, p in model.predict_nbest([x], 3)[0]]
        assert_allclose(best, sorted(truth.probabilities[truth.scores > -np.inf])[::-1][:3], atol=1e-9)


def test_a_path_that_underflows_and_then_wins():
    hmm = HMM.from_parameters([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]], max_iterations=1, tol=0)
    X = [[0] * 400 + [1] * 800]
    assert hmm.score(X) == pytest.approx(-1006.0156, abs=1e-4)
    assert hmm.fit(X).history_ == pytest.approx([-1006.0156], abs=1e-4)
    assert_allclose(hmm.emissionprob_[1], [1 / 3, 2 / 3])


@pytest.mark.parametrize("smoothing", [1, 0])
def test_unknown_integers_inside_and_outside_the_range(smoothing):
    hmm = HMM(smoothing=smoothing).fit([[0, 1, 3], [3, 3, 0]], [["a", "b", "b"], ["b", "a", "a"]])
    X = [[0, symbol, 3] for symbol in (2, 7, -1, 2**40)]
    marginals, likelihoods = hmm.predict_proba(X), hmm.log_likelihood(X)
    assert np.isfinite(marginals).all()
    assert all(np.array_equal(m, marginals[0]) for m in marginals)
    assert len(set(likelihoods)) == 1 and np.isfinite(likelihoods[0]) == bool(smoothing)
    assert hmm.symbols_ == [0, 1, 3, None][: 3 + smoothing]


def test_the_public_matrices_are_the_whole_model():
    X, y, _ = TRAINING["integers"]
    hmm = HMM().fit(X, y)
    parameters = hmm.startprob_, hmm.transmat_, hmm.emissionprob_
    assert hmm.score([[3, 99, 0]]) == pytest.approx(enumerate_paths(*parameters, [2, 3, 0]).log_z)
    copy = HMM.from_parameters(*parameters, symbols=hmm.symbols_, labels=hmm.classes_)
    assert copy.predict_nbest([[3, 99, 0]], 4) == hmm.predict_nbest([[3, 99, 0]], 4)
    with pytest.raises(ValueError, match="read-only"):
        hmm.transmat_[0, 0] = 1


def test_forms_of_integer_sequences():
    hmm, x = HMM.from_parameters(*BOXES), [0, 1, 1]
    forms = [tuple(x), np.array(x, np.uint8), np.array(x, np.uint64), np.array(x)[:, None], np.array(x, bool)]
    forms += [list(np.array(x)), list(np.array(x, bool)), np.array(x, object), iter(x)]
    assert_array_equal(hmm.log_likelihood(forms), hmm.score([x]))
    assert hmm.predict(np.array([x, x])).tolist() == hmm.predict([x]).tolist() * 2
    assert hmm.log_likelihood([[], x])[0] == 0 and hmm.log_likelihood([]).shape == (0,)
    assert hmm.predict([[]]).tolist() == [[]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([0, 1, 0], "a level of nesting is missing"),
        (np.zeros((5, 1), int), r"pass \[X\] for one sequence"),
        ([[0], [0, 1.0]], "sequence 1, position 1: 1.0 is not"),
        ([np.array([0.0, 1.0])], "sequence 0, position 0"),
        ([[0, None]], "position 1: None"),
        ([[0, 2**63]], "position 1"),
        ([["0"]], "takes symbols"),
        (["01"], "takes symbols"),
        ([np.zeros((2, 2), int)], "takes symbols"),
    ],
)
def test_bad_sequences(X, message):
    hmm = HMM.from_parameters(*BOXES)
    for method in (hmm.predict, hmm.log_likelihood, lambda X: hmm.predict_nbest(X, 2)):
        with pytest.raises(ValueError, match=message):
            method(X)


@pytest.mark.parametrize(
    ("kind", "X"),
    [("words", ["the dog"]), ("words", [[{"w": "the"}]]), ("characters", [["张三"]]), ("characters", "张三")],
)
def test_another_kind_of_input_is_refused(kind, X):
    with pytest.raises(ValueError, match=f"This model takes {kind}"):
        HMM().fit(*TRAINING[kind][:2]).predict(X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"startprob": [0.5, 0.6]}, "startprob sums to 1.1"),
        ({"startprob": [np.nan, 1]}, r"startprob\[0\] is nan"),
        ({"transmat": [[1, 0], [1.5, -0.5]]}, r"transmat\[1, 1\] is -0.5"),
        ({"transmat": np.eye(3)}, r"must have the shape \(2, 2\)"),
        ({"emissionprob": [[1, 0], [0, 0]]}, "row 1 of emissionprob sums to 0"),
        ({"emissionprob": [[1], [0, 1]]}, "not an array of numbers"),
        ({"emissionprob": [1, 0]}, "2-dimensional"),
        ({"symbols": "abc"}, "3 symbols for 2 columns"),
        ({"symbols": "aa"}, "twice"),
        ({"symbols": [1, "a"]}, "all str or all integers"),
        ({"labels": ["a", "a"]}, "2 different"),
        (
            {"symbols": {"a": 1, "b": 0}},
            "symbols must be a list in the order of the probabilities, not a dict",
        ),
        ({"labels": {"a", "b"}}, "labels must be a list .* not a set"),
    ],
)
def test_bad_parameters(change, message):
    with pytest.raises(ValueError, match=message):
        HMM.from_parameters(
            **{"startprob": [1, 0], "transmat": np.eye(2), "emissionprob": np.eye(2), **change}
        )


def test_symbols_keep_the_order_given():
    for symbols in ([7, 2], [2**50, -3], ["red", "white"], "ba"):
        hmm = HMM.from_parameters(*BOXES, symbols=symbols, labels="xyz")
        x = [symbols[0], symbols[1], symbols[0]]
        assert (hmm.symbols_, hmm.predict_single(x)) == (list(symbols), ["z"] * 3)
        assert np.exp(hmm.score([x])) == pytest.approx(0.130218)


def test_constraints_schemes_and_spans():
    X, y, _ = TRAINING["characters"]
    free, strict = HMM(scheme="none").fit(X, y), HMM(scheme="BIO").fit(X, y)
    assert strict.predict_spans(["张三在京"]) == [[Span(0, 2, "P"), Span(3, 4, "L")]]
    assert strict.predict(["张三"], allowed=[["O", None]])[0][0] == "O"
    assert strict.predict_proba(["三"])[0][0, strict.classes_.index("I-P")] == 0
    assert free.predict_proba(["三"])[0][0, free.classes_.index("I-P")] > 0
    assert strict.score(X) == free.score(X)
    assert_allclose(strict.to_crf().predict_proba(X)[0], strict.predict_proba(X)[0], atol=1e-12)


def test_samples_follow_the_model():
    start, transitions = [0.0, 0.3, 0.7], [[0, 1, 0], [0.2, 0.3, 0.5], [0.6, 0.4, 0]]
    emissions = [[1, 0, 0], [0.1, 0, 0.9], [0.5, 0.5, 0]]
    hmm = HMM.from_parameters(start, transitions, emissions, symbols="abc")
    X, y = hmm.sample([10] * 4000)
    counted = HMM(smoothing=0).fit(X, y)
    states, symbols = np.argsort(counted.classes_), np.argsort(counted.symbols_)
    for found, truth in [
        (counted.startprob_[states], start),
        (counted.transmat_[np.ix_(states, states)], transitions),
        (counted.emissionprob_[np.ix_(states, symbols)], emissions),
    ]:
        assert_allclose(found, truth, atol=0.02)
        assert_array_equal(found == 0, np.equal(truth, 0))


def test_sampling_is_seeded_and_gives_known_symbols():
    hmm = HMM().fit(*TRAINING["words"][:2])
    x, labels = hmm.sample(200)
    assert len(x) == len(labels) == 200 and set(x) <= set(hmm.symbols_[:-1])
    assert hmm.sample([200]) == ([x], [labels]) != hmm.sample([200], random_state=1)
    assert hmm.sample([]) == ([], []) and hmm.sample([0]) == ([[]], [[]])
    for lengths in (-1, 2.5, [[1]], "3"):
        with pytest.raises(ValueError, match="lengths must be"):
            hmm.sample(lengths)


@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize("kind", TRAINING)
def test_files_and_pickles(kind, smoothing, tmp_path):
    X, y, unseen = TRAINING[kind]
    for hmm in (HMM(smoothing=smoothing).fit(X, y), HMM(2, smoothing=smoothing, tol=1e-2).fit(X)):
        hmm.save(tmp_path / "model")
        for copy in (crfcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(hmm))):
            assert type(copy) is HMM and copy.get_params() == hmm.get_params()
            for name in ("symbols_", "classes_", "history_", "converged_", "n_iter_"):
                assert getattr(copy, name) == getattr(hmm, name)
            assert copy.predict_nbest(X + unseen, 2) == hmm.predict_nbest(X + unseen, 2)
            assert_array_equal(copy.log_likelihood(X + unseen), hmm.log_likelihood(X + unseen))


@pytest.mark.parametrize("kind", ["words", "integers"])
def test_a_state_that_does_not_fit_together_is_refused(kind):
    model = HMM().fit(*TRAINING[kind][:2])._model
    values, arrays = model.state()
    for name, array in arrays.items():
        changed = [
            array[..., :-1],
            array.astype(np.float32),
            *([-array, 2 * array] * (array.dtype.kind == "f")),
        ]
        for wrong in changed if array.size else ():
            with pytest.raises(ValueError):
                HMMModel.from_state(model.labels, values, {**arrays, name: wrong})
    with pytest.raises(ValueError, match="does not take"):
        HMMModel.from_state(model.labels, {**values, "input": {"kind": "attributes"}}, arrays)


def test_a_saved_model_tags_without_the_heavy_libraries(tmp_path):
    HMM().fit(*TRAINING["words"][:2]).save(tmp_path / "model")
    program = """if True:
        import sys
        from crfcore.io.model_file import read_model
        print(*read_model(sys.argv[1]).model.predict([["the", "cow", "mooed"]])[0])
        print(*{"sklearn", "scipy", "torch"} & set(sys.modules))
    """
    result = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model"], capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["D", "N", "V"]


@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize("kind", TRAINING)
def test_the_crf_tags_alike(kind, smoothing, tmp_path):
    X, y, _ = TRAINING[kind]
    hmm = HMM(smoothing=smoothing).fit(X, y)
    hmm.to_crf().save(tmp_path / "model")
    crf = crfcore.load(tmp_path / "model")
    assert crf.classes_ == hmm.classes_ and crf.predict(X).tolist() == hmm.predict(X).tolist()
    assert_allclose(np.vstack(crf.predict_proba(X)), np.vstack(hmm.predict_proba(X)), atol=1e-12)


def test_the_crf_has_the_log_probabilities_and_trains_further():
    X, y, _ = TRAINING["words"]
    hmm = HMM().fit(X, y)
    crf = hmm.to_crf(c2=0.001, max_iterations=3)
    assert crf.transition_features_["D", "N"] == np.log(hmm.transmat_[0, 1])
    assert crf.state_features_["U00:dog", "V"] == np.log(hmm.emissionprob_[2, 1])
    assert crf.state_features_["U01:_B-1", "N"] == np.log(hmm.startprob_[1])
    assert crf.fit(X, y).log_probability(X, y).sum() > hmm.log_probability(X, y).sum()
    with pytest.raises(ValueError, match="finite weights"):
        HMM(smoothing=0).fit(X, y).to_crf().fit(X, y)


def test_before_fit():
    hmm = HMM()
    for name in ("startprob_", "transmat_", "emissionprob_", "symbols_", "history_", "converged_", "n_iter_"):
        assert getattr(hmm, name) is None
    for call in (lambda: hmm.predict([[0]]), lambda: hmm.score([[0]]), lambda: hmm.sample(1), hmm.to_crf):
        with pytest.raises(NotFittedError):
            call()
