import json
import pickle
import sys
from copy import copy as shallow_copy
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

torch = pytest.importorskip("torch")

from crfcore import CRF, BiLSTMCRF, load  # noqa: E402
from crfcore._torch_runtime import checked_device  # noqa: E402
from crfcore.metrics import entity_f1_score  # noqa: E402
from crfcore.models.bilstm.batches import buckets  # noqa: E402
from crfcore.models.bilstm.model import BiLSTMModel  # noqa: E402
from crfcore.models.bilstm.noise import EntitySwap  # noqa: E402
from crfcore.models.bilstm.training import SPARSE_SETTINGS  # noqa: E402
from crfcore.schemes import Grammar, Span, from_spans, to_spans  # noqa: E402

NAMES = {
    "characters": (
        ["张三", "李四", "王小明", "赵六"],
        "在",
        ["北京", "上海", "哈尔滨"],
        ["工作", "读书。", ""],
    ),
    "words": (
        [["Ann"], ["Bob", "Smith"], ["Carol"], ["Wolfeschlegelsteinhausenbergerdorff"]],
        ["is", "in"],
        [["Paris"], ["New", "York"], ["Oslo"]],
        [["today"], ["now", "."], []],
    ),
}


def corpus(kind):
    people, link, places, endings = NAMES[kind]
    X, y = [], []
    for person in people:
        for place in places:
            for ending in endings:
                X.append(person + link + place + ending)
                start = len(person + link)
                spans = [Span(0, len(person), "PER"), Span(start, start + len(place), "LOC")]
                y.append(from_spans(spans, len(X[-1]), "BIO"))
    return X, y


def small(**params):
    return BiLSTMCRF(**{"embedding_size": 16, "hidden_size": 16, "max_epochs": 1, "n_jobs": 1, **params})


def flat_proba(model, X):
    return np.concatenate(model.predict_proba(X))


@pytest.fixture(
    scope="module",
    params=[
        ("characters", {}),
        ("characters", {"crf": False}),
        ("words", {}),
        ("words", {"sparse_weight": 0}),
    ],
    ids=str,
)
def fitted(request):
    kind, params = request.param
    X, y = corpus(kind)
    return small(max_epochs=5, **params).fit(X, y), X, y


X, Y = corpus("characters")


def test_it_learns(fitted):
    model, X, y = fitted
    assert model.predict(X).tolist() == y
    assert model.training_log_.losses[-1] < model.training_log_.losses[0] / 2
    assert model.n_iter_ == 5 and model.classes_[0] == "B-PER"
    assert model.predict_spans(X[:1]) == [to_spans(y[0], "BIO")]


def test_the_prediction_methods_agree(fitted):
    model, X = shallow_copy(fitted[0]).set_params(scheme="none"), fitted[1]
    tokens = X[0][:3]
    (paths,) = model.predict_nbest([tokens], 1000)
    labellings, probabilities = zip(*paths, strict=True)
    assert len(paths) == len(model.classes_) ** 3 and sum(probabilities) == pytest.approx(1)
    assert labellings[0] == model.predict_single(tokens)
    assert np.exp(model.log_probability([tokens], labellings[:1])) == pytest.approx(probabilities[0])
    outside = sum(p for labels, p in paths if labels[1] == "O")
    assert model.predict_marginals_single(tokens)[1]["O"] == pytest.approx(outside)
    assert model.predict_single(tokens, allowed=["O", None, None])[0] == "O"
    if not model.crf:
        assert probabilities[0] == pytest.approx(model.predict_proba([tokens])[0].max(axis=1).prod())


def test_a_sentence_does_not_depend_on_its_batch(fitted):
    model, X, _ = fitted
    unseen = [["x"], ["𠀀", "?", "y"]] + ([[""], ["a" * 10_000, "b"]] if isinstance(X[0], list) else [])
    mixed = [*X[::5], [], X[0][:1], X[1] * 9, X[2][::-1], *unseen]
    for sequence, together, labels in zip(
        mixed, model.predict_proba(mixed), model.predict(mixed), strict=True
    ):
        np.testing.assert_allclose(model.predict_proba([sequence])[0], together, atol=1e-5)
        assert model.predict_single(sequence) == labels


def test_threads_give_the_same_predictions(fitted, monkeypatch):
    model, X, _ = fitted
    monkeypatch.setattr(BiLSTMModel, "chunk_tokens", 50)
    expected = flat_proba(model, X)
    monkeypatch.setattr(model, "n_jobs", 2)
    np.testing.assert_array_equal(flat_proba(model, X), expected)


def test_saving_and_pickling_keep_the_model(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(flat_proba(copy, X), flat_proba(model, X))
        assert type(copy) is BiLSTMCRF and (copy.crf, copy.hidden_size, copy.n_iter_) == (model.crf, 16, 5)


def test_a_state_that_does_not_fit_together_is_refused(fitted):
    model = fitted[0]._model
    values, arrays = model.state()
    values = json.loads(json.dumps(values))
    for change in (
        {"tokens": ["a"]},
        {"hidden_size": 17},
        {"embedding_size": 10**9},
        {"input": {"kind": "matrix", "n_columns": 1}},
    ):
        with pytest.raises(ValueError):
            BiLSTMModel.from_state(model.labels, {**values, **change}, arrays)
    for name in [name for name in arrays if name.startswith("network.")] + ["transitions"]:
        with pytest.raises(ValueError, match=name):
            BiLSTMModel.from_state(model.labels, values, {**arrays, name: arrays[name][1:]})


def test_it_reads_far_in_both_directions():
    """The label of each end is set by the other end, past the reach of bigrams."""
    X = [first + "---" + last for first in "ab" for last in "ab"] * 64
    y = [[x[-1], *"---", x[0]] for x in X]
    assert small(crf=False, dropout=0, max_epochs=10).fit(X, y).predict(X[:4]).tolist() == y[:4]


def test_the_crf_layer_learns_transitions():
    """Only the transitions can tell that the two labels go together."""
    X, y = ["xx"] * 64, [["A", "B"], ["B", "A"]] * 32
    with_crf, plain = (
        small(crf=crf, sparse_weight=0, max_epochs=8, learning_rate=0.03).fit(X, y) for crf in (True, False)
    )
    assert np.exp(with_crf.log_probability(X[:2], y[:2])).sum() > 0.9
    assert np.exp(plain.log_probability(X[:2], y[:2])).sum() == pytest.approx(0.5, abs=0.05)


def test_spelling_labels_unseen_words():
    stems = [a + b + c for a in "bcdfg" for b in "aeiou" for c in "klmt"]
    X, y = [[stem + end] for stem in stems for end in ("ing", "ly")], [["VERB"], ["ADV"]] * len(stems)
    model = small(sparse_weight=0, max_epochs=4).fit(X, y)
    assert model.predict([["bakeming"], ["dulotly"]]).tolist() == [["VERB"], ["ADV"]]


def test_sparse_scores_are_those_of_the_crf():
    """Log-odds between labellings add up, and the network is the same whatever the weight."""
    pair = [X[0]] * 2, [Y[0], Y[0][::-1]]
    models = [small(sparse_weight=0), small(sparse_weight=0.5), CRF(**SPARSE_SETTINGS)]
    network, both, crf = (np.diff(model.fit(X, Y).log_probability(*pair)) for model in models)
    assert both == pytest.approx(network + 0.5 * crf)


def test_the_seed_decides_the_model_and_global_state_is_left_alone():
    state, n_threads = torch.get_rng_state(), torch.get_num_threads()
    first, other = (flat_proba(small(random_state=seed).fit(X, Y), X) for seed in (0, 1))
    with torch.no_grad():
        again = flat_proba(small(n_jobs=2).fit(iter(X), iter(Y)), X)
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == n_threads
    assert np.float64(sys.float_info.min) / 4 > 0


def test_early_stopping_keeps_the_best_epoch():
    """These development labels are the most frequent one alone, so learning more makes them worse."""
    y_dev, entries = [["O"] * len(row) for row in Y], []
    model = small(crf=False, max_epochs=30, early_stopping=3)
    log = model.fit(X, Y, X, y_dev, callback=entries.append).training_log_
    scores = [entry["item_accuracy_float"] for entry in entries]
    assert log.stop_reason == "early_stopping" and model.n_iter_ == np.argmax(scores) + 1 + 3
    assert model.score(X, y_dev) == scores[log.best_iteration - 1] == max(scores) > scores[-1]


def test_early_stopping_may_be_a_numpy_boolean():
    assert small(early_stopping=np.True_).fit(X, Y, X, Y).training_log_.best_iteration == 1


def test_development_data_is_scored_and_changes_nothing_else(capsys):
    X_dev, y_dev = [*X[:4], "鱼"], [*Y[:4], ["B-FOOD"]]
    model = small(early_stopping=False, verbose=True).fit(X, Y, X_dev, y_dev)
    score = entity_f1_score(y_dev, model.predict(X_dev))
    assert f"dev entity F1 {score:.4f}" in capsys.readouterr().out
    np.testing.assert_array_equal(flat_proba(model, X), flat_proba(small().fit(X, Y), X))


@pytest.mark.parametrize("crf", [True, False])
def test_partial_labels(crf):
    hidden = [None, {"O", "B-PER", "I-PER", "B-LOC", "I-LOC"}]
    partial = [
        [hidden[i % 2] if (i + t) % 5 == 0 else label for t, label in enumerate(row)]
        for i, row in enumerate(Y)
    ]
    assert small(crf=crf, sparse_weight=0, max_epochs=6).fit(X, partial).score(X, Y) > 0.97


def test_integers_and_empty_sequences():
    model = small(max_epochs=None).fit([[], [10, 20], [20]], [[], [0, 1], [1]])
    assert model.predict([[10, 20], []]).tolist() == [[0, 1], []] and model.predict([]).tolist() == []


def test_a_scheme_constrains_the_plain_model():
    model, allowed = small(crf=False).fit(X, Y), [None, "I-LOC"]
    assert model.set_params(scheme="BIO").predict_single("张三", allowed=allowed) == ["B-LOC", "I-LOC"]
    with pytest.raises(ValueError, match="IOB1"):
        small(scheme="BIO").fit(X, [[label.replace("B-", "I-") for label in row] for row in Y])


def test_pretrained_vectors_reach_unseen_words_and_are_saved(tmp_path):
    words = [f"w{number}" for number in np.random.default_rng(0).permutation(900)[:120]]
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"{word} {i % 2} {1 - i % 2} 0.5\n" for i, word in enumerate(words)))
    X, y = [[word.upper()] for word in words], [["even"], ["odd"]] * 60
    small(vectors=path, sparse_weight=0, dropout=0.1, max_epochs=5).fit(X[:100], y[:100]).save(
        tmp_path / "model"
    )
    with pytest.raises(ValueError, match="no vector for any of the words in X"):
        small(vectors=path).fit([["other"]], [["odd"]])
    path.unlink()
    assert load(tmp_path / "model").predict(X[100:]).tolist() == y[100:]


def test_scikit_learn():
    model = small(crf=False)
    assert clone(model).get_params() == model.get_params() and model.classes_ is None
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert (cross_val_score(small(), X * 2, Y * 2, cv=2) == 1).all()


def test_other_kinds_of_input_are_refused(fitted):
    model, X, _ = fitted
    wrong = ["John lives here"] if isinstance(X[0], list) else [["John", "lives"]]
    for bad in (wrong, [[{"a": 1}]], "张三"):
        with pytest.raises(ValueError, match=r"This model takes (words|characters)"):
            model.predict(bad)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({}, ([[]], [[]]), "nothing to train on"),
        ({}, (["ab"], [[None, None]]), "no token in y has a label"),
        ({}, ([[{"a": 1}]], [["O"]]), "sequence 0, position 0: a token must be a str"),
        ({}, (["ab"], [["O"]]), "sequence 0 has 2 items"),
        ({}, (X, Y, X), "both X_dev and y_dev"),
        ({}, (X, Y, [], []), "no labelled token"),
        ({"crf": "no"}, (X, Y), "crf must be"),
        ({"dropout": 1}, (X, Y), "dropout must be"),
        ({"hidden_size": 10**6}, (X, Y), "hidden_size must be"),
        ({"max_epochs": 0}, (X, Y), "max_epochs must be"),
        ({"learning_rate": float("nan")}, (X, Y), "learning_rate must be"),
        ({"early_stopping": -1}, (X, Y), "early_stopping must be"),
        ({"vectors": 3}, (X, Y), "vectors must be the path"),
        ({"device": "abacus"}, (X, Y), "device 'abacus' cannot be used"),
        ({"device": "cuda:99"}, (X, Y), "device 'cuda:99' cannot be used"),
    ],
)
def test_a_failed_fit_says_why_and_keeps_the_model(params, data, message):
    model = small(crf=False).fit(X[:2], Y[:2])
    before, good = flat_proba(model, X), model.get_params()
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*data)
    np.testing.assert_array_equal(flat_proba(model.set_params(**good), X), before)


def test_device_0_is_the_first_accelerator_and_not_the_cpu(monkeypatch):
    """As on a machine that has one, where torch makes a tensor for that number."""
    on_gpu = SimpleNamespace(item=lambda: 1.0, device=torch.device("cuda:0"))
    monkeypatch.setattr(torch, "ones", lambda *_, device: on_gpu)
    assert checked_device(0) == on_gpu.device


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("crf", [True, False])
def test_a_model_from_the_gpu_opens_on_the_cpu(crf, tmp_path):
    small(crf=crf, device="cuda", max_epochs=5).fit(X, Y, X, Y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(X).tolist() == model.set_params(device="cuda").predict(X).tolist() == Y


@pytest.mark.parametrize("seed", [None, 0])
def test_buckets_hold_each_sequence_once_within_the_size(seed):
    lengths = np.array([0, 1000, *np.random.default_rng(0).integers(0, 40, 500)])
    groups = buckets(lengths, 256, None if seed is None else np.random.default_rng(seed))
    assert sorted(np.concatenate(groups)) == np.flatnonzero(lengths).tolist()
    cells = [len(group) * lengths[group].max() for group in groups]
    assert sorted(cells)[-2] <= 256 and sum(cells) < 1.25 * lengths.sum()


@pytest.mark.parametrize("scheme", ["IOB1", "BIO", "BMES"])
def test_swapped_entities_keep_their_types_and_context(scheme):
    spans = [[Span(0, 2, "A"), Span(2, 5, "A"), Span(6, 7, "B")], [], [Span(1, 5, "A"), Span(5, 6, "B")]] * 5
    rows = [from_spans(row, 8 if row else 0, scheme) for row in spans]
    labels, ids = np.unique(np.concatenate(rows), return_inverse=True)
    offsets = np.cumsum([0, *map(len, rows)])
    swap = EntitySwap(Grammar(labels.tolist()), ids, offsets)
    assert swap(0, np.random.default_rng(0))[0].tolist() == list(range(len(ids)))
    places, new_offsets = swap(1, np.random.default_rng(0))
    assert new_offsets.tolist() != offsets.tolist()
    outside = labels[ids] == "O"
    assert places[outside[places]].tolist() == np.flatnonzero(outside).tolist()
    for old, row in zip(spans, np.split(labels[ids[places]], new_offsets[1:-1]), strict=True):
        new = to_spans(row.tolist(), scheme)
        assert [span.label for span in new] == [span.label for span in old]
        assert from_spans(new, len(row), scheme) == row.tolist()
