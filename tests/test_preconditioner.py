"""The sample of the Hessian, its factor, and L-BFGS with them."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import posed
from reference import toy

from crfcore import CRF
from crfcore._threads import Pool
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import kernels_for
from crfcore.models.crf import curvature, likelihood, quasi_newton, settings
from crfcore.models.crf.differences import differences
from crfcore.models.crf.model import CRFModel
from crfcore.optimize import history, lbfgs
from crfcore.optimize.objective import Objective
from crfcore.optimize.preconditioner import Hessian
from crfcore.optimize.stopping import Controls


def random_rows(rng, n_rows, n_columns):
    offsets = np.cumsum([0, *rng.integers(0, 8, n_rows)], dtype=np.int64)
    return SparseRows(
        offsets, rng.integers(n_columns, size=offsets[-1], dtype=np.int32), rng.normal(size=offsets[-1])
    )


def dense(rows, n_columns):
    matrix = np.zeros((len(rows.offsets) - 1, n_columns))
    np.add.at(matrix, (np.repeat(np.arange(len(matrix)), np.diff(rows.offsets)), rows.ids), rows.values)
    return matrix


def loss_of(X, y, weights=None):
    found, layout = posed(X, y, weights)
    return found, likelihood.Likelihood(found.dataset, layout, Pool(1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 16, 37, 130])
def test_cholesky(size, dtype):
    rng = np.random.default_rng(size)
    rows, b = random_rows(rng, 3 * size, size), rng.normal(size=(2, size))
    root = dense(rows, size)
    expected = np.linalg.solve(np.eye(size) + root.T @ root, b.T).T
    found = kernels_for(dtype).Cholesky(*rows, size).solve(b)
    assert_allclose(found, expected, atol=1e-5 if dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("kind", ["plain", "values"])
def test_differences_add_up_to_that_of_the_paths_scores(kind):
    X, y, _, _ = toy(kind, 60, longest=15)
    rare = 1 if kind == "plain" else 0.7
    X = [[{**item, f"rare{i % 40}.{t}": rare} for t, item in enumerate(xseq)] for i, xseq in enumerate(X)]
    found, loss = loss_of(X, y)
    (shard,), layout, rng = loss.shards, loss.layout, np.random.default_rng(0)
    assert shard.design.n_common and shard.design.windows[0, 2] < len(shard.design.cells)
    other = np.where(rng.random(len(shard.labels)) < 0.3, shard.labels, rng.permutation(shard.labels))
    step_weights = np.full((layout.n_labels,) * 2, -1, np.int32)
    step_weights.flat[layout.transitions] = np.arange(layout.size)[-len(layout.transitions) :]
    w, factors = rng.normal(size=layout.size), rng.random(len(shard.offsets) - 1)
    rows = differences(shard.design, step_weights, shard.offsets, other, shard.labels, factors)
    model = CRFModel(found.labels, found.extractor, layout, w)
    batch = model.batch(model.scores(sorted(X, key=len, reverse=True), 0))  # as the shard has them
    expected = factors @ (batch.path_scores(other) - batch.path_scores(shard.labels))
    assert (dense(SparseRows(*rows), layout.size) @ w).sum() == pytest.approx(expected)


@pytest.mark.parametrize("most_tokens", [10**6, 3000])
def test_the_sample_is_near_the_hessian(most_tokens, monkeypatch):
    """With one token in a sequence, and labels drawn from the model, it has no bias."""
    monkeypatch.setattr(curvature, "MOST_TOKENS", most_tokens)
    monkeypatch.setattr(likelihood, "SHARD_SCORES", 4000)
    rng = np.random.default_rng(0)
    X = [[{"bias": 1, "word": f"{rng.integers(3)}", "x": rng.random()}] for _ in range(8000)]
    _, loss = loss_of(X, rng.integers(3, size=(8000, 1)).tolist(), rng.choice([1, 3], 8000))
    loss.use_float64()
    size = loss.layout.size
    hessian = [(loss(step)[1][:size].copy() - loss(-step)[1][:size]) / 2e-4 for step in 1e-4 * np.eye(size)]
    root = dense(loss.hessian_root(np.zeros(size)), size)
    assert np.linalg.norm(root.T @ root - hessian) < 0.1 * np.linalg.norm(hessian)


def test_the_steps_are_those_of_textbook_bfgs():
    rng, size = np.random.default_rng(0), 30
    rows, target, scale = random_rows(rng, 90, size), rng.normal(size=size), rng.choice([0.5, 1], size)
    hessian = dense(rows, size).T @ dense(rows, size)
    made = Hessian.of(rows, scale, 0.1, 12).preconditioner()
    block, inverse = np.ix_(made.places, made.places), np.eye(size)
    inverse[block] = np.linalg.inv((np.eye(size) + hessian * np.outer(scale, scale) / made.tau)[block])
    inverse *= np.outer(scale, scale)
    assert len(made.places) == 12

    class Quadratic:
        dtype, noise, n_terms, total_weight, has_root = np.float64, 0, 1, 1, True

        def __call__(self, w):
            gradient = hessian @ (w[:size] - target)
            return gradient @ (w[:size] - target) / 2, np.append(gradient, [0, 0])

    chosen = Controls.among(settings.DEFAULTS["lbfgs"] | {"c2": 0.1, "max_iterations": 7})
    objective = Objective(Quadratic(), scale, np.ones(size), 0, 0.1)
    objective.preconditioner = lambda x, effort: made
    optimiser = lbfgs.LBFGS(objective, np.zeros(size), chosen, Pool(1), n_plain=0)
    steps, points = zip(
        (0, np.zeros(size)), *((e["linesearch_step"], optimiser.w.copy()) for e in optimiser), strict=True
    )
    gradients = [hessian @ (w - target) + 0.2 * w for w in points]
    pairs = [(b - a, h - g) for (a, g), (b, h) in pairwise(zip(points, gradients, strict=True))]
    assert len(pairs) == 7
    for k, (step, _) in enumerate(pairs):
        s, y = pairs[k - 1]
        matrix = inverse * (history.BOLDNESS * (s @ y) / (y @ inverse @ y) if k else 1 / made.tau)
        for s, y in pairs[:k]:
            left = np.eye(size) - np.outer(s, y) / (s @ y)
            matrix = left @ matrix @ left.T + np.outer(s, s) / (s @ y)
        assert_allclose(step, -steps[k + 1] * matrix @ gradients[k], atol=1e-5)


@pytest.mark.parametrize("c1", [0, 0.05])
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_it_saves_iterations_where_features_overlap(c1, hidden, monkeypatch):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.5, (1000, 10)) % 60
    labels = np.where(rng.random(words.shape) < 0.9, words % 4, rng.integers(4, size=words.shape))
    X = [[{f"mod{m}": f"{word % m}" for m in (1, 2, 3, 4, 6, 12, 60)} for word in row] for row in words]
    y = np.where(rng.random(words.shape) < hidden, None, labels).tolist()
    crf = CRF(c1=c1, c2=0.1).fit(X, y)
    monkeypatch.setattr(quasi_newton, "PLAIN_ITERATIONS", 10**6)
    plain = CRF(c1=c1, c2=0.1).fit(X, y)
    assert crf.n_iter_ < 0.7 * plain.n_iter_
    assert crf.objective_ < plain.objective_ * (1 + 1e-5)  # each stops by delta
    weights = np.array([*crf.state_features_.values(), *crf.transition_features_.values()])
    exact = -crf.log_probability(X, y).sum() + c1 * np.abs(weights).sum() + 0.1 * weights @ weights
    assert crf.objective_ == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("values", [[], [0.0], [np.inf], [1e200]])
def test_a_sample_that_says_nothing_gives_none(values):
    rows = SparseRows(np.array([0, len(values)], np.int64), np.zeros(len(values), np.int32), np.array(values))
    assert Hessian.of(rows, np.ones(3), 1, 10) is None
