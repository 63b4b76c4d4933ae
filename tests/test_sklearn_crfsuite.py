"""CRF as a stand-in for sklearn-crfsuite's: its behaviour, and none of its faults."""

import gc
import inspect
import math
import os
import pickle
import tempfile
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.validation import check_is_fitted
from weather import X_TEST, Y_TEST, X, Y

from crfcore import CRF, load, metrics, scorers
from crfcore.compat.pycrfsuite import ItemSequence, Trainer
from crfcore.trainer import LinePerIterationTrainer

FITTED = (
    "tagger_ size_ classes_ attributes_ num_attributes_ state_features_ transition_features_ training_log_"
)
OTHER = [[{"a": 1}, {"b": 1}]], [["p", "q"]]


@pytest.fixture
def peer():
    return pytest.importorskip("sklearn_crfsuite")


@pytest.fixture(scope="module")
def fitted():
    return CRF().fit(X, Y)


def test_parameters_are_the_peers_in_order(peer):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(cls).parameters.values() if p.kind != p.KEYWORD_ONLY]
        for cls in (CRF, peer.CRF)
    )
    assert ours == theirs


def test_a_pickle_of_the_peer_carries_over(peer):
    old = pickle.loads(pickle.dumps(peer.CRF(c1=0.1).fit(X, Y)))
    new = load(old.modelfile.name).set_params(**old.get_params())
    for name in ("classes_", "attributes_", "num_attributes_", "size_", "c1"):
        assert getattr(new, name) == getattr(old, name)
    for batch in (X_TEST, X_TEST[:1], [X_TEST[0]] * 2, []):
        assert new.predict(batch).tolist() == old.predict(batch).tolist()
        assert new.predict(batch).shape == new.predict_marginals(batch).shape == (len(batch),)


def test_before_fit():
    crf = CRF()
    assert [getattr(crf, name) for name in FITTED.split()] == [None] * 8
    assert crf.modelfile.name is None
    for call in (check_is_fitted, lambda crf: crf.predict(X), lambda crf: crf.save_crfsuite("unused")):
        with pytest.raises(NotFittedError):
            call(crf)


def test_tagger_and_size(fitted, tmp_path):
    fitted.tagger_.set(X_TEST[0])
    assert fitted.tagger_.marginal("sun", 0) == fitted.predict_marginals_single(X_TEST[0])[0]["sun"]
    assert fitted.tagger_.info().state_features == fitted.state_features_
    fitted.save_crfsuite(tmp_path / "m")
    assert fitted.size_ == (tmp_path / "m").stat().st_size == int(fitted.tagger_.info().header["size"])
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.fit(*OTHER).tagger_.labels() == ["p", "q"]

    words = CRF().fit([["John", "lives"]], [["PER", "O"]])
    words.save(tmp_path / "m")
    assert (words.size_, words.tagger_.tag(["John"])) == ((tmp_path / "m").stat().st_size, ["PER"])


@pytest.mark.parametrize("keep", [False, True])
def test_modelfile_is_written_on_demand(tmp_path, monkeypatch, keep):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    crf = CRF(keep_tempfiles=keep).fit(*OTHER)
    assert not list(tmp_path.iterdir())
    name = crf.modelfile.name
    assert (crf.modelfile.name, load(name).state_features_) == (name, crf.state_features_)
    del crf
    gc.collect()
    assert os.path.exists(name) == keep


def test_needs_no_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    crf = pickle.loads(pickle.dumps(CRF(verbose=True, trainer_cls=Trainer).fit(*OTHER)))
    assert (crf.score(*OTHER), crf.tagger_.labels()) == (1, ["p", "q"])


def test_model_filename(tmp_path, fitted):
    path = tmp_path / "m.crfsuite"
    crf = CRF(model_filename=path)
    assert (crf.classes_, crf.modelfile.name) == (None, str(path))
    with pytest.raises(FileNotFoundError):
        crf.predict(X)
    crf.fit(X, Y)
    assert path.read_bytes() == Path(fitted.modelfile.name).read_bytes()
    pickles = [pickle.dumps(crf), pickle.dumps(CRF(model_filename=path))]
    assert clone(crf).fit(*OTHER).classes_ == CRF(model_filename=str(path)).classes_ == ["p", "q"]
    path.unlink()
    for kept in (crf, *map(pickle.loads, pickles)):
        assert kept.state_features_ == fitted.state_features_


def test_model_filename_is_read_when_used(tmp_path, fitted):
    crf = CRF(model_filename=tmp_path / "unused").set_params(model_filename=tmp_path / "a").fit(*OTHER)
    fitted.save_crfsuite(tmp_path / "b")
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
    reader = CRF(model_filename=tmp_path / "a")
    assert reader.classes_ == crf.classes_
    assert reader.set_params(model_filename=tmp_path / "b").classes_ == fitted.classes_
    assert reader.set_params(warm_start=True).fit(*OTHER).classes_ == ["p", "q"]


def test_model_filename_that_holds_something_else(tmp_path, fitted):
    (tmp_path / "m").touch()
    crf = pickle.loads(pickle.dumps(CRF(model_filename=tmp_path / "m")))
    with pytest.raises(NotFittedError):
        check_is_fitted(crf)
    assert crf.fit(*OTHER).score(*OTHER) == 1
    fitted.save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"crfcore\.load"):
        CRF(model_filename=tmp_path / "m").predict(X)
    with pytest.raises(OSError, match="missing"):
        CRF(model_filename=tmp_path / "missing" / "m").fit(X, Y, callback=lambda _: pytest.fail("it trained"))


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_verbose_takes_generators_and_changes_nothing(algorithm, capsys):
    quiet = CRF(algorithm, max_iterations=3).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    crf = CRF(algorithm, max_iterations=3, verbose=True).fit(*map(iter, (X, Y, X_TEST, Y_TEST)))
    lines = capsys.readouterr().out.splitlines()
    iterations = [line for line in lines if line.startswith("Iter ")]
    assert len(iterations) == crf.n_iter_ == 3
    assert f"loss={crf.training_log_.last_iteration['loss']:.2f}" in iterations[-1]
    assert "Acc(item/seq)=" in iterations[-1]
    assert any(line.split() == ["Label", "Precision", "Recall", "F1", "Support"] for line in lines)
    assert crf.state_features_ == quiet.state_features_


def test_trainer_cls_watches_any_model():
    seen = []

    class Watcher(LinePerIterationTrainer):
        def __init__(self, *, algorithm, params, verbose):
            seen.append(params)
            super().__init__(algorithm, {**params, "max_iterations": 2}, verbose)

        def on_iteration(self, log, info):
            seen.append(info["num"])

    crf = CRF(min_freq=1, trainer_cls=Watcher, verbose=True, scheme="BIO")
    crf.fit([["John", "lives"]], [["B-PER", "O"]], callback=lambda _: seen.append("callback"))
    assert seen == [{"feature.minfreq": 1}, 1, "callback", 2, "callback"]


class Shouting(Trainer):
    def append(self, xseq, yseq, group=0):
        super().append(xseq, [label.upper() for label in yseq], group)


def test_trainer_cls_with_its_own_append(tmp_path):
    crf = CRF(trainer_cls=Shouting, model_filename=tmp_path / "m").fit(*OTHER, *OTHER)
    assert crf.classes_ == load(tmp_path / "m").classes_ == ["P", "Q"]
    assert crf.training_log_.last_iteration["item_accuracy"] == 1
    with pytest.raises(ValueError, match="cannot be given sample_weight"):
        crf.fit(*OTHER, sample_weight=[2])
    with pytest.raises(ValueError, match="not tokens"):
        crf.fit([["John"]], [["x"]])


def test_trainer_cls_from_the_peer(peer):
    crf = CRF(trainer_cls=peer.trainer.LinePerIterationTrainer, max_iterations=3).fit(X, Y, X_TEST, Y_TEST)
    assert crf.n_iter_ == 3
    assert pickle.loads(pickle.dumps(crf)).score(X, Y) == peer.CRF(max_iterations=3).fit(X, Y).score(X, Y)


def test_item_sequences_are_sequences(fitted):
    crf = CRF().fit(map(ItemSequence, X), Y)
    assert crf.predict(map(ItemSequence, X_TEST)).tolist() == fitted.predict(X_TEST).tolist()


def test_sequence_accuracy_compares_whole_sequences():
    X, y = [[{"a": 1}, {"b": 1}]] * 4, [["p", "q"], ["p", "q"], ["p", "q"], ["p", "p"]]
    assert metrics.sequence_accuracy_score(y[2:], np.array(y[:2], object)) == 0.5
    assert cross_val_score(CRF(), X, y, cv=[([0, 1], [2, 3])], scoring=scorers.sequence_accuracy) == [0.5]


def test_flat_metrics_refuse_misaligned_sequences():
    with pytest.raises(ValueError, match="sequence 0"):
        metrics.flat_f1_score([["a"], ["b", "c"]], [["a", "b"], ["c"]], average="micro")


@pytest.mark.parametrize(
    ("X", "y", "error", "message"),
    [
        (X, Y[:-1], ValueError, "y has 29 sequences"),
        (X[:-1], Y, ValueError, "X has 29 sequences"),
        ([], [], ValueError, "nothing to train on"),
        ([[]], [[]], ValueError, "nothing to train on"),
        ([[{}], [{}, {"v": math.nan}]], ["a", "ab"], ValueError, "sequence 1, position 1: feature 'v'"),
        ([[{"v": -math.inf}]], ["a"], ValueError, "sequence 0, position 0: feature 'v'"),
        ([[{"v": "a\0b"}]], ["a"], ValueError, "NUL"),
        ([[{"v": 1}]], [["a\0b"]], ValueError, "NUL"),
        ([[{}, {"v": object()}]], ["ab"], TypeError, "sequence 0, position 1: feature 'v'"),
    ],
)
def test_a_failed_refit_keeps_the_model_and_its_file(tmp_path, X, y, error, message):
    crf = CRF(model_filename=tmp_path / "m").fit(*OTHER)
    with pytest.raises(error, match=message):
        crf.fit(X, y)
    assert crf.score(*OTHER) == load(tmp_path / "m").score(*OTHER) == 1


@pytest.mark.parametrize(
    "params",
    [{"c1": "abc"}, {"c1": -1}, {"c2": -1}, {"num_memories": 0}, {"max_linesearch": 0}, {"linesearch": "x"}],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        CRF(**params).fit(*OTHER)


def test_parameters_keep_their_values():
    crf = CRF(all_possible_transitions=np.True_, max_iterations=1e20).fit(X[:3], Y[:3])
    assert len(crf.transition_features_) == len(crf.classes_) ** 2
    assert crf.n_iter_ > 1


def test_a_failed_line_search_is_reported():
    with pytest.warns(RuntimeWarning, match="line search") as caught:
        crf = CRF(c2=1e4, max_linesearch=1).fit(*OTHER)  # the first step overshoots
    assert (crf.training_log_.stop_reason, caught[0].filename) == ("line_search", __file__)


def test_large_values_give_finite_marginals(fitted):
    assert sum(fitted.predict_marginals_single([{"wind": 1e4}] * 2)[0].values()) == pytest.approx(1)
    assert np.isfinite(fitted.log_probability([[{}] * 5000], [["sun"] * 5000])).all()


def test_negative_values_are_learned():
    crf = CRF().fit([[{"v": 1}], [{"u": -1}]], ["P", "N"])
    assert crf.state_features_["u", "N"] < 0 < crf.state_features_["v", "P"]


def test_min_freq_leaves_all_possible_on():
    crf = CRF(min_freq=2, all_possible_states=True, all_possible_transitions=True)
    crf.fit([[["often"], ["often"], ["once"]]], ["aab"])
    assert crf.state_features_.keys() == {("often", "a"), ("often", "b")}
    assert len(crf.transition_features_) == 4


def test_dev_data_leaves_the_model_alone(fitted):
    crf = CRF().fit(X, Y, [[{"sky": "fog"}]], [["fog"]])
    assert (crf.classes_, crf.state_features_) == (fitted.classes_, fitted.state_features_)


def test_items_that_the_peer_misreads_or_refuses():
    assert CRF().fit([["stop", "pots"]], ["ab"]).predict_single(["pots"]) == ["b"]
    plain = CRF().fit([[{"k": "v"}, {"n": 2}]], [[0, 1]])
    assert plain.predict_single([{"k": "v"}, {"n": 2}]) == [0, 1]
    for xseq in ([MappingProxyType({"k": "v"}), {"n": 2, "absent": None}], [{"k:v": 0}.keys(), {"n": 2}]):
        assert CRF().fit([xseq], [[0, 1]]).state_features_ == plain.state_features_
    dense = [[{"v": np.array([1.0, 0])}, {"v": np.array([0, 1.0])}]]
    assert CRF().fit(dense, ["ab"]).predict_single(dense[0][::-1]) == ["b", "a"]
