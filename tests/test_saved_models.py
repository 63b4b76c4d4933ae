"""Saving is all or nothing, and every release opens the files of every earlier one."""

import json
import os
import pickle
import re
import stat

import numpy as np
import pytest
from saved_models import DATA, TAGS, TEXT, WORDS

from crfcore import CRF, load
from crfcore.io.model_file import VERSION


@pytest.fixture(scope="module")
def crf():
    return CRF().fit(WORDS, TAGS)


def test_every_version_has_its_files():
    assert all(len(list(DATA.glob(f"version-{n}/*.model"))) >= 5 for n in range(1, VERSION + 1))


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("version-*/*.model")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_old_files_give_their_old_answers(path):
    is_network = path.stem.startswith("bilstm")
    if is_network:
        pytest.importorskip("torch")
    model, expected = load(path), json.loads(path.with_suffix(".json").read_text())
    assert model.classes_ == expected["classes"]
    assert model.predict(expected["X"]).tolist() == expected["labels"]
    assert np.vstack(model.predict_proba(expected["X"])) == pytest.approx(
        np.vstack(expected["marginals"]), abs=1e-5 if is_network else 1e-9
    )
    if isinstance(expected["X"][0][0], str):
        entities = [list(entity[:4]) for entity in model.tag(TEXT)]
        assert entities and all(TEXT[start:end] == text for start, end, _, text in entities)
        assert entities == expected.get("entities", entities)  # the first version had no `tag`


def test_pickles_of_the_first_release_open():
    saved = pickle.loads((DATA / "version-1" / "estimators.pickle").read_bytes())
    for estimator, X, labels in saved["estimators"]:
        assert estimator.predict(X).tolist() == labels
        assert estimator.training_log_.stop_reason and estimator.get_params()["tokens"] is None
    tagger, items, labels = saved["tagger"]
    assert tagger.tag(items) == labels


@pytest.mark.parametrize("size", [0, 100, -1])
def test_a_file_cut_short_is_named(crf, size, tmp_path):
    path = tmp_path / "cut.model"
    crf.save(path)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match=re.escape(str(path)) + ".* is damaged"):
        load(path)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_alone(crf, step, error, tmp_path, monkeypatch):
    def fail(*arguments):
        raise error

    path = tmp_path / "m"
    path.write_bytes(b"old")
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(os, step, fail)
        crf.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    crf.save(path)
    assert (list(tmp_path.iterdir()), load(path).score(WORDS, TAGS)) == ([path], 1)


@pytest.mark.parametrize("folder", ["missing", "file"])
def test_an_error_names_the_users_path(crf, folder, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError) as caught:
        crf.save(tmp_path / folder / "m")
    assert caught.value.filename == str(tmp_path / folder / "m")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_links_and_modes(crf, tmp_path):
    (tmp_path / "m").touch(0o600)
    (tmp_path / "link").symlink_to("m")
    crf.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "m").stat().st_mode) == 0o600
    assert load(tmp_path / "m").state_features_ == crf.state_features_
