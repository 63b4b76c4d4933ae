"""The CRF beside sklearn-crfsuite, on a public corpus."""

import pytest

from crfcore import CRF
from crfcore.io import read_conll
from crfcore.metrics import flat_accuracy_score


def features(text):
    windows = [(-1, 0), (0, 1), (1, 2), (-1, 1), (0, 2)]
    return [
        {"bias": 1, **{f"{a}{b}": "".join(text[max(t + a, 0) : t + b]) for a, b in windows}}
        for t in range(len(text))
    ]


@pytest.fixture(scope="module")
def resume(corpora):
    (X, y), (X_test, _) = (
        read_conll(corpora / "resume" / f"{part}.char.bmes.gz") for part in ("train", "test")
    )
    return [features(text) for text in X[:400]], y[:400], [features(text) for text in X_test]


def test_the_default_setting(resume):
    peer, (X, y, X_test) = pytest.importorskip("sklearn_crfsuite"), resume
    ours, theirs = CRF().fit(X, y), peer.CRF().fit(X, y)
    assert ours.objective_ / theirs.training_log_.last_iteration["loss"] == pytest.approx(1, abs=1e-4)
    assert flat_accuracy_score(theirs.predict(X_test), ours.predict(X_test)) >= 0.999
    penalty = sum(w**2 for w in [*ours.state_features_.values(), *ours.transition_features_.values()])
    assert ours.objective_ == pytest.approx(penalty - ours.log_probability(X, y).sum(), rel=1e-6)


def test_the_tutorials_setting(resume):
    peer, (X, y, _) = pytest.importorskip("sklearn_crfsuite"), resume
    params = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}
    ours, theirs = CRF(**params).fit(X, y), peer.CRF(**params).fit(X, y)
    assert ours.objective_ <= theirs.training_log_.last_iteration["loss"] * 1.0001


@pytest.mark.parametrize("c1", [0, 0.1])
def test_threads_change_no_byte(resume, c1, tmp_path):
    for n_jobs in (1, 3):
        CRF(c1=c1, max_iterations=30, n_jobs=n_jobs).fit(*resume[:2]).save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
