"""Attributes that occur in the same tokens share a coordinate in L-BFGS, which changes no result."""

import random
from collections import Counter

import numpy as np
import pytest

from crfcore import CRF
from crfcore._arrays import offsets_of
from crfcore.features.twins import first_twins
from crfcore.models.crf import quasi_newton


@pytest.mark.parametrize("seed", range(200))
def test_twins_are_exactly_the_equal_columns_of_ones(seed):
    rng = random.Random(seed)
    n = rng.randrange(12)
    bundles = [rng.sample(range(n), rng.randint(0, min(n, 4))) for _ in range(4)]
    rows = [[a for b in rng.sample(bundles, rng.randrange(3)) for a in b] for _ in range(rng.randrange(12))]
    rows = [[(a, rng.choice([1.0] * 20 + [0.5])) for a in rng.sample(row, len(row))] for row in rows]
    labels = [rng.choice([[0], [0], [0], [1], [0, 1]]) for _ in range(n)]

    def column(a):
        entries = [(t, value) for t, row in enumerate(rows) for b, value in row if a == b]
        is_plain = all(value == 1 for _, value in entries) and set(Counter(entries).values()) <= {1}
        return entries if is_plain else a

    firsts = [next(b for b in range(n) if column(b) == column(a)) for a in range(n)]
    found = first_twins(
        offsets_of(map(len, rows)),
        np.array([a for row in rows for a, _ in row], np.int32),
        np.array([value for row in rows for _, value in row]),
        offsets_of(map(len, labels)),
        np.array([label for own in labels for label in own], np.int32),
    )
    assert found.tolist() == [first if labels[first] == labels[a] else a for a, first in enumerate(firsts)]


def corpus(seed):
    rng = random.Random(seed)
    words = [[int(rng.paretovariate(0.5)) for _ in range(8)] for _ in range(60)]
    X = [[{"a": str(w), "b": str(w), "c": str(w % 50), "x": rng.random()} for w in row] for row in words]
    return X, [[f"L{(w + (rng.random() < 0.2)) % 3}" for w in row] for row in words]


@pytest.mark.parametrize("settings", [{}, {"c1": 0.1, "c2": 0.1}, {"c1": 0.05, "c2": 0}])
def test_merging_changes_neither_the_steps_nor_the_log(settings, monkeypatch):
    X, y = corpus(0)
    merged = CRF(max_iterations=8, **settings).fit(X, y)
    monkeypatch.setattr(quasi_newton, "MOST_AFTER_MERGING", 0)
    plain = CRF(max_iterations=8, **settings).fit(X, y)
    assert merged.state_features_ == pytest.approx(plain.state_features_, abs=1e-9)
    assert merged.training_log_.featgen_num_features == plain.training_log_.featgen_num_features
    for ours, theirs in zip(merged.training_log_.iterations, plain.training_log_.iterations, strict=True):
        for name in ("loss", "feature_norm", "error_norm", "active_features", "linesearch_step"):
            assert ours[name] == pytest.approx(theirs[name], rel=1e-9)


def test_a_warm_start_keeps_twins_apart():
    crf = CRF(warm_start=True, all_possible_states=True)
    crf.fit([[{"a": 1}], [{"b": 1}]] * 5, [["A"], ["B"]] * 5)
    crf.set_params(c2=0.01, max_iterations=1).fit([[{"c": 1}], [{"d": 1}]], [["A"], ["B"]])
    assert crf.predict([[{"a": 1}], [{"b": 1}]]).tolist() == [["A"], ["B"]]
