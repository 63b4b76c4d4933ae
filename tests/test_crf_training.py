"""What `CRF.fit` takes, refuses and remembers."""

import _thread
import math
import pickle
import threading
import weakref

import numpy as np
import pytest
from reference import KINDS, enumerated_loss, toy, weights_of
from scipy import sparse

from crfcore import CRF, Template, load
from crfcore.metrics import entity_f1_score
from crfcore.models.crf import likelihood
from crfcore.optimize import lbfgs

TIGHT = {"epsilon": 1e-9, "delta": 1e-13}
DICTS = [[{"a": 1}, {"b": 1}]], [["p", "q"]]
WORDS = [["John", "lives", "here"]], [["B-PER", "O", "O"]]
CHARACTERS = ["张三在北京"], [["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]]


def assert_same_model(first, second):
    assert first.classes_ == second.classes_
    assert first.objective_ == pytest.approx(second.objective_, rel=1e-9)
    for ours, theirs in zip(weights_of(first), weights_of(second), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


# Input


def test_a_newline_in_a_value_round_trips(tmp_path):
    crf = CRF().fit([[{"w": "a\nb"}, {"w": "\r\n"}, {"": ""}]], [["p", "q\n", ""]])
    crf.save(tmp_path / "m")
    assert crf.state_features_.keys() == {("w:a\nb", "p"), ("w:\r\n", "q\n"), (":", "")}
    assert load(tmp_path / "m").state_features_ == crf.state_features_


def test_items_become_crfsuites_attributes():
    item = {"s": "v", b"b": b"v", "n": {"m": {"k": 2.5}}, "l": ["x", "y"], "t": True, "s:v": 2, "长": "é😀"}
    flat = {"s:v": 3, "b:v": 1, "n:m:k": np.float32(2.5), "l:x": 1, "l:y": np.True_, "t": 1, "长:é😀": 1}
    assert_same_model(*(CRF(**TIGHT).fit([[first, {"z": 1}]], ["pq"]) for first in (item, flat)))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([{"a": 1, "b": 1}, {"a": 2, "b": 1}], ["NN", "VB"], "a level of nesting is missing"),
        ([[{"a": 1}]], [3], "a level of nesting is missing"),
        ([[{"a": 1}]], ["NN"], "a level of nesting is missing"),
        ("abc", ["abc"], "X must be a list of sequences"),
        (["John lives"], [["B", "O"]], "split it into words"),
        ([[{}, {}]], [["a", math.nan]], "sequence 0, position 1: the label is NaN"),
        ([[{}, {}]], [["a", set()]], "sequence 0, position 1: an empty set"),
        ([[{}, {}]], [[None, None]], "no token in y has a label"),
        ([[{}], [{"v": np.array([1, np.nan])}]], ["a", "b"], "sequence 1, position 0: feature 'v:1'"),
        ([[{"v": [1, 2]}, {"v": [1]}]], ["ab"], "position 1: feature 'v' must be a vector of 2"),
        ([np.eye(2), np.array([[0, np.inf]])], ["ab", "a"], "sequence 1, position 0: feature '1'"),
        ([sparse.csr_array([[0, 1], [np.nan, 0]])], ["ab"], "sequence 0, position 1: feature '0'"),
        ([np.eye(2), np.eye(3)], ["ab", "abc"], "sequence 1 .* 2 numbers"),
        ([[{"a": 1}, "word"]], ["ab"], "sequence 0, position 1: .* feature dicts"),
        ([[{"v": 1e308}, {"v": 1e308}, {"v": -1e308}]], ["aab"], "too large"),
    ],
)
def test_bad_training_data(X, y, message):
    with pytest.raises(ValueError, match=message):
        CRF().fit(X, y)


@pytest.mark.parametrize(
    ("data", "X", "takes"),
    [
        (DICTS, [["John", "lives"]], "feature dicts"),
        (DICTS, ["John"], "feature dicts"),
        (DICTS, [np.eye(2)], "feature dicts"),
        (CHARACTERS, "张三在北京", "characters"),
        (CHARACTERS, [["张三", "在"]], "characters"),
        (WORDS, ["John lives here"], "words"),
        (WORDS, DICTS[0], "words"),
        (WORDS, [[["John", "NNP"]]], "words"),
        (([np.eye(2)], ["ab"]), DICTS[0], "matrices"),
    ],
)
def test_another_kind_of_input_is_refused(data, X, takes):
    crf = pickle.loads(pickle.dumps(CRF().fit(*data)))
    with pytest.raises(ValueError, match=f"This model takes {takes}"):
        crf.predict(X)


def test_characters_with_whole_numbers_take_longer_numbers():
    crf = CRF(c2=0.01).fit([[*"他生于", "1990", *"年的北京" * 6]], [["O"] * 3 + ["N"] + ["O"] * 24])
    longer, as_long = (crf.predict_marginals_single([*"他生于", number]) for number in ("20010", "2001"))
    assert longer == as_long
    assert crf.predict_single("北京") == ["O", "O"]


def test_iob1_under_bio_is_named():
    with pytest.raises(ValueError, match="IOB1"):
        CRF(scheme="BIO").fit(
            WORDS[0] * 3, [["I-PER", "O", "I-LOC"], ["I-PER", "B-PER", "O"], ["O", "O", "I-LOC"]]
        )


def test_a_generator_is_read_once_and_not_held():
    class Item(dict):
        pass

    X, y, _, _ = toy("everything", 200)
    seen, most = [], 0

    def sequences():
        nonlocal most
        for xseq in X:
            items = [Item(item) for item in xseq]
            seen.extend(map(weakref.ref, items))
            most = max(most, sum(item() is not None for item in seen))
            yield iter(items)

    assert weights_of(CRF().fit(sequences(), iter(y))) == weights_of(CRF().fit(X, y))
    assert most <= 20 < len(seen)


# Dense features


def test_every_form_of_the_same_numbers_gives_one_model():
    X, y, _, _ = toy("arrays")
    expected = CRF(**TIGHT).fit(X, y)
    forms = [
        np.asfortranarray,
        sparse.csr_matrix,
        sparse.coo_array,
        lambda x: sparse.csr_matrix(x).todense(),
        lambda x: sparse.csc_array(x) if len(x) % 2 else x,
    ]
    for form in forms:
        Z = [form(x) for x in X]
        assert_same_model(CRF(all_possible_states=True, **TIGHT).fit(Z, y), expected)
        assert np.vstack(expected.predict_proba(Z)) == pytest.approx(np.vstack(expected.predict_proba(X)))
        assert expected.explain(Z[0])[0].score == pytest.approx(expected.explain(X[0])[0].score)


def test_a_vector_equals_its_entries():
    X, y, _, _ = toy("vectors")
    entries = [[{**x, "v": dict(zip("012", x.get("v", ()), strict=False))} for x in xseq] for xseq in X]
    crf = CRF(all_possible_states=True, **TIGHT).fit(X, y)
    assert_same_model(crf, CRF(all_possible_states=True, **TIGHT).fit(entries, y))
    assert np.vstack(crf.predict_proba(entries)) == pytest.approx(np.vstack(crf.predict_proba(X)))


@pytest.mark.parametrize("kind", ["plain", "vectors"])
def test_an_unknown_vector_is_ignored(kind):
    crf = CRF().fit(*toy(kind)[:2])
    assert crf.predict_marginals_single([{"w": "w1", "new": [1.0, 2.0]}]) == crf.predict_marginals_single(
        [{"w": "w1"}]
    )


# Edge features and partial labels


def flips(n, seed):
    """The label starts as "0", and flips exactly at each "x"."""
    rng = np.random.default_rng(seed)
    X = [["s", *rng.choice(["x", "y", "z"], length).tolist()] for length in rng.integers(1, 15, n)]
    return X, [[str(count % 2) for count in np.cumsum(np.array(xseq) == "x")] for xseq in X]


@pytest.mark.parametrize("by_template", [True, False])
def test_a_label_that_flips_needs_edge_features(by_template):
    (X, y), (X_test, y_test) = flips(60, 0), flips(60, 1)
    fixed, varying = {"template": Template("U:%x[0,0]\nB")}, {"template": Template("U:%x[0,0]\nB:%x[0,0]")}
    if not by_template:
        X, X_test = ([[{"w": token} for token in xseq] for xseq in part] for part in (X, X_test))
        fixed, varying = {}, {"edge_features": ["w"]}
    assert CRF(**fixed).fit(X, y).score(X_test, y_test) < 0.8
    assert pickle.loads(pickle.dumps(CRF(**varying).fit(X, y))).score(X_test, y_test) == 1


def test_edge_features_name_whole_keys():
    crf = CRF(edge_features=["w"]).fit([[{}, {"w": "a", "word": "a"}]], ["pq"])
    assert crf.edge_features_.keys() == {("w:a", "p", "q")}
    with pytest.raises(ValueError, match="no item in X has that key"):
        CRF(edge_features=["wo"]).fit([[{"word": "a"}]], ["p"])


def test_partial_tokens_are_counted_and_make_no_weights():
    crf = CRF().fit([[{"a": 1}, {"b": 1}, {"c": 1}, {"d": 1}]], [["p", None, {"p", "q"}, {"q"}]])
    assert crf.state_features_.keys() == {("a", "p"), ("d", "q")}
    assert crf.training_log_.n_partial_tokens == 2


# Sample weights


@pytest.mark.parametrize("kind", ["values", "edges", "partial", "vectors", "matrices"])
def test_weight_two_is_a_repeat_and_zero_a_removal(kind):
    X, y, _, edges = toy(kind)
    counts = np.arange(len(X)) % 3
    if kind != "matrices":
        X[0], y[0] = [{"unique": 1}], ["unique"]
    repeated = (
        [row for row, count in zip(rows, counts, strict=True) for _ in range(count)] for rows in (X, y)
    )
    params = {"edge_features": edges, "min_freq": 2, **TIGHT}
    assert_same_model(CRF(**params).fit(X, y, sample_weight=counts), CRF(**params).fit(*repeated))


@pytest.mark.parametrize(
    "weights", [[1, 1], [], [-1], [math.nan], [[1]], [0], 1, "1", {0: 1}, [1e308], ["a"]]
)
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match=r"sample_weight|nothing to train on"):
        CRF().fit(*DICTS, sample_weight=weights)


# Warm start and early stopping


@pytest.mark.parametrize("kind", ["values", "edges", "vectors", "arrays"])
def test_warm_start_with_new_features_and_labels(kind):
    X, y, _, edges = toy(kind, 60)
    crf = CRF(edge_features=edges, warm_start=True, **TIGHT).fit(X, y)
    old, before = pickle.loads(pickle.dumps(crf)), crf.tagger_
    new = (
        np.eye(3)[:2]
        if kind == "arrays"
        else [{"w": "new", "e": "r"}, {"w": "w1", "u": [1.0, 2.0], "e": "r"}]
    )
    X, y = [*X, new], [*y, ["d", "a"]]
    assert_same_model(crf.fit(X, y), CRF(edge_features=edges, **TIGHT).fit(X, y))
    assert before.labels() == old.classes_ == crf.classes_[:3]
    assert old.set_params(max_iterations=1).fit(X, y).objective_ < (
        CRF(edge_features=edges, max_iterations=1).fit(X, y).objective_
    )


def test_warm_start_keeps_what_the_new_data_lacks():
    crf = CRF(warm_start=True, c2=0.001).fit(*WORDS)
    crf.set_params(max_iterations=1).fit([["Paris"]], [["B-LOC"]])
    assert crf.classes_ == ["B-PER", "O", "B-LOC"]
    assert crf.predict_single(WORDS[0][0]) == WORDS[1][0]


def test_a_failed_warm_start_changes_nothing():
    crf = CRF(warm_start=True).fit(*WORDS)
    before = pickle.dumps(crf)
    with pytest.raises(ValueError, match="This model takes words"):
        crf.fit([["Paris"], [{"a": 1}]], [["B-LOC"], ["O"]])
    assert pickle.dumps(crf) == before
    with pytest.raises(ValueError, match="template"):
        crf.set_params(template=Template("U:%x[0,0]")).fit(*WORDS)


@pytest.mark.parametrize("entities", [False, True])
def test_early_stopping_keeps_the_best_weights(entities):
    (X, y, _, _), (X_dev, y_dev, _, _) = toy("values", 25), toy("values", 80, seed=1)
    if entities:
        tags = {"a": "O", "b": "B-X", "c": "B-Y"}
        y, y_dev = ([[tags[label] for label in row] for row in rows] for rows in (y, y_dev))
    crf = CRF(c2=1e-3, early_stopping=4).fit(X, y, X_dev, y_dev)
    log = crf.training_log_
    history = [entry["entity_f1" if entities else "item_accuracy_float"] for entry in log.iterations]
    score = entity_f1_score(y_dev, crf.predict(X_dev)) if entities else crf.score(X_dev, y_dev)
    assert (log.stop_reason, crf.n_iter_) == ("early_stopping", log.best_iteration + 4)
    assert score == pytest.approx(max(history)) == history[log.best_iteration - 1]
    penalty = 1e-3 * sum(w**2 for part in weights_of(crf) for w in part.values())
    assert crf.objective_ == pytest.approx(enumerated_loss(weights_of(crf), crf.classes_, X, y) + penalty)


@pytest.mark.parametrize("value", [True, -1, "yes"])
def test_early_stopping_that_cannot_work(value):
    with pytest.raises(ValueError, match="early_stopping"):
        CRF(early_stopping=value).fit(*DICTS)


# Threads and interrupts


@pytest.mark.parametrize("c1", [0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
def test_files_are_the_same_on_any_number_of_threads(kind, c1, tmp_path, monkeypatch):
    monkeypatch.setattr(likelihood, "SMALLEST_SHARD", 40)
    monkeypatch.setattr(likelihood, "SHARD_SCORES", 1000)
    X, y, weights, edges = toy(kind, 100)
    files = set()
    for n_jobs in (1, 2, 5):
        crf = CRF(c1=c1, max_iterations=16, edge_features=edges, n_jobs=n_jobs)
        crf.fit(X, y, sample_weight=weights).save(tmp_path / "m")
        files.add((tmp_path / "m").read_bytes())
    assert len(files) == 1


def test_the_optimisers_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(lbfgs, "BLOCKS_FOR_A_THREAD", 1)
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5000, (500, 10)).astype(str).tolist(), rng.integers(0, 5, (500, 10)).tolist()
    first, second = (CRF(max_iterations=16, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert len(first.state_features_) > 30_000
    assert weights_of(first) == weights_of(second)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_leaves_the_old_model_and_no_threads(n_jobs, monkeypatch):
    monkeypatch.setattr(likelihood, "SMALLEST_SHARD", 40)
    monkeypatch.setattr(likelihood, "SHARD_SCORES", 200)
    crf, threads = CRF(n_jobs=n_jobs).fit(*DICTS), set(threading.enumerate())
    add_gradient, calls = likelihood.Shard.add_gradient, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 30:
            _thread.interrupt_main()
        return add_gradient(*arguments)

    monkeypatch.setattr(likelihood.Shard, "add_gradient", interrupted)
    with pytest.raises(KeyboardInterrupt):
        crf.fit(*toy("plain", 150)[:2])
    assert len(calls) < 60
    assert crf.score(*DICTS) == 1
    assert set(threading.enumerate()) <= threads
