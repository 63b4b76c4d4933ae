"""The example and the manual's model, on a tiny model with random weights."""

import random
import re
import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from crfcore.nn import CRF  # noqa: E402

EXAMPLE = Path(__file__).parents[1] / "examples" / "huggingface_crf.py"
pytestmark = pytest.mark.skipif(not EXAMPLE.exists(), reason="needs the examples folder")

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ann", "##a", "##belle", "new", "york", "likes", "in"]
X = [["annabelle", "likes", "new", "york"], ["anna", "\u3000", "in", "york"], ["ann"]]
Y = [["B-PER", "O", "B-LOC", "I-LOC"], ["B-PER", "O", "O", "B-LOC"], ["B-PER"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    random.seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(PIECES), **sizes)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(PIECES), encoding="utf-8")
    return str(folder)


def test_it_learns_one_label_for_each_word(folder):
    tagger = runpy.run_path(str(EXAMPLE))["train"](folder, X, Y, epochs=40, learning_rate=1e-2)
    assert tagger.score(X)[1].int().tolist() == [
        [0, 1, 0, 0, 1, 1, 1, 0],
        [0, 1, 0, 1, 1, 1, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, 0],
    ]
    assert tagger.predict(X) == Y


def test_the_manuals_pretrained_model_initialises_the_layer_and_keeps_saved_weights(folder, tmp_path):
    page = (EXAMPLE.parents[1] / "docs" / "pytorch.md").read_text(encoding="utf-8")
    code = re.search(r"```py\n(from transformers.*?)```", page, re.DOTALL)[1]
    names = {"torch": torch, "CRF": CRF, "folder": folder, "__name__": __name__}
    exec(code.replace('"google-bert/bert-base-chinese"', "folder"), names)
    model = names["model"]
    for parameter in model.crf.parameters():
        assert 1e-3 < parameter.abs().max() <= 0.1
        parameter.data += 5
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(type(model).from_pretrained(tmp_path).crf.state_dict(), model.crf.state_dict())


def test_it_runs_as_a_script(folder, monkeypatch, capsys):
    data = str(EXAMPLE.with_name("ner.test.conll"))
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), folder, data, data])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "PER" in capsys.readouterr().out
