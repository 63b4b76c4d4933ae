"""HMMs over real values, counts and several columns of symbols."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Enumeration
from scipy import optimize, special, stats

import crfcore
from crfcore import HMM
from crfcore.models.hmm.model import HMMModel

TYPES = ["spherical", "diag", "tied", "full"]
KINDS = [*TYPES, *(f"{name} mixture" for name in TYPES), "poisson", "columns"]
START = np.array([0.5, 0.3, 0.2])
TRANSITIONS = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]])


def given(kind, n_columns=3, seed=0, spread=3):
    """A random model, and a function that gives a token's log-density in each state by SciPy."""
    rng = np.random.default_rng(seed)
    if kind == "poisson":
        rates = rng.uniform(0.2, 4 * spread, (3, n_columns))
        hmm = HMM.from_parameters(START, TRANSITIONS, lambdas=rates)
        return hmm, lambda x: np.nansum(stats.poisson.logpmf(x, rates), axis=1)
    if kind == "columns":
        tables = [rng.dirichlet(np.full(4 + n, 0.4), 3) for n in range(n_columns)]

        def density(x):
            cells = [np.log(t[:, int(v)]) for t, v in zip(tables, x, strict=True) if not np.isnan(v)]
            return sum(cells, np.zeros(3))

        return HMM.from_parameters(START, TRANSITIONS, tables), density
    name, n_mix = kind.split()[0], 1 + ("mixture" in kind)
    weights = rng.dirichlet(np.full(n_mix, 9), 3)
    means = rng.normal(0, spread, (3, n_mix, n_columns))
    roots = rng.normal(size=(3, n_mix, n_columns, 2 * n_columns))
    matrices = roots @ roots.swapaxes(2, 3) / (2 * n_columns)
    if name == "tied":
        matrices[:] = matrices[:, :1] if n_mix > 1 else matrices[0]
        covars = matrices[:, 0] if n_mix > 1 else matrices[0, 0]
    else:
        covars = {"full": matrices, "diag": matrices.diagonal(0, 2, 3), "spherical": matrices[..., 0, 0]}[
            name
        ]
        if name != "full":
            matrices = covars.reshape(3, n_mix, -1, 1) * np.eye(n_columns)
        covars = covars if n_mix > 1 else covars[:, 0]

    def density(x):
        seen = ~np.isnan(x)
        logs = np.zeros((3, n_mix))
        for place in np.ndindex(logs.shape) if seen.any() else ():
            logs[place] = stats.multivariate_normal.logpdf(
                x[seen], means[place][seen], matrices[place][seen][:, seen]
            )
        return special.logsumexp(logs, axis=1, b=weights)

    mixture = {"means": means, "weights": weights} if n_mix > 1 else {"means": means[:, 0]}
    return HMM.from_parameters(START, TRANSITIONS, covars=covars, covariance_type=name, **mixture), density


def like(hmm, **params):
    """An estimator of the same kind, with the usual defaults."""
    return HMM(emissions=hmm.emissions, covariance_type=hmm.covariance_type, n_mix=hmm.n_mix, **params)


def with_holes(X, share, seed=0):
    rng = np.random.default_rng(seed)
    return [np.where(rng.random(np.shape(x)) < share, np.nan, x) for x in X]


def agreement(hmm, X, y):
    """Accuracy under the best naming of the states."""
    table = np.zeros((len(hmm.classes_),) * 2)
    np.add.at(table, (np.concatenate(hmm.predict(X)), np.concatenate(y)), 1)
    return table[optimize.linear_sum_assignment(-table)].sum() / table.sum()


@pytest.mark.parametrize("n_columns", [1, 2, 4, 9])
@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_enumeration(kind, n_columns):
    hmm, density = given(kind, n_columns, spread=1)
    x = with_holes(hmm.sample([5])[0], 0.25, n_columns)[0]
    x[1] = np.nan
    scores = np.array([density(row) for row in x])
    scores[0] += np.log(START)
    truth = Enumeration(scores, np.log(TRANSITIONS))
    assert_allclose(hmm.log_likelihood([x]), truth.log_z, atol=1e-9, rtol=0)
    assert_allclose(hmm.predict_proba([x])[0], truth.marginals, atol=1e-9)
    assert tuple(hmm.predict_single(x)) == truth.paths[truth.scores.argmax()]
    assert_allclose([p for _, p in hmm.predict_nbest([x], 3)[0]], np.sort(truth.probabilities)[:-4:-1])
    assert hmm.predict_single(x, allowed=[2, None, None, 0, None])[::3] == [2, 0]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("name", TYPES)
def test_counting_gives_the_moments_of_each_label(name, offset):
    X, y = given("full", 5)[0].sample([300, 1, 0, 500])
    X = [x + offset for x in X]
    hmm = HMM(covariance_type=name).fit(X, y, sample_weight=[1, 1, 1, 2])
    tokens, states = np.vstack([*X, X[3]]) - offset, np.concatenate([*y, y[3]])
    groups = [tokens[states == label] for label in hmm.classes_]
    matrices = np.array([np.cov(group.T, bias=True) for group in groups])
    expected = {
        "spherical": matrices.trace(0, 1, 2)[:, None, None] / 5 * np.eye(5),
        "diag": matrices * np.eye(5),
        "tied": [np.average(matrices, 0, list(map(len, groups)))] * 3,
        "full": matrices,
    }
    assert hmm.n_iter_ == 0
    assert_allclose(hmm.means_ - offset, [group.mean(0) for group in groups], atol=1e-12 + 1e-15 * offset)
    assert_allclose(hmm.covars_, expected[name], atol=1e-10)


def test_counting_rates_and_columns():
    X, y = [[[1, 0], [3, np.nan], [9, 4]], [[2, 5]]], [["a", "a", "b"], ["a"]]
    assert HMM(emissions="poisson", smoothing=0).fit(X, y).lambdas_.tolist() == [[2, 2.5], [9, 4]]
    hmm = HMM(smoothing=0).fit([[("x", 7), ("y", None), ("x", 8)], [("x", 7)]], y)
    assert hmm.symbols_ == [["x", "y"], [7, 8]] and hmm.means_ is None
    assert [table.tolist() for table in hmm.emissionprob_] == [[[2 / 3, 1 / 3], [1, 0]], [[1, 0], [0, 1]]]
    assert hmm.predict_single([("new", 7), (None, 8)]) == ["a", "b"]


@pytest.mark.parametrize("holes", [0, 0.2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_known_model_is_recovered(kind, holes):
    truth = given(kind, seed=1)[0]
    X, y = truth.sample([100] * 30)
    X = with_holes(X, holes) if holes else X
    some = [labels if n < 2 else [None] * 100 for n, labels in enumerate(y)]
    fits = [like(truth, tol=1e-4).fit(X, y), like(truth, tol=1e-4).fit(X, some)]
    assert min(hmm.score(X, y) for hmm in fits) > truth.score(X, y) - 0.01
    if "mixture" not in kind:  # which components share a state is a matter of many starts
        fits.append(like(truth, n_states=3, n_init=2, tol=1e-5).fit(X))
        assert agreement(fits[-1], X, y) > truth.score(X, y) - 0.01
        assert fits[-1].score(X) > truth.score(X)
    for hmm in fits:
        assert np.diff(hmm.history_).min(initial=0) > -1e-8


@pytest.mark.parametrize("name", TYPES)
def test_em_with_missing_values_ends_where_the_gradient_is_0(name):
    hmm = given(name)[0].set_params(tol=0, max_iterations=150)
    X = with_holes(hmm.sample([400])[0], 0.3)
    hmm.fit(X)

    def likelihood(means, covars):
        chain = hmm.startprob_, hmm.transmat_
        return HMM.from_parameters(*chain, means=means, covars=covars).score(X)

    step = 1e-5 * np.random.default_rng(0).normal(size=3)
    scale = 1 + (np.outer(step, np.ones(3)) + step if name != "spherical" else step[0])
    assert likelihood(hmm.means_ + step, hmm.covars_) == pytest.approx(hmm.score(X), abs=1e-6)
    assert likelihood(hmm.means_, hmm.covars_ * scale) == pytest.approx(hmm.score(X), abs=1e-6)


def two_regimes(n_tokens=600):
    states = np.arange(n_tokens) // 50 % 2
    return np.random.default_rng(0).normal(size=(n_tokens, 2)) + 5 * states[:, None], states


AWKWARD = {
    "constant columns": lambda x: np.c_[x, np.zeros(len(x)), np.full(len(x), 1e9 + 0.1)],
    "collinear columns": lambda x: np.c_[x, x[:, 0], x @ [0.3, -2]],
    "an offset": lambda x: x + 1e9,
    "small": lambda x: x * 1e-12,
    "mixed scales": lambda x: x * [1e9, 1e-9],
    "an outlier": lambda x: np.where(np.arange(len(x))[:, None] == 77, 1e9, x),
    "rounded": lambda x: np.round(x / 2),
    "a column with no values": lambda x: np.c_[x, np.full(len(x), np.nan)],
}


@pytest.mark.parametrize("n_mix", [1, 2])
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_data_trains(change, name, n_mix):
    x, states = two_regimes()
    X = [AWKWARD[change](x)]
    settings = {"covariance_type": name, "n_mix": n_mix, "tol": 1e-3}
    assert agreement(HMM(2, **settings).fit(X), X, [states]) > 0.98
    assert HMM(**settings).fit(X, [states]).score(X, [states]) > 0.98
    assert np.isfinite(HMM(4, smoothing=0, **settings).fit(X).score(X))


@pytest.mark.parametrize("name", TYPES)
def test_states_with_few_tokens_or_none(name):
    x, states = two_regimes()
    covars = np.tile(np.eye(2), (3, 1, 1))
    means = [[0, 0], [5, 5], [1e6, 0]]
    hmm = HMM.from_parameters(START, TRANSITIONS, means=means, covars=covars, covariance_type=name).fit([x])
    assert hmm.score([x], [states]) > 0.99 and hmm.means_[2].tolist() == means[2]
    for few in (x[:1], x[:3], np.ones((9, 2))):
        assert np.isfinite(HMM(5, covariance_type=name).fit([few]).score([few]))


@pytest.mark.parametrize("seed", range(5))
def test_regimes_that_differ_only_in_variance(seed):
    truth = HMM.from_parameters(
        [0.5, 0.5], [[0.98, 0.02], [0.05, 0.95]], means=[[0], [0]], covars=[1e-4, 9e-4]
    )
    X, y = truth.sample([2000], random_state=seed)
    assert agreement(HMM(2, random_state=seed).fit([X[0][:, 0]]), X, y) > truth.score(X, y) - 0.02


def test_components_that_lie_far_apart_share_their_state():
    mixture = {"means": [[[0], [20]], [[10], [30]]], "covars": np.ones((2, 2)), "weights": [[0.5, 0.5]] * 2}
    X, y = HMM.from_parameters([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], **mixture).sample([1000])
    assert agreement(HMM(2, n_mix=2).fit(X), X, y) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model(kind):
    truth = given(kind)[0]
    X, y = truth.sample([5000] * 4)
    learned = given(kind)[0].set_params(max_iterations=5, tol=0).fit(X, [[*row[:-1], None] for row in y])
    for name in ("means_", "covars_", "weights_", "lambdas_", "transmat_"):
        if getattr(truth, name) is not None:
            assert_allclose(getattr(learned, name), getattr(truth, name), atol=0.1, rtol=0.1)
    assert 0 < learned.score(X) - truth.score(X) < 70


@pytest.mark.parametrize(
    ("kind", "n_free"),
    list(zip(KINDS, [12, 18, 15, 27, 27, 39, 39, 57, 9, 36], strict=True)),
)
def test_information_criteria(kind, n_free):
    hmm = given(kind)[0]
    X = hmm.sample([7, 13])[0]
    assert hmm.aic(X) == pytest.approx(2 * (8 + n_free) - 2 * hmm.score(X))
    assert hmm.bic(iter(X)) == pytest.approx(np.log(20) * (8 + n_free) - 2 * hmm.score(X))


@pytest.mark.parametrize("kind", ["diag", "full", "tied mixture", "poisson", "columns"])
def test_threads_files_and_pickles_change_nothing(kind, tmp_path):
    truth = given(kind)[0]
    X = with_holes(truth.sample([500] * 70)[0], 0.05)
    files = set()
    for n_jobs in (1, 3):
        hmm = like(truth, n_states=3, max_iterations=2, tol=0, n_jobs=n_jobs).fit(X)
        hmm.save(tmp_path / "model")
        files.add((tmp_path / "model").read_bytes())
    assert len(files) == 1
    for copy in (crfcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(hmm))):
        assert_array_equal(copy.log_likelihood(X[:3]), hmm.log_likelihood(X[:3]))
    values, arrays = hmm._model.state()
    for name, array in arrays.items():
        for wrong in (array[..., :-1], array.astype(np.float32), -array) if array.size else ():
            if wrong.dtype.kind == "f" and (name != "means" or wrong.shape != array.shape):
                with pytest.raises(ValueError):
                    HMMModel.from_state(hmm.classes_, values, {**arrays, name: wrong})


def test_a_tagger_needs_no_heavy_library(tmp_path):
    paths = [tmp_path / kind for kind in ("full mixture", "poisson", "columns")]
    for path in paths:
        given(path.name)[0].save(path)
    program = """if True:
        import sys, crfcore
        print(*(len(crfcore.Tagger(path).predict_single([[1, 0, None]])) for path in sys.argv[1:]))
        print(*{"sklearn", "scipy"} & set(sys.modules))
    """
    result = subprocess.run(
        [sys.executable, "-c", program, *paths], capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["1"] * 3


@pytest.mark.parametrize("name", ["diag", "full"])
def test_memory_does_not_grow_with_states_times_columns(name):
    x = np.random.default_rng(0).normal(size=(20_000, 24))
    tracemalloc.start()
    HMM(16, covariance_type=name, max_iterations=1, tol=0).fit([x]).predict([x])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 16 * 6


def test_forms_of_numeric_sequences():
    hmm = HMM.from_parameters([1], [[1]], means=[[0]], covars=[2])
    x = [1.0, np.nan, 3]
    forms = [np.array(x), np.float32(x)[:, None], [[1], [None], [3]], (1, None, 3), np.array([1, 3]), iter(x)]
    forms.append(np.ma.masked_equal([1, 2, 3], 2))
    assert_array_equal(hmm.log_likelihood(forms), hmm.score([x]))
    assert HMM().fit([[1, 2], [3, 4.5]], ["ab", "ab"]).means_.tolist() == [[2], [3.25]]


@pytest.mark.parametrize(
    ("kind", "X", "message"),
    [
        ("diag", [[[1, 2]], [[1, 2], [3, np.inf]]], "sequence 1, position 1, column 1: the value is inf"),
        ("full", [[[1, 2], [-1e200, 0]]], "sequence 0, position 1, column 0"),
        ("diag", [[[1, 2]], [], [[1, 2], [3]]], "sequence 2, position 1: .* not a row of 2 numbers"),
        ("diag", [[[1, 2], [1, "2"]]], "sequence 0, position 1"),
        ("diag", [np.ones((2, 2)), np.ones((2, 3))], "sequence 1, position 0"),
        ("diag", np.ones((9, 2)), r"pass \[X\] for one sequence"),
        ("poisson", [[[1, 2], [1, 2.5]]], "sequence 0, position 1, column 1: .* a count is a whole number"),
        ("poisson", [[[1, 2]], [[3, 4], [-1, 2]]], "sequence 1, position 1, column 0"),
        ("columns", [[[1, 2]], [[1, 2], [1, 2, 3]]], "sequence 1, position 1: .* not a row of 2 symbols"),
        ("columns", [[[1, 2]], [[1, 2], [1, 0.5]]], "sequence 1, position 1"),
    ],
)
def test_bad_input_is_located(kind, X, message):
    hmm = given(kind, 2)[0]
    for method in (hmm.predict, hmm.fit, like(hmm, n_states=2).fit):
        with pytest.raises(ValueError, match=message):
            method(X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "give emissionprob, or"),
        ({"means": [[0]], "covars": [1], "lambdas": [[1]]}, "only one"),
        ({"means": [[0, 0]], "covars": [[1, 0]]}, "every variance positive"),
        ({"means": [[0, 0]], "covars": [[[1, 2], [2, 1]]]}, "positive definite"),
        ({"means": [[0, 0]], "covars": [[[2, 1], [1, 2]]], "covariance_type": "diag"}, "not of the type"),
        ({"means": [[0, 0]], "covars": [[1, 1, 1]]}, r"must have the shape \(1, 2\)"),
        ({"means": [[np.nan]], "covars": [1]}, "means must be numbers"),
        ({"means": [[0]], "covars": [1], "covariance_type": "round"}, "covariance_type must be"),
        ({"lambdas": [[-1]]}, "lambdas must be"),
        ({"lambdas": [[1], [2]]}, "startprob has 1 states"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        HMM.from_parameters([1], [[1]], **parameters)


def test_mixtures_get_several_starts_by_default():
    random = np.random.default_rng(7)
    n_states, n_mix, n_columns = random.integers(2, 5), random.integers(2, 4), random.integers(1, 4)
    means = random.normal(0, 5, (n_states, n_mix, n_columns))
    states = np.zeros(1500, int)
    for t in range(1, 1500):
        states[t] = states[t - 1] if random.random() < 0.93 else random.integers(n_states)
    x = means[states, random.integers(n_mix, size=1500)] + random.normal(size=(1500, n_columns))
    with_labels = HMM(n_mix=n_mix).fit([x], [states.tolist()]).log_likelihood([x])[0]
    assert HMM(n_states, n_mix=n_mix).fit([x]).log_likelihood([x])[0] > with_labels - 10
