"""The stand-in for hmmlearn, against hmmlearn itself."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from crfcore.compat.hmmlearn import hmm as ours

theirs = pytest.importorskip("hmmlearn.hmm")

TYPES = ["spherical", "diag", "tied", "full"]
ATTRIBUTES = ["startprob_", "transmat_", "emissionprob_", "lambdas_", "means_", "covars_", "weights_"]
LENGTHS = [150, 1, 2, 247]
CHAIN_PRIORS = {"startprob_prior": np.array([2, 1, 3]), "transmat_prior": 1 + np.eye(3)}
MEAN_PRIORS = {"means_prior": 1.5, "means_weight": 2.0, **CHAIN_PRIORS}
CASES = [
    ("CategoricalHMM", {}),
    ("CategoricalHMM", {"emissionprob_prior": 3, "n_features": 9, **CHAIN_PRIORS}),
    ("PoissonHMM", {}),
    ("PoissonHMM", {"lambdas_prior": 30, "lambdas_weight": 9, "params": "tl"}),
]
for name in TYPES:
    for settings in ({}, {"covars_weight": 6, **MEAN_PRIORS}, {"params": "sm"}):
        CASES.append(("GaussianHMM", {"covariance_type": name, **settings}))
    scale = np.eye(3) if name in ("tied", "full") else 2
    for settings in ({}, {"covars_prior": scale, "covars_weight": 4, "weights_prior": 2, **MEAN_PRIORS}):
        CASES.append(("GMMHMM", {"covariance_type": name, "n_mix": 2, **settings}))


def data(name):
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(0, 3, 80), 5)[:, None]
    if name == "CategoricalHMM":
        return states + rng.integers(0, 4, states.shape)
    return rng.poisson(1 + states * [2, 3]) if name == "PoissonHMM" else rng.normal(states * [2, 1, -3])


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_the_same_seed_gives_the_same_model(name, settings):
    X = data(name)
    mine, peer = (
        getattr(m, name)(3, random_state=1, tol=-np.inf, **settings).fit(X, LENGTHS) for m in (ours, theirs)
    )
    for attribute in ATTRIBUTES:
        assert hasattr(mine, attribute) == hasattr(peer, attribute)
        if attribute == "covars_" and (name, settings.get("covariance_type")) == ("GaussianHMM", "spherical"):
            assert_allclose(
                mine.covars_, peer.covars_[::3], atol=1e-8
            )  # hmmlearn repeats each for each column
        elif hasattr(peer, attribute):
            assert_allclose(getattr(mine, attribute), getattr(peer, attribute), atol=1e-8)
    assert_allclose(mine.monitor_.history, peer.monitor_.history)
    assert (mine.monitor_.iter, mine.monitor_.converged, mine.n_features) == (10, True, peer.n_features)
    for method in ("score", "aic", "bic", "predict_proba"):
        assert_allclose(getattr(mine, method)(X, LENGTHS), getattr(peer, method)(X, LENGTHS), atol=1e-8)
    for algorithm in ("viterbi", "map"):
        (score, path), expected = mine.decode(X, LENGTHS, algorithm), peer.decode(X, LENGTHS, algorithm)
        assert score == pytest.approx(expected[0]) and path.dtype == expected[1].dtype
        assert_array_equal(path, expected[1])
    assert_allclose(mine.get_stationary_distribution(), peer.get_stationary_distribution(), atol=1e-8)
    tokens, states = mine.sample(7, currstate=2)
    assert (tokens.shape, tokens.dtype, states[0]) == ((7, X.shape[1]), X.dtype, 2)
    assert pickle.loads(pickle.dumps(mine)).score(X) == mine.score(X) == clone(mine).fit(X, LENGTHS).score(X)


@pytest.mark.parametrize("name", ours.__all__)
def test_the_constructors_take_the_same_parameters(name):
    mine, peer = (inspect.signature(getattr(module, name)).parameters.values() for module in (ours, theirs))
    assert [(p.name, p.default, p.kind) for p in mine] == [(p.name, p.default, p.kind) for p in peer]


def test_attributes_may_be_changed_in_place():
    X = data("GaussianHMM")
    models = [module.GaussianHMM(3, "full", random_state=0).fit(X) for module in (ours, theirs)]
    for model in models:
        model.score(X)
        model.means_[0] += 1
        model.covars_[1] *= 2
        model.transmat_[2] = [0, 0.5, 0.5]
    assert models[0].score(X) == pytest.approx(models[1].score(X))


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("kind", ["GaussianHMM", "GMMHMM"])
def test_missing_values_and_singular_data_train(kind, name):
    X = data(kind)
    X = np.c_[X, X[:, 0], np.ones(len(X))]
    X[::7, 1] = np.nan
    assert np.isfinite(getattr(ours, kind)(3, covariance_type=name, random_state=0).fit(X).score(X))


@pytest.mark.parametrize(
    ("X", "lengths", "message"),
    [
        ([[0.0], [1]], [3], "doesn't sum to 2"),
        ([[0.0], [1]], [3, -1], "doesn't sum to 2"),
        ([[0.0], [1], [np.inf]], [1, 2], "sequence 1, position 1, column 0"),
        ([[0.0, 1]], None, "X has 2 columns, not 1"),
        ([0.0, 1], None, "2D array"),
    ],
)
def test_bad_input(X, lengths, message):
    model = ours.GaussianHMM(2, random_state=0).fit(data("GaussianHMM")[:, :1])
    for method in (model.fit, model.predict, model.score):
        with pytest.raises(ValueError, match=message):
            method(X, lengths)
