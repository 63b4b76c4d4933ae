"""CRFsuite's model files, both ways."""

import struct

import numpy as np
import pytest
from weather import X_TEST, X, Y, train

from crfcore import CRF, Template, load
from crfcore.io import cqdb, crfsuite_model, read_crfsuite
from crfcore.io.model_file import from_bytes

TINY = [[{"a": 1}, {"a": 2, "b": 1}, {"b": 3}]], [["x", "y", "x"]]


@pytest.fixture(scope="module")
def tiny():
    return crfsuite_model.to_bytes(CRF().fit(*TINY)._model)


def assert_same_answers(crf, tagger):
    for xseq in X_TEST:
        assert crf.predict_single(xseq) == tagger.tag(xseq)
        theirs = [[tagger.marginal(label, t) for label in crf.classes_] for t in range(len(xseq))]
        np.testing.assert_allclose(crf.predict_proba([xseq])[0], theirs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("params", [{}, {"c1": 1}, {"c1": 1e6}, {"feature.possible_states": True}])
def test_reads_and_rebuilds_the_peers_file(tmp_path, params):
    peer = pytest.importorskip("pycrfsuite")
    train(peer, tmp_path / "theirs", params=params)
    crf = load(tmp_path / "theirs")
    with peer.Tagger().open(str(tmp_path / "theirs")) as tagger:
        assert_same_answers(crf, tagger)
        assert crf.state_features_ == pytest.approx(tagger.info().state_features, abs=1e-6)
    crf.save_crfsuite(tmp_path / "ours")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


def test_the_peer_reads_our_file(tmp_path):
    peer = pytest.importorskip("pycrfsuite")
    crf = CRF(c1=0.1, all_possible_transitions=True).fit(X, Y)
    crf.save_crfsuite(tmp_path / "m")
    with peer.Tagger().open(str(tmp_path / "m")) as tagger:
        assert_same_answers(crf, tagger)


def test_round_trip_keeps_every_bit(tmp_path):
    crf = CRF().fit([[{"": 1}, {"a\nb": "c"}, {b"\xff": 2}]], [["", "two\nlines", "z"]])
    crf.save_crfsuite(tmp_path / "m")
    again = load(tmp_path / "m")
    assert again.classes_ == ["", "two\nlines", "z"]
    assert again.state_features_ == crf.state_features_
    assert {("", ""), ("a\nb:c", "two\nlines")} < again.state_features_.keys()
    assert again.transition_features_ == crf.transition_features_


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (b"", 0x8BA9414B),
        (b"A", 0x89284101),
        (b"hello world", 0x14973B58),
        (b"word.lower:example", 0x99C53B89),
    ],
)
def test_hash(key, expected):
    chunk = cqdb.write(key + b"\0").tobytes()
    start, n_slots = struct.unpack_from("<II", chunk, 24 + 8 * (expected % 256))
    assert struct.unpack_from("<II", chunk, start + 8 * ((expected >> 8) % n_slots)) == (expected, 2072)


def test_a_model_of_no_data(tmp_path):
    data = crfsuite_model.to_bytes(crfsuite_model.empty_model())
    assert len(data) == 4236
    (tmp_path / "m").write_bytes(data)
    with pytest.raises(ValueError, match="trained on no data"):
        load(tmp_path / "m")


@pytest.mark.parametrize(
    ("params", "X", "y", "reason"),
    [
        ({}, [["ab", "cd"]], [["x", "y"]], "built-in features"),
        ({"template": Template("U0:%x[0,1]\nB")}, [[("a", "b")]], [["x"]], "a template"),
        ({"scheme": "BIO"}, [[{"a": 1}]], [["B-X"]], "scheme BIO"),
        ({"edge_features": ["a"]}, *TINY, "transitions that depend on the input"),
        ({}, [[{"a": 1}]], [[3]], "integer labels"),
        ({}, [np.eye(2)], [["x", "y"]], "matrix input"),
    ],
)
def test_says_why_a_model_cannot_be_written(tmp_path, params, X, y, reason):
    with pytest.raises(ValueError, match=rf"{reason}.*save\(path\)"):
        CRF(**params).fit(X, y).save_crfsuite(tmp_path / "m")
    with pytest.raises(ValueError, match=rf"{reason}.*save\(path\)"):
        CRF(**params, model_filename=tmp_path / "m").fit(X, y, callback=lambda _: pytest.fail("it trained"))
    assert not list(tmp_path.iterdir())


def test_vectors_are_written_as_separate_entries(tmp_path):
    crf = CRF().fit([[{"v": np.array([1.0, -1])}, {"v": np.array([-1.0, 2])}]], [["x", "y"]])
    crf.save_crfsuite(tmp_path / "m")
    expected = crf.predict_proba([[{"v": np.array([0.5, 3])}]])
    np.testing.assert_allclose(load(tmp_path / "m").predict_proba([[{"v": {"0": 0.5, "1": 3}}]]), expected)


def test_every_truncation_is_refused(tiny):
    for size in range(len(tiny)):
        with pytest.raises(ValueError, match=r"the file.*damaged"):
            from_bytes(tiny[:size], "the file")


@pytest.mark.parametrize("value", [0, 1, 2**31 - 1, 2**32 - 1])
def test_any_wrong_word_is_refused_or_leaves_a_usable_model(tiny, value):
    for place in range(len(tiny) - 3):
        try:
            model = from_bytes(tiny[:place] + struct.pack("<I", value) + tiny[place + 4 :]).model
        except ValueError:
            continue
        assert (model.labels, model.attributes) == (["x", "y"], ["a", "b"])
        assert len(model.predict_single(TINY[0][0])) == 3


def test_damaged_names_and_weights_are_refused(tiny):
    with pytest.raises(ValueError, match="does not match its hash"):
        from_bytes(tiny.replace(b"\2\0\0\0a\0", b"\2\0\0\0c\0"))
    with pytest.raises(ValueError, match="a weight is nan"):
        from_bytes(tiny[:72] + struct.pack("<d", np.nan) + tiny[80:])


def test_features_may_come_in_any_order(tiny):
    swapped = tiny[:60] + tiny[80:100] + tiny[60:80] + tiny[100:]
    assert from_bytes(swapped).model.state_features == from_bytes(tiny).model.state_features


def test_text_data_that_crfsuite_misreads(tmp_path):
    (tmp_path / "data").write_bytes(b"A\ta\r\n\r\nB\tb:2")
    assert read_crfsuite(tmp_path / "data") == ([[{"a": 1}], [{"b": 2}]], [["A"], ["B"]])
    (tmp_path / "data").write_bytes(b"A\ta\nB\tw:foo\n")
    with pytest.raises(ValueError, match="line 2"):
        read_crfsuite(tmp_path / "data")
