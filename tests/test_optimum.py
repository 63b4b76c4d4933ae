"""L-BFGS on problems that are hard for its stop rules, its preconditioner, float32, or plain scaling."""

import importlib
from pathlib import Path

import hard_fits
import numpy as np
import pytest
from reference import toy
from scipy import sparse
from scipy.optimize import minimize

from crfcore import CRF, Template, lattice
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import Batch, kernels_for, pad, prepare
from crfcore.optimize.preconditioner import Hessian, Preconditioner

DNA = Template(
    "Ubias\nU00:%x[-2,0]\nU01:%x[-1,0]\nU02:%x[0,0]\nU03:%x[1,0]\nU04:%x[2,0]\nU05:%x[-2,0]/%x[-1,0]\n"
    "U06:%x[-1,0]/%x[0,0]\nU07:%x[0,0]/%x[1,0]\nU08:%x[1,0]/%x[2,0]\nU09:%x[-1,0]/%x[1,0]\nU10:%shape[0,0]\n"
    "U11:%shape[-1,0]/%shape[0,0]/%shape[1,0]\nU06:%x[-1,0]/%x[0,0]\nU07:%x[0,0]/%x[1,0]\nB\n"
)


@pytest.fixture
def differential(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("optimum")


# Every kind of values and of container, partial labels, weights, warm starts, and no penalty.
@pytest.mark.parametrize(
    "seed", [2, 3, 6, 11, 18, 19, 20, 22, 27, 29, 30, 36, 44, 71, 94, 162, 164, 269, 297]
)
def test_random_problems_end_at_scipys_optimum(differential, seed):
    result = differential.compare(differential.draw(seed), {}, effort=0.5, peer=False)
    assert not differential.faults(result), result


def test_few_features_and_long_runs():
    X, y, _ = hard_fits.dna()
    assert CRF(template=DNA).fit(X, y).objective_ == pytest.approx(8378.9, rel=2e-5)


def test_a_warm_start_on_few_features_goes_on_to_the_new_optimum():
    X, y, _ = hard_fits.dna(30_000)
    warm = CRF(template=DNA, c2=30, warm_start=True).fit(X, y).set_params(c2=1).fit(X, y)
    assert warm.objective_ == pytest.approx(CRF(template=DNA).fit(X, y).objective_, rel=1e-4)


def logistic_optimum(columns, classes, basis, c1=0):
    """With two labels and one token, the weights are best at +-d / 2, for the d of a logistic regression."""
    margins = (columns @ basis) * (2 * classes - 1)[:, None]

    def objective(z):
        d = basis @ z
        return np.logaddexp(0, -margins @ z).sum() + d @ d / 2 + c1 * np.abs(d).sum()

    options = {"xatol": 1e-9, "fatol": 1e-11, "maxiter": 5000}
    return minimize(objective, np.ones(len(basis)), method="Nelder-Mead", options=options).fun


def in_container(X, container):
    if container == "dicts":
        return X
    rows = [np.array([list(x[0].values())]) for x in X]
    if container == "vectors":
        return [[{"bias": 1, "v": row[0, 1:]}] for row in rows]
    return rows if container == "dense" else list(map(sparse.csr_array, rows))


@pytest.mark.parametrize("c1", [0, 0.5])
@pytest.mark.parametrize("container", ["dicts", "vectors", "dense", "sparse"])
@pytest.mark.parametrize("case", ["one_outlier", "timestamps"])
def test_an_outlier_and_timestamps(case, container, c1):
    X, y, parameters = getattr(hard_fits, case)()
    columns, classes = np.array([list(x[0].values()) for x in X]), np.array(y)[:, 0] == "b"
    basis = np.eye(2) if case == "one_outlier" else np.array([[1, 0, 0], [0, -1e-8, -1], [0, 0, 1]])
    X = in_container(X, container)
    crf = CRF(c1=c1, **parameters).fit(X, y)
    assert crf.objective_ == pytest.approx(logistic_optimum(columns, classes, basis, c1), rel=1e-4)
    assert crf.score(X, y) >= 0.97


@pytest.mark.parametrize("size", [1e5, 1e8, 1e12])
def test_an_outlier_with_the_wrong_label_ties_two_weights_and_leaves_the_third_free(size):
    random = np.random.default_rng(0)
    classes = np.append(random.integers(3, size=300), 1)
    values = np.append(2 * classes[:-1] - 2 + random.normal(size=300), size)
    X, y = [[{"bias": 1, "v": value}] for value in values], classes[:, None].tolist()

    def tied(w):  # v has one weight for the labels 1 and 2, and a lower one for 0
        slopes = w[[3, 4, 4]]
        scores = w[:3] + values[:-1, None] * slopes
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(300), classes[:-1]]
        return losses.sum() + w[:3] @ w[:3] + slopes @ slopes

    assert CRF().fit(X, y).objective_ == pytest.approx(minimize(tied, np.zeros(5)).fun, rel=1e-4)


def three_classes(n=1500):
    random = np.random.default_rng(1)
    classes = random.integers(3, size=n)
    return random.normal(size=(n, 3)) + 1.5 * np.eye(3)[classes], classes


def objective_of(columns, classes, **parameters):
    items = [{"bias": 1, "a": a, "b": b, "c": c} for a, b, c in columns.tolist()]
    X = [items[start : start + 10] for start in range(0, len(items), 10)]
    return CRF(**parameters).fit(X, classes.reshape(-1, 10).tolist()).objective_


@pytest.mark.parametrize("one_label", [False, True])
def test_a_sentinel_of_any_size(one_label):
    columns, classes = three_classes()
    is_missing = (np.arange(len(classes)) % 7 == 0) & ((classes == 0) | (not one_label))
    objectives = []
    for sentinel in (1e6, 1e9, 3e38):
        columns[is_missing, 0] = sentinel
        objectives.append(objective_of(columns, classes))
    assert objectives == pytest.approx([objectives[0]] * 3, rel=1e-4)


@pytest.mark.parametrize("edge_features", [None, ["b", "c"]])
def test_with_no_penalty_the_optimum_is_that_of_any_mixture_of_the_columns(edge_features):
    columns, classes = three_classes()
    mixed = columns @ [[1e-6, 0, 0], [0, 1e7, 1e7], [0, 0, 1]] + [0, 1.7e9, 1.7e9]
    parameters = {"c2": 0, "edge_features": edge_features}
    expected = objective_of(columns, classes, **parameters)
    assert objective_of(mixed, classes, **parameters) == pytest.approx(expected, rel=1e-4)


def test_c1_leaves_whitened_weights_at_exactly_zero():
    random = np.random.default_rng(0)
    classes = random.integers(2, size=400)
    columns = 1e4 + random.normal(size=(400, 8))
    columns[:, 0] += 3 * classes
    columns[:, 1] -= 3 * classes
    crf = CRF(c1=30, c2=0).fit(columns[:, None], classes[:, None].tolist())
    assert {name for name, _ in crf.state_features_} == {"0", "1"}
    weights = np.array(list(crf.state_features_.values()))
    loss = -crf.log_probability(columns[:, None], classes[:, None].tolist()).sum()
    assert crf.objective_ == pytest.approx(loss + 30 * np.abs(weights).sum(), rel=1e-7)


def test_tiny_values_with_no_penalty_are_as_good_as_ordinary_ones():
    X, y, _, _ = toy("values", 200)
    tiny = [[{**item, "x": item["x"] * 1e-9} for item in xseq] for xseq in X]
    assert CRF(c2=0).fit(tiny, y).objective_ == pytest.approx(CRF(c2=0).fit(X, y).objective_, rel=1e-4)


def test_whitening_gives_the_same_weights_on_any_number_of_threads():
    X, y, _, _ = toy("vectors", 4000)
    X = [[{**item, "t": 1e9 + t} for t, item in enumerate(xseq)] for xseq in X]
    one, two = (CRF(n_jobs=n, max_iterations=20).fit(X, y).state_features_ for n in (1, 2))
    assert one == two


def test_a_preconditioner_that_misleads_costs_only_time(monkeypatch):
    X, y, _, _ = toy(n=1200)
    expected = CRF().fit(X, y).objective_
    correction = Preconditioner.correction

    def freezes_half(self, x):
        return np.where(np.arange(x.shape[1]) % 2, correction(self, 0 * x), -(1 - 1e-9) * x)

    monkeypatch.setattr(Preconditioner, "correction", freezes_half)
    assert CRF(warm_start=True, c2=300).fit(X, y).set_params(c2=1).fit(X, y).objective_ == pytest.approx(
        expected, rel=1e-4
    )


def test_a_factor_that_float32_spoils_is_made_in_float64():
    random, size = np.random.default_rng(0), 300
    values = np.outer(1e4 * random.normal(size=20), 1 + random.random(size)).ravel()
    rows = SparseRows(np.arange(21) * size, np.tile(np.arange(size, dtype=np.int32), 20), values)
    assert not kernels_for(np.float32).Cholesky(*rows, size).sound
    made = Hessian(rows, np.arange(size), 1, np.ones(size)).preconditioner()
    x = random.normal(size=(1, size))
    axis = values[:size] / np.linalg.norm(values[:size])
    assert made.correction(x)[0] == pytest.approx(-(x[0] @ axis) * axis, abs=1e-4)


def test_a_loose_delta_stops_early_at_about_its_accuracy():
    X, y, _ = hard_fits.dna(20_000)
    loose, tight = (CRF(c2=0.1, delta=delta).fit(X, y) for delta in (1e-3, 1e-7))
    assert loose.n_iter_ < 0.7 * tight.n_iter_
    assert loose.objective_ == pytest.approx(tight.objective_, rel=5e-3)


@pytest.mark.parametrize("in_place", [False, True])
def test_what_float32_cannot_hold_is_redone_in_float64(in_place):
    random, lengths = np.random.default_rng(0), np.array([5, 0, 30, 1, 12])
    emissions = (30 * random.normal(size=(48, 5))).astype(np.float32)
    steps = (30 * random.normal(size=(5, 5))).astype(np.float32)
    batch = Batch(pad(emissions, np.float32), np.cumsum([0, *lengths]), prepare(steps, np.float32))
    kernel = kernels_for(np.float32).forward_backward
    assert 0 < np.isnan(kernel(batch.emissions, batch.offsets, batch.transitions, None)).sum() < 4
    marginals, counts = batch.emissions if in_place else batch.emissions.copy(), batch.no_counts()
    log_z = batch.forward_backward(np.full(5, 2.0), marginals, counts)
    expected = lattice.forward_backward(emissions, steps, lengths=lengths)
    assert log_z == pytest.approx(expected.log_z, rel=1e-6)
    assert marginals[:, :5] == pytest.approx(2 * expected.marginals, abs=1e-5)
    assert counts[0, :, :5] == pytest.approx(2 * expected.transition_marginals, abs=1e-4)
