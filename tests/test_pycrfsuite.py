"""The stand-in for python-crfsuite: its behaviour, and none of its faults."""

import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pytest
from weather import LABELS, X_TEST, Y_TEST, X, Y, train

from crfcore import CRF, load
from crfcore.compat import pycrfsuite
from crfcore.compat.pycrfsuite import BaseTrainer, ItemSequence, Tagger, Trainer

ALGORITHMS = ["lbfgs", "l2sgd", "ap", "pa", "arow"]


@pytest.fixture
def peer():
    return pytest.importorskip("pycrfsuite")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "weather.crfsuite"
    train(pycrfsuite, path)
    return path


@pytest.fixture
def tagger(path):
    with Tagger().open(path) as tagger:
        yield tagger


def test_needs_no_heavy_library(tmp_path):
    code = (
        "import sys; from crfcore.compat import pycrfsuite as p\n"
        "t = p.Trainer(); t.append([['a'], ['b']], 'xy'); t.append([['a']], 'x', 1)\n"
        "t.train(sys.argv[1], 1)\n"
        "g = p.Tagger(); g.open(sys.argv[1]); assert g.tag([['b']]) == ['y']\n"
        "sys.exit(bool({'sklearn', 'scipy', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "m"], check=True)


ITEMS = [
    {"k": "v", b"b": b"w", "e": "", "t": True, "f": False, "n": np.float32(0.5), "i": -3},
    {"k": {"a": {"b": 2}, "c": ["x", "y"], "d": {"z"}, "none": []}},
    ["p", b"q"],
    ("中",),
    {"only": 5}.keys(),
    np.array(["r", "s"]),
    "word",
    {},
]


def test_items_become_the_peers_attributes(peer):
    assert ItemSequence(ITEMS).items() == peer.ItemSequence(ITEMS).items()


def test_item_sequence():
    items = [["a", "a"], {"a": "b", "a:b": 0.5}, "noon", MappingProxyType({"m": 2}), {"gone": None}]
    sequence = ItemSequence(iter(items))
    expected = [{"a": 2}, {"a:b": 1.5}, {"n": 2, "o": 2}, {"m": 2}, {}]
    assert sequence.items() == pickle.loads(pickle.dumps(sequence)).items() == expected
    assert ItemSequence(sequence).items() == expected
    assert (len(sequence), repr(sequence)) == (5, "<ItemSequence of size 5>")


@pytest.mark.parametrize("bad", [{"k": 1j}, {"k": object()}, {3: 1}, [("k", 1)], None, {"k": np.ones(2)}])
def test_bad_items_say_where(bad):
    with pytest.raises(TypeError, match="sequence 0, position 1"):
        ItemSequence([{}, bad])


def test_tagger_agrees_with_the_peer(peer, path, tagger):
    with peer.Tagger().open(str(path)) as theirs:
        assert tagger.labels() == theirs.labels()
        for xseq, yseq in zip(X_TEST, Y_TEST, strict=True):
            assert tagger.tag(xseq) == theirs.tag(xseq) == tagger.tag()
            assert tagger.probability(yseq) == pytest.approx(theirs.probability(yseq), abs=1e-9)
            for t, label in enumerate(yseq):
                assert tagger.marginal(label, t) == pytest.approx(theirs.marginal(label, t), abs=1e-9)


def test_dump_and_info_agree_with_the_peer(peer, path, tagger, tmp_path, capsys):
    with peer.Tagger().open(str(path)) as theirs:
        theirs.dump(str(tmp_path / "theirs"))
        (tmp_path / "ours").write_text("old " * 100_000)
        tagger.dump(tmp_path / "ours")
        text = (tmp_path / "theirs").read_text("utf-8")
        assert (tmp_path / "ours").read_text("utf-8") == text
        tagger.dump()
        assert capsys.readouterr().out == text
        if sys.platform != "win32":  # the peer's info() parses a temporary file in the locale's encoding
            for name, value in vars(theirs.info()).items():
                assert getattr(tagger.info(), name) == pytest.approx(value, abs=1e-6)


def test_info_has_exact_weights_for_any_name(tmp_path):
    train(pycrfsuite, tmp_path / "m", data=([[[""], ["a\nb"]]], [["", "y"]]))
    with Tagger().open(tmp_path / "m") as tagger:
        weights = tagger.info().state_features
    assert weights == load(tmp_path / "m").state_features_
    assert weights.keys() == {("", ""), ("a\nb", "y")}
    assert weights["", ""] != round(weights["", ""], 6)


def test_a_str_item_is_its_characters(tmp_path):
    train(pycrfsuite, tmp_path / "m", data=([["ab", "cd"]], ["xy"]))
    with Tagger().open(tmp_path / "m") as tagger:
        assert list(tagger.info().attributes) == ["a", "b", "c", "d"]
        assert tagger.tag(iter([["a"], "dc"])) == tagger.tag("ad") == ["x", "y"]


def test_tagger_errors(tagger, tmp_path):
    assert tagger.tag() == []
    for call in (lambda: tagger.marginal("sun", 0), lambda: tagger.probability([])):
        with pytest.raises(ValueError, match="no sequence is set"):
            call()
    assert (tagger.tag([]), tagger.probability([])) == ([], 1)
    tagger.set([{}, {}])
    for position in (-1, 2):
        with pytest.raises(ValueError, match="outside"):
            tagger.marginal("sun", position)
    with pytest.raises(ValueError, match="differ"):
        tagger.probability(["sun"])
    for call in (lambda: tagger.marginal("fog", 0), lambda: tagger.probability(["sun", "fog"])):
        with pytest.raises(RuntimeError, match="fog"):
            call()
    with pytest.raises(TypeError, match="position 1: feature 'k'"):
        tagger.tag([{}, {"k": object()}])
    with pytest.raises(ValueError, match="no sequence is set"):
        tagger.marginal("sun", 0)
    with pytest.raises(FileNotFoundError):
        tagger.open(tmp_path / "missing")
    for data in (b"", b"lCRF", b"lCRF" * 100, b"text"):
        with pytest.raises(ValueError, match="damaged"):
            tagger.open_inmemory(data)
    tagger.close()
    for error, calls in [
        (ValueError, [tagger.tag, tagger.labels]),
        (RuntimeError, [tagger.info, tagger.dump]),
    ]:
        for call in calls:
            with pytest.raises(error, match="not opened"):
                call()


def test_tagger_owns_its_model_and_sequence(path, tagger):
    data, own = bytearray(path.read_bytes()), Tagger()
    own.open_inmemory(data)
    data[:] = bytes(len(data))
    xseq = [{"sky": "rain", "wet": True}]
    own.set(xseq)
    xseq[0].clear()
    assert (own.labels(), own.tag()) == (tagger.labels(), ["rain"])


def test_large_scores_and_long_sequences(tagger):
    tagger.set([{"wind": 1e4}] * 3)
    assert sum(tagger.marginal(label, 1) for label in LABELS) == pytest.approx(1)
    best = tagger.tag([{}] * 5000)
    assert -5000 * math.log(3) <= tagger.log_probability(best) < -800


def test_tagger_pickles(tagger):
    copy = pickle.loads(pickle.dumps(tagger))
    assert [copy.tag(xseq) for xseq in X_TEST] == [tagger.tag(xseq) for xseq in X_TEST]
    assert copy.info() == tagger.info()
    with pytest.raises(ValueError, match="not opened"):
        pickle.loads(pickle.dumps(Tagger())).labels()


def test_each_thread_has_its_own_sequence(tagger):
    barrier = threading.Barrier(4, timeout=60)

    def answer(xseq, wait=barrier.wait):
        labels = tagger.tag(xseq)
        wait()
        return labels, tagger.marginal("sun", 0), tagger.probability(labels)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(answer, X_TEST[:28]))
        pool.submit(tagger.set, X_TEST[0]).result()
    assert tagger.tag() == found[0][0]  # this thread has set none
    assert found == [answer(xseq, lambda: None) for xseq in X_TEST[:28]]


def test_tagger_opens_crfcores_own_files(tmp_path):
    CRF().fit([["John", "lives"]], [["PER", "O"]]).save(tmp_path / "m")
    with Tagger().open(tmp_path / "m") as tagger:
        assert pickle.loads(pickle.dumps(tagger)).tag(["John", "lives"]) == ["PER", "O"]


def test_trains_the_peers_model(peer, tmp_path):
    params = {"c2": 0.5, "feature.minfreq": 2, "epsilon": 1e-9, "delta": 1e-12}
    ours, theirs = (train(module, tmp_path / module.__name__, params=params) for module in (pycrfsuite, peer))
    assert ours.logparser.featgen_num_features == theirs.logparser.featgen_num_features
    assert ours.logparser.last_iteration.keys() >= theirs.logparser.last_iteration.keys()
    ours, theirs = (load(tmp_path / module.__name__) for module in (pycrfsuite, peer))
    assert (ours.classes_, ours.attributes_) == (theirs.classes_, theirs.attributes_)
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_trains_the_estimators_model(algorithm, tmp_path):
    train(pycrfsuite, tmp_path / "m", algorithm, {"max_iterations": 5})
    assert load(tmp_path / "m").state_features_ == CRF(algorithm, max_iterations=5).fit(X, Y).state_features_


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "Averaged-Perceptron"])
def test_parameters_are_the_peers(peer, algorithm):
    trainer = Trainer(algorithm)
    assert trainer.get_params() == peer.Trainer(algorithm).get_params()
    assert all(map(trainer.help, trainer.params()))


def test_sequences_of_booleans_mix_with_others(tmp_path):
    X = [[{"a": True}, {"a": False, "b": True}], [{"a": 0.5}, {"c": 2}], [["b"], ["c"]]]
    train(pycrfsuite, tmp_path / "m", data=(X, ["xy"] * 3))
    assert load(tmp_path / "m").state_features_ == CRF().fit(X, ["xy"] * 3).state_features_
    assert repr(ItemSequence(X[0]).items()) == "[{'a': 1.0}, {'a': 0.0, 'b': 1.0}]"


def test_parameters_are_typed():
    trainer = Trainer(params={"feature.possible_states": np.True_, "max_iterations": 1e20, "c1": "1e-9"})
    assert trainer.get("feature.possible_states") is True
    assert (trainer.get("max_iterations"), trainer.get("c1")) == (10**20, 1e-9)
    trainer.select("lbfgs")
    assert trainer.get("c1") == 0


@pytest.mark.parametrize(
    ("algorithm", "name", "value"),
    [
        *(
            ("lbfgs", name, value)
            for name, value in [("c1", "abc"), ("c1", -1), ("c2", -1), ("c2", math.nan)]
        ),
        *(
            ("lbfgs", name, 0)
            for name in ("num_memories", "max_linesearch", "linesearch", "gamma", "min_freq")
        ),
        ("l2sgd", "period", 0),
        ("l2sgd", "c2", 0),
        ("pa", "type", 3),
    ],
)
def test_bad_parameters(algorithm, name, value):
    with pytest.raises(ValueError, match=name):
        Trainer(algorithm).set(name, value)


@pytest.mark.parametrize(
    ("xseq", "yseq", "error", "message"),
    [
        ([{"new": 1}, {"v": math.inf}], "ab", ValueError, "sequence 30, position 1: feature 'v'"),
        ([{"new": "a\0b"}], "a", ValueError, "NUL"),
        ([{"new": 1}], ["a\0b"], ValueError, "NUL"),
        ([{"new": 1}], "ab", ValueError, "sequence 30.*differ"),
        ([{"new": 1}], [1], TypeError, "sequence 30: a label must be str"),
    ],
)
def test_a_refused_sequence_leaves_nothing_behind(tmp_path, path, xseq, yseq, error, message):
    trainer = train(pycrfsuite, "")
    with pytest.raises(error, match=message):
        trainer.append(xseq, yseq)
    trainer.append([], [])
    trainer.train(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == path.read_bytes()


def test_no_data_gives_an_empty_model(tmp_path):
    trainer = train(pycrfsuite, "")
    trainer.clear()
    trainer.train(tmp_path / "m")
    with Tagger().open(tmp_path / "m") as tagger:
        assert tagger.labels() == pickle.loads(pickle.dumps(tagger)).labels() == []
        assert tagger.info().state_features == {}
        with pytest.raises(ValueError, match="no data"):
            tagger.tag([{"a": 1}])


def test_an_unwritable_path_is_refused_before_training(tmp_path):
    trainer = train(pycrfsuite, "")
    for path in (tmp_path / "missing" / "m", tmp_path):
        with pytest.raises(OSError, match=path.name):
            trainer.train(path)
        assert not trainer.logparser.iterations


def test_holdout_is_scored_and_not_learned(tmp_path, path):
    trainer = Trainer(verbose=False)
    trainer.append([{"sky": "fog"}, {"sky": "rain", "wet": True}], ["fog", "rain"], group=2)
    for number, (xseq, yseq) in enumerate(zip(X, Y, strict=True)):
        trainer.append(ItemSequence(xseq), tuple(yseq), number % 2)
    trainer.train(tmp_path / "m", holdout=2)
    last = trainer.logparser.last_iteration
    assert (last["item_accuracy"], last["instance_accuracy_float"]) == (Fraction(1, 2), 0)
    assert (last["scores"]["rain"].match, last["scores"]["fog"].ref) == (1, 1)
    held, plain = load(tmp_path / "m"), load(path)
    assert held.classes_ == plain.classes_
    assert held.state_features_ == pytest.approx(plain.state_features_, abs=1e-4)


def recording(base):
    class Recorder(base):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.calls = []

    for name in (name for name in dir(base) if name.startswith("on_")):
        setattr(Recorder, name, lambda self, *args, name=name: self.calls.append((name, *args)))
    return Recorder


def test_hooks_come_as_in_the_peer(peer, tmp_path):
    def calls(base, verbose=True):
        trainer = recording(base)(params={"max_iterations": 2}, verbose=verbose)
        trainer.append(X[0], Y[0])
        trainer.append(X[1], Y[1], 1)
        trainer.train(str(tmp_path / "m"), 1)
        assert len(trainer.logparser.iterations) == 2
        return [(name, *(a if type(a) is int else type(a) for a in args)) for name, *args in trainer.calls]

    assert calls(Trainer) == calls(peer.Trainer)
    assert calls(Trainer, verbose=False) == []


def test_the_peers_parser_reads_our_log(peer):
    trainer = train(pycrfsuite, "", params={"max_iterations": 3})
    trainer.append(X_TEST[0], Y_TEST[0], 1)
    trainer.train("", 1)
    ours, parsed = trainer.logparser, peer._logparser.TrainLogParser()
    for fragment in ours.log:
        parsed.feed(fragment)
    assert (len(parsed.iterations), parsed.featgen_num_features) == (3, ours.featgen_num_features)
    assert parsed.last_iteration.pop("scores").keys() == ours.last_iteration["scores"].keys()
    for key, value in parsed.last_iteration.items():
        assert value == pytest.approx(ours.last_iteration[key], abs=1e-3)


@pytest.mark.parametrize("cls", [BaseTrainer, Trainer])
def test_verbose_prints_the_whole_log(cls, capsys):
    trainer = cls()
    trainer.append(X[0], Y[0])
    trainer.train("")
    assert capsys.readouterr().out == "".join(trainer.logparser.log)
    assert "type: CRF1d\n" in trainer.logparser.log


def test_an_exception_in_message_keeps_the_old_file(tmp_path):
    class Impatient(Trainer):
        def __init__(self):  # as subclasses of the peer's may, it does not call the base class's
            pass

        def message(self, message):
            if "Iteration #2" in message:
                raise KeyboardInterrupt

    (tmp_path / "m").write_text("old")
    trainer = Impatient()
    trainer.append(X[0], Y[0])
    with pytest.raises(KeyboardInterrupt):
        trainer.train(tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_nltk_runs_on_it(peer, monkeypatch, tmp_path):
    crf = pytest.importorskip("nltk.tag.crf")
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])  # nltk keeps models in its data folders
    data = [[("The", "DET"), ("dog", "NOUN"), ("runs", "VERB")], [("Cats", "NOUN"), ("sleep", "VERB")]]

    def tags(module):
        monkeypatch.setattr(crf, "pycrfsuite", module)
        tagger = crf.CRFTagger(training_opt={"c2": 0.1})
        tagger.train(data, str(tmp_path / module.__name__))
        return tagger.tag_sents([["The", "Cats", "runs"], ["dog", "sleep"]])

    assert tags(pycrfsuite) == tags(peer)
