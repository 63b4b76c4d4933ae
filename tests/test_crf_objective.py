"""The CRF's objective, its gradient, and the optimum that training reaches."""

import numpy as np
import pytest
from oracle import finite_differences
from problems import posed
from reference import KINDS, Objective, enumerated_loss, toy, weights_of
from scipy.optimize import minimize

from crfcore import CRF
from crfcore._threads import Pool
from crfcore.models.crf import likelihood, shard
from crfcore.models.crf.model import CRFModel

TIGHT = {"epsilon": 1e-8, "delta": 1e-12}


class Problem:
    """Toy data as the trainer sees it, beside the reference for the same vector of weights."""

    def __init__(self, X, y, sample_weight=None, edge_features=None, **params):
        self.data, self.layout = posed(X, y, sample_weight, edge_features, **params)
        self.w = np.random.default_rng(1).normal(size=self.layout.size)
        self.reference = Objective(self.named(self.w), self.data.labels, X, y, sample_weight)

    def named(self, w):
        model = CRFModel(self.data.labels, self.data.extractor, self.layout, w)
        return model.state_features, model.edge_features, model.transition_features

    def likelihood(self):
        return likelihood.Likelihood(self.data.dataset, self.layout, Pool(1))

    def check(self, loss, tolerance):
        w = self.w.astype(loss.dtype)
        expected, slopes = self.reference(w.astype(float))
        for _ in range(2):  # the second call reuses the first one's scratch
            value, gradient = loss(w)
            assert value == pytest.approx(expected, rel=tolerance)
            assert np.linalg.norm(gradient[: len(w)] - slopes) < 2 * tolerance * np.linalg.norm(slopes)


@pytest.mark.parametrize("every_pair", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_gradient(kind, every_pair):
    X, y, weights, _ = toy_data = toy(kind, n=12)
    problem = Problem(*toy_data, all_possible_states=every_pair, all_possible_transitions=every_pair)
    loss = problem.likelihood()
    expected = enumerated_loss(problem.named(problem.w), problem.data.labels, X, y, weights)
    assert loss(problem.w)[0] == pytest.approx(expected, rel=1e-12)
    slopes = finite_differences(lambda w: loss(w)[0], problem.w)
    assert loss(problem.w)[1][: len(slopes)] == pytest.approx(slopes, abs=1e-7)
    problem.check(loss, 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_many_shards_in_both_precisions(kind, monkeypatch):
    monkeypatch.setattr(likelihood, "SMALLEST_SHARD", 40)
    monkeypatch.setattr(likelihood, "SHARD_SCORES", 200)
    problem = Problem(*toy(kind, n=150))
    loss = problem.likelihood()
    assert len(loss.shards) > len(loss.lanes) > 1
    if kind not in ("edges", "everything"):
        assert loss.dtype == np.float32
        problem.check(loss, 1e-6)
        loss.use_float64()
    problem.check(loss, 1e-12)


@pytest.mark.parametrize("extreme", [0, -5, -40, 17, 60])
@pytest.mark.parametrize("kind", ["plain", "weights", "vectors"])
def test_few_transitions_of_any_size(kind, extreme, monkeypatch):
    """The sparse kernel takes the moderate ones, and leaves the others to the general kernel."""
    monkeypatch.setattr(likelihood, "SMALLEST_SHARD", 200)
    X, y, weights, _ = toy(kind, n=400, longest=3)
    y = [[f"{label}{t}" for t, label in enumerate(labels)] for labels in y]
    problem = Problem(X, y, weights)
    steps = problem.layout.split(problem.w)[2]
    steps[:] = np.abs(steps)
    steps[::5] = extreme
    loss = problem.likelihood()
    assert all(part.expectation.order is not None for part in loss.shards)
    assert loss.kernels.suits_sparse(steps) == (-6 < extreme < 18)
    problem.check(loss, 1e-6)
    loss.use_float64()
    problem.check(loss, 1e-12)


@pytest.mark.parametrize(("n", "length", "sparse"), [(1, 9000, False), (300, 30, True)])
def test_the_sparse_kernel_leaves_a_long_sequence_that_would_have_idle_lanes(n, length, sparse):
    labels = (np.arange(n * length) % 300).reshape(n, length).tolist()
    found, layout = posed([[{"a": 1}] * length] * n, labels)
    assert (shard.Shard(found.dataset, layout, np.float32).expectation.order is not None) == sparse


def test_edge_designs_that_are_too_large_to_keep(monkeypatch):
    monkeypatch.setattr(shard, "KEPT_EDGE_ENTRIES", 0)
    problem = Problem(*toy("everything"))
    problem.check(problem.likelihood(), 1e-12)


@pytest.mark.parametrize("kind", ["plain", "values", "partial", "weights", "vectors"])
def test_float32_holds_on_long_sequences(kind):
    X, y, weights, _ = toy(kind, n=4, longest=4000)
    found, layout = posed(X, y, weights)
    loss = likelihood.Likelihood(found.dataset, layout, Pool(1))
    w = np.random.default_rng(0).normal(size=layout.size).astype(np.float32)
    assert loss.dtype == np.float32
    rough = loss(w)[0]
    loss.use_float64()
    assert rough == pytest.approx(loss(w.astype(float))[0], rel=1e-6)


@pytest.mark.parametrize(("kind", "n"), [*((kind, 40) for kind in KINDS), ("weights", 1100)])
def test_the_optimum_is_scipys(kind, n):
    X, y, weights, edges = toy_data = toy(kind, n)
    problem = Problem(*toy_data)
    options = {"ftol": 1e-14, "gtol": 1e-9}
    best = minimize(problem.reference, 0 * problem.w, (0.3,), "L-BFGS-B", jac=True, options=options)
    for params, tolerance in (({}, 1e-4), (TIGHT, 1e-9)):
        crf = CRF(c2=0.3, edge_features=edges, **params).fit(X, y, sample_weight=weights)
        assert crf.objective_ == pytest.approx(best.fun, rel=tolerance)
    for found, expected in zip(weights_of(crf), problem.named(best.x), strict=True):
        assert {key: found.get(key, 0) for key in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("c1", [0, 0.1])
@pytest.mark.parametrize(("kind", "key"), [("values", "x"), ("vectors", "v"), ("edges", "e")])
def test_large_values_do_not_stop_training_short(kind, key, c1):
    X, y, _, edges = toy(kind, 200)

    def objective(scale, **params):
        def scaled(item):
            return {k: v * scale if k == key and not isinstance(v, str) else v for k, v in item.items()}

        Z = [[scaled(item) for item in xseq] for xseq in X]
        return CRF(c1=c1, edge_features=edges, **params).fit(Z, y).objective_

    # From about 1e3 on, these weights are too small to be penalised, so the optimum no longer moves.
    expected = objective(1e3, delta=1e-9)
    assert [objective(1e3), objective(1e5), objective(1e9)] == pytest.approx([expected] * 3, rel=1e-4)


@pytest.mark.parametrize("n", [200, 1200])
@pytest.mark.parametrize("kind", ["values", "arrays"])
def test_values_too_large_for_float32(kind, n):
    X, y, _, _ = toy(kind, n)

    def objective(scale):
        if kind == "arrays":
            return CRF().fit([xseq * scale for xseq in X], y).objective_
        return CRF().fit([[{**item, "x": item["x"] * scale} for item in xseq] for xseq in X], y).objective_

    assert [objective(1e19), objective(1e30), objective(1e60)] == pytest.approx(
        [objective(1e4)] * 3, rel=1e-4
    )


@pytest.mark.parametrize("weight", [1e-30, 1e17, 1e25, 1e100])
def test_sample_weights_of_any_size(weight):
    X, y, _, _ = toy(n=1200)
    crf = CRF(c2=weight, epsilon=0).fit(X, y, sample_weight=[weight] * len(X))
    assert crf.objective_ / weight == pytest.approx(CRF().fit(X, y).objective_, rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_the_objective_is_true_where_few_sequences_have_most_of_the_weight(seed):
    X, y, _, _ = toy(n=1200)
    X = [[{**item, "own": f"{i}.{t}"} for t, item in enumerate(xseq)] for i, xseq in enumerate(X)]
    weights = np.exp(4 * np.random.default_rng(seed).normal(size=len(X)))
    crf = CRF(c2=100).fit(X, y, sample_weight=weights)
    w = np.array([*crf.state_features_.values(), *crf.transition_features_.values()])
    assert crf.objective_ == pytest.approx(100 * w @ w - weights @ crf.log_probability(X, y), rel=1e-6)


def test_one_step_that_promises_little_does_not_end_training():
    X, y = [[{f"a{i}": 1 for i in range(300)}] * 3] * 700, [["a", "b", "a"], ["b", "b", "a"]] * 350
    assert CRF().fit(X, y).objective_ == pytest.approx(CRF(**TIGHT).fit(X, y).objective_, rel=1e-5)


def test_a_penalty_that_leaves_nothing_to_gain_is_no_failed_search():
    assert CRF(c2=1e20).fit(*toy()[:2]).training_log_.stop_reason == "precision"


@pytest.mark.parametrize("kind", ["values", "everything"])
def test_l1_reaches_a_point_that_no_coordinate_improves(kind):
    X, y, weights, edges = toy_data = toy(kind, 60)
    problem, c1 = Problem(*toy_data), 1.5
    crf = CRF(c1=c1, c2=0.01, edge_features=edges, **TIGHT).fit(X, y, sample_weight=weights)
    parts = zip(weights_of(crf), problem.named(problem.w), strict=True)
    w = np.array([found.get(key, 0) for found, names in parts for key in names])
    value, gradient = problem.reference(w, 0.01)
    assert crf.objective_ == pytest.approx(value + c1 * np.abs(w).sum(), rel=1e-12)
    assert 0 < np.count_nonzero(w) < len(w)
    assert gradient[w != 0] == pytest.approx(-c1 * np.sign(w[w != 0]), abs=1e-3)
    assert np.abs(gradient[w == 0]).max() <= c1 + 1e-3


@pytest.mark.parametrize("n", [60, 1100])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"c2": 0.01},
        {"c1": 0.5, "c2": 0},
        {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True},
        {"min_freq": 4},
        {"all_possible_states": True},
        {"linesearch": "Backtracking"},
        {"linesearch": "StrongBacktracking"},
        {"num_memories": 1},
    ],
    ids=str,
)
def test_the_optimum_is_crfsuites(params, n):
    peer = pytest.importorskip("sklearn_crfsuite")
    X, y, _, _ = toy("values", n)
    X = [[{**item, "x": abs(item["x"]), "rare": f"{i % 40}"} for item in xseq] for i, xseq in enumerate(X)]
    ours, theirs = CRF(**params).fit(X, y), peer.CRF(**params).fit(X, y)
    assert ours.classes_ == theirs.classes_
    assert ours.training_log_.featgen_num_features == theirs.training_log_.featgen_num_features
    assert ours.objective_ / theirs.training_log_.last_iteration["loss"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"max_iterations": 3}, "max_iterations"),
        ({"epsilon": 0.1}, "epsilon"),
        ({"epsilon": 0, "period": 2, "delta": 1e-3}, "delta"),
        ({"epsilon": 0, "period": 0}, "precision"),
    ],
)
def test_stop_reasons(params, reason):
    crf = CRF(**params).fit(*toy()[:2])
    log, losses = crf.training_log_, np.array(crf.training_log_.losses)
    assert log.stop_reason == reason
    assert [entry["num"] for entry in log.iterations] == list(range(1, crf.n_iter_ + 1))
    assert (np.diff(losses) < 0).all()
    assert crf.objective_ == losses[-1]
    if reason == "max_iterations":
        assert crf.n_iter_ == 3
    elif reason == "epsilon":
        met = [entry["error_norm"] <= 0.1 * max(1, entry["feature_norm"]) for entry in log.iterations]
        assert met.index(True) == crf.n_iter_ - 1
    elif reason == "delta":
        assert (losses[:-2] - losses[2:] < 1e-3 * losses[2:]).tolist().index(True) == crf.n_iter_ - 3


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        ([[{"a": 1}] * 3], [["only"] * 3], {}),
        ([[{}]], [["a"]], {}),
        ([[{"a": 1}, {"b": 1}]], [["p", "q"]], {"min_freq": 100}),
        ([[{"a": 1}, {"b": 1}]], [["p", "q"]], {"c1": 100}),
        ([[{"a": 1}, {"b": 1}]], [["p", "q"]], {"c1": 100, "edge_features": ["b"]}),
    ],
)
def test_models_with_no_weights(X, y, params):
    crf = CRF(**params).fit(X, y)
    assert weights_of(crf) == ({}, {}, {})
    assert crf.objective_ == pytest.approx(len(y[0]) * np.log(len(crf.classes_)))
    assert crf.predict_proba(X)[0] == pytest.approx(1 / len(crf.classes_))


def test_separable_data_with_no_penalty_ends():
    crf = CRF(c2=0).fit([[{"a": 1}, {"b": 1}]] * 1200, [["p", "q"]] * 1200)
    assert 0 <= crf.objective_ < 0.01
