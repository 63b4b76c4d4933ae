"""The modules of the peers that public code imports by name."""

import pytest

import crfcore
from crfcore.compat import pycrfsuite
from crfcore.compat.pycrfsuite import _dumpparser, _logparser

X = [[["w: a"], ["b --> c"]], [["b --> c"], ["w: a"], ["d"]]]
Y = [["p", "q"], ["q", "p", "p"]]


def train(trainer_class, path):
    fragments = []

    class Keeper(trainer_class):
        def message(self, message):
            fragments.append(message)
            self.events.append(self.logparser.feed(message))

    trainer = Keeper(params={"max_iterations": 3})
    trainer.events = []
    for group in (0, 1):
        for xseq, yseq in zip(X, Y, strict=True):
            trainer.append(xseq, yseq, group)
    trainer.train(str(path), holdout=1)
    return trainer, fragments


def test_the_estimator_module():
    from crfcore.estimator import CRF

    assert CRF is crfcore.CRF is crfcore.estimator.CRF


def test_our_log_reads_back(tmp_path):
    trainer, fragments = train(pycrfsuite.Trainer, tmp_path / "m")
    parser = _logparser.TrainLogParser()
    events = list(filter(None, map(parser.feed, fragments)))
    assert events == list(filter(None, trainer.events)) and events.count("iteration") == 3
    for read, kept in zip(parser.iterations, trainer.logparser.iterations, strict=True):
        assert read["loss"] == pytest.approx(kept["loss"], abs=1e-6)
        assert (read["item_accuracy"], read["scores"]) == (kept["item_accuracy"], kept["scores"])


def test_the_peers_log_reads_as_it_does_there(tmp_path):
    peer = pytest.importorskip("pycrfsuite")
    trainer, fragments = train(peer.Trainer, tmp_path / "m")
    parser = _logparser.TrainLogParser()
    assert list(map(parser.feed, fragments)) == trainer.events
    for name in ("iterations", "last_log", "featgen_num_features", "featgen_percent", "training_seconds"):
        assert getattr(parser, name) == getattr(trainer.logparser, name)


def test_a_dump_reads_back(tmp_path):
    train(pycrfsuite.Trainer, tmp_path / "m")
    parser = _dumpparser.CRFsuiteDumpParser()
    with pycrfsuite.Tagger().open(tmp_path / "m") as tagger:
        info = tagger.info()
        tagger.dump(tmp_path / "dump")
    for line in (tmp_path / "dump").read_text().splitlines(keepends=True):
        parser.feed(line)
    read = parser.result
    assert isinstance(info, _dumpparser.ParsedDump)
    assert (read.header, read.labels, read.attributes) == (info.header, info.labels, info.attributes)
    assert read.state_features == pytest.approx(info.state_features, abs=1e-6)
    assert read.transitions == pytest.approx(info.transitions, abs=1e-6)
