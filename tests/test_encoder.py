"""The frozen encoder, mostly on a tiny BERT with random weights."""

import json
import pickle
import shutil
import string

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import crfcore
from crfcore import CRF, Tagger

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from crfcore.features.knowledge import encoder, encodings  # noqa: E402
from crfcore.features.knowledge.transformer import Transformer  # noqa: E402

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[", "]", *string.ascii_lowercase]
PIECES += [f"##{letter}" for letter in string.ascii_lowercase]
RANDOM = np.random.default_rng(0)
X = [["".join(RANDOM.choice(list("abcd"), RANDOM.integers(1, 4))) for _ in range(n)] for n in range(40)]
Y = [["B-A" if word[0] == "a" else "O" for word in row] for row in X]


def make_bert(folder, seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 4}
    config = transformers.BertConfig(
        vocab_size=len(PIECES), max_position_embeddings=36, initializer_range=0.3, **sizes
    )
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return make_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(autouse=True)
def encoded(monkeypatch):
    """The sequences that reach the network. Each test starts with no stored encodings."""
    monkeypatch.delenv(encodings.VARIABLE, raising=False)
    monkeypatch.setattr(encodings, "_opened", {})
    sequences, encode = [], Transformer.encode

    def counting(self, given, *rest):
        sequences.extend(map(tuple, given))
        return encode(self, given, *rest)

    monkeypatch.setattr(Transformer, "encode", counting)
    return sequences


@pytest.fixture
def exact(bert, monkeypatch):
    monkeypatch.setattr("crfcore.features.knowledge.transformer._is_quick_at_bfloat16", lambda device: False)
    return Transformer(bert, "bert", 3, "cpu")


def vectors(transformer, sequences, first_layer=3, n_jobs=1):
    return transformer.encode(sequences, first_layer, True, n_jobs, lambda n_tokens: None)


def probabilities(model):
    return np.concatenate(model.predict_proba(X))


def test_a_token_gets_the_mean_of_its_pieces_and_layers(bert, exact):
    tokenizer, whole = (
        transformers.AutoTokenizer.from_pretrained(bert),
        transformers.AutoModel.from_pretrained(bert),
    )
    expected = []
    for words in X[1:9]:
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        states = whole(**inputs, output_hidden_states=True).hidden_states
        blend = (states[2][0] + states[3][0]).detach().numpy() / 2
        expected += [blend[np.array(inputs.word_ids()) == index].mean(axis=0) for index in range(len(words))]
    np.testing.assert_allclose(vectors(exact, X[:9], first_layer=2), expected, atol=3e-3)
    assert len(exact._network.encoder.layer) == 3


def test_odd_tokens_each_get_a_piece_and_stay_text(exact):
    names = {
        token: [PIECES[n] for n in exact.pieces(token, True)] for token in ("", " ", "北", "AB", "[SEP]")
    }
    assert names == {
        **{token: ["[UNK]"] for token in ("", " ", "北")},
        "AB": ["a", "##b"],
        "[SEP]": ["[", "s", "##e", "##p", "]"],
    }


@pytest.mark.parametrize("length", [1, 31, 32, 33, 57, 200])
def test_windows_give_each_piece_once_with_context(exact, length):
    windows = exact.windows(list(range(length)))
    assert [piece for w in windows for piece in w.pieces[w.first : w.last]] == list(range(length))
    for pieces, first, last in windows:
        assert len(pieces) <= exact.window
        assert first >= 4 or pieces[0] == 0
        assert len(pieces) - last >= 4 or pieces[-1] == length - 1


def test_a_long_sequence_is_read_in_windows(exact):
    words = RANDOM.choice(list("abcd"), 100).tolist()
    long = vectors(exact, [["a"], words])[1:]
    np.testing.assert_allclose(long[:20], vectors(exact, [words[:32]])[:20], atol=3e-3)
    np.testing.assert_allclose(long[-5:], vectors(exact, [words[-32:]])[-5:], atol=3e-3)


def test_threads_change_nothing(bert):
    transformer, before = Transformer(bert, "bert", 3, "cpu"), torch.get_num_threads()
    np.testing.assert_array_equal(vectors(transformer, X, n_jobs=1), vectors(transformer, X, n_jobs=3))
    assert torch.get_num_threads() == before


def test_a_sequence_gets_the_same_vectors_in_any_batch(bert):
    transformer = Transformer(bert, "bert", 3, "cpu")
    alone = np.concatenate([vectors(transformer, [sequence]) for sequence in X])
    np.testing.assert_allclose(vectors(transformer, X), alone, atol=3e-3)


def test_a_search_encodes_each_text_once(bert, encoded):
    search = GridSearchCV(CRF(encoder=bert), {"c2": [0.1, 1]}, cv=3).fit(X, Y)
    assert search.best_score_ > 0.9
    assert sorted(encoded) == sorted(set(map(tuple, X[1:])))


def test_encodings_can_be_kept_in_a_file(bert, encoded, tmp_path, monkeypatch):
    monkeypatch.setenv(encodings.VARIABLE, str(tmp_path / "encodings"))
    first = CRF(encoder=bert).fit(X, Y)
    encodings._opened.clear()
    encoded.clear()
    np.testing.assert_array_equal(probabilities(CRF(encoder=bert).fit(X, Y)), probabilities(first))
    assert not encoded
    CRF(encoder=bert, encoder_layer=1).fit(X, Y)
    assert encoded


def test_the_file_pins_the_encoder(bert, tmp_path, monkeypatch):
    home = shutil.copytree(bert, tmp_path / "home")
    crf = CRF(encoder=home, lexicon={"a"}).fit(X, Y)
    crf.save(tmp_path / "model")
    expected = probabilities(crf)
    np.testing.assert_array_equal(probabilities(pickle.loads(pickle.dumps(crf))), expected)

    make_bert(home, seed=1)
    with pytest.raises(ValueError, match="is not the one that this model was trained with"):
        Tagger(tmp_path / "model").predict(X)
    shutil.rmtree(home)
    with pytest.raises(FileNotFoundError, match="A folder with a copy can stand in"):
        crfcore.load(tmp_path / "model").predict(X)

    transformers.AutoModel.from_pretrained(bert).save_pretrained(tmp_path / "copy")  # its files differ
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(tmp_path / "copy")
    encodings._opened.clear()
    loaded = crfcore.load(tmp_path / "model").set_params(encoder=tmp_path / "copy")
    for model in (loaded, Tagger(tmp_path / "model", encoder=tmp_path / "copy")):
        np.testing.assert_allclose(probabilities(model), expected, atol=0.02)
    assert not encodings._opened  # prediction alone stores nothing
    assert loaded.set_params(warm_start=True).fit(X, Y).score(X, Y) > 0.95


def test_only_safetensors_are_opened(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "bert")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"no model\.safetensors"):
        CRF(encoder=folder).fit(X, Y)


def test_a_models_own_code_is_not_run(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "bert")
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    CRF(encoder=folder).fit(X, Y)
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(ValueError, match="never runs a model's own code"):
        CRF(encoder=folder).fit(X, Y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"encoder_layer": 5}, "has 4 layers"),
        ({"encoder_layer": 1.5}, "integer"),
        ({"device": "abacus"}, "device"),
    ],
)
def test_bad_settings_are_refused(bert, params, message):
    with pytest.raises(ValueError, match=message):
        CRF(encoder=bert, **params).fit(X, Y)


def test_verbose_shows_progress(bert, capsys):
    CRF(encoder=bert, encoder_layer=0).fit(X, Y)
    assert not capsys.readouterr().err
    CRF(encoder=bert, encoder_layer=-1, verbose=True).fit(X, Y)
    assert "encoding" in capsys.readouterr().err


def test_a_bilstm_encodes_once_for_both_of_its_parts(bert, encoded, tmp_path):
    network = crfcore.BiLSTMCRF(encoder=bert, embedding_size=8, hidden_size=8, max_epochs=1).fit(X, Y)
    assert network.score(X, Y) > 0.95
    network.save(tmp_path / "model")
    encodings._opened.clear()
    np.testing.assert_allclose(probabilities(Tagger(tmp_path / "model")), probabilities(network), atol=0.02)
    assert len(encoded) == 3 * len(X[1:])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_processor(bert, exact):
    np.testing.assert_allclose(vectors(Transformer(bert, "bert", 3, "cuda"), X), vectors(exact, X), atol=0.5)


def test_a_model_from_the_hub_knows_names_that_training_lacks(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        revision = encoder.locate(name, "")[1]
    except FileNotFoundError:
        pytest.skip(f"needs {name} from Hugging Face")
    places, people = (
        ["paris", "london", "berlin", "rome", "tokyo"],
        ["john", "mary", "peter", "susan", "david"],
    )
    sequences = [["i", "like", word] for word in places + people]
    CRF(encoder=name).fit(sequences, [["O", "O", "B-LOC"]] * 5 + [["O", "O", "B-PER"]] * 5).save(
        tmp_path / "model"
    )
    assert len(revision) == 40
    assert revision.encode() in (tmp_path / "model").read_bytes()
    found = Tagger(tmp_path / "model").tag("i like madrid\ni like sarah")
    assert [(entity.text, entity.label) for entity in found] == [("madrid", "LOC"), ("sarah", "PER")]
