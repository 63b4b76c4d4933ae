"""The default recipe for the built-in features: its steps against enumeration, and what users rely on."""

import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp

from crfcore import CRF, Template, load
from crfcore._kernels import float32 as kernels
from crfcore._threads import Pool
from crfcore.features.builtin import BIAS
from crfcore.features.rows import Rows, SparseRows
from crfcore.metrics import entity_f1_score, flat_accuracy_score
from crfcore.models.crf import adagrad, course, familiar, study
from crfcore.models.crf.data import LocalData
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.recipe import Recipe
from crfcore.models.labels import LabelEncoder
from crfcore.models.states import States
from crfcore.schemes import convert, to_spans

N_ATTRIBUTES = 12


def random_course(random, labels, scheme, partial, n_dense):
    lengths = random.integers(0, 7, 9)
    rows = [[labels[i] for i in random.integers(len(labels), size=n)] for n in lengths]
    if partial:
        rows = [[random.choice([label, label, None, set(labels[:2])]) for label in row] for row in rows]
    targets = LabelEncoder(labels).targets(rows)
    offsets, n = np.append(0, lengths.cumsum()), lengths.sum()
    entries = np.append(0, random.integers(0, 5, n).cumsum())
    ids = random.integers(N_ATTRIBUTES, size=entries[-1], dtype=np.int32)
    sparse = SparseRows(entries, ids, random.normal(size=len(ids)) if n_dense else None)
    dense = random.normal(size=(n, n_dense)) if n_dense else None
    data = Dataset(Rows(offsets, sparse, dense), targets, None, np.arange(n_dense))
    pieces, _ = course.cut(offsets)
    shares = random.uniform(0.5, 1, len(pieces) - 1)
    return course.make_course(data, pieces, shares, States(labels, scheme), scheme, course.Tuning(), random)


def enumerated_step(course, w, pieces, seed):
    """The loss, and its gradient by w, whose rows are transitions, dense columns, and attributes."""
    n = w.shape[1]
    sparse, dense, prior = course.rows.sparse, course.rows.dense, course.prior[:, :n].astype(float)
    n_dense = 0 if dense is None else dense.shape[1]
    loss, gradient, sparse_seed, dense_seed = 0, np.zeros_like(w), seed, seed
    for piece in pieces:
        tokens = np.arange(course.offsets[piece], course.offsets[piece + 1])
        x = np.zeros((len(tokens), len(w)))
        for t, token in enumerate(tokens):
            for k in range(sparse.offsets[token], sparse.offsets[token + 1]):
                value = 1 if sparse.values is None else sparse.values[k]
                x[t, n + n_dense + sparse.ids[k]] += value * course.keep[sparse_seed % len(course.keep)]
                sparse_seed += 1
            if n_dense:
                x[t, n : n + n_dense] = (
                    dense[token] * course.dense_noise[dense_seed % len(course.keep) :][:n_dense]
                )
                dense_seed += n_dense + 1
        paths, places = np.array(list(product(range(n), repeat=len(tokens)))), np.arange(len(tokens))
        scores = (x @ w)[places, paths].sum(1) + (w[:n] + prior[:n])[paths[:, :-1], paths[:, 1:]].sum(1)
        scores += prior[n, paths[:, 0]] if course.is_edge[piece] else 0
        scores += prior[n + 1, paths[:, -1]] if course.is_edge[piece + 1] else 0
        residuals = np.zeros((len(tokens), n))
        for sign, extra in (1, course.costs), (-1, course.allowed):
            totals = scores + extra[course.targets[tokens], paths].sum(1, dtype=float)
            loss += sign * course.shares[piece] * logsumexp(totals)
            masses = sign * course.shares[piece] * np.exp(totals - logsumexp(totals))[:, None]
            np.add.at(residuals, (places, paths), masses)
            np.add.at(gradient, (paths[:, :-1], paths[:, 1:]), masses)
        residuals[-residuals.min(1) < course.negligible] = 0
        gradient += x.T @ (residuals if course.sharing is None else residuals @ course.sharing[:, :n])
    return loss, gradient


@pytest.mark.parametrize(
    ("labels", "scheme"), [(["x", "y", "z"], None), (["O", "B-a", "I-a", "B-b", "I-b"], "BIO")]
)
@pytest.mark.parametrize(("partial", "n_dense"), [(False, 0), (True, 0), (False, 5), (True, 5)])
def test_steps_match_enumeration(labels, scheme, partial, n_dense, monkeypatch):
    monkeypatch.setattr(course, "LONGEST_PIECE", 3)
    random = np.random.default_rng(n_dense + partial)
    made = random_course(random, labels, scheme, partial, n_dense)
    made = made._replace(prior=np.where(made.prior == course.ILL_FORMED, np.float32(-2), made.prior))
    learner, n = kernels.AdaGradLearner(made, N_ATTRIBUTES, N_ATTRIBUTES), len(made.prior) - 2
    w, squares = np.zeros((2, n + n_dense + N_ATTRIBUTES, n))
    rates = np.repeat([0.3, 0.3 * made.dense_rate, 0.3], [n, n_dense, N_ATTRIBUTES])[:, None]
    for size in 4, 1, 3, 4, 2, 4:
        pieces = random.permutation(len(made.shares))[:size]
        pieces = pieces[np.argsort(-np.diff(made.offsets)[pieces])]
        seed = random.integers(course.NOISE_PERIOD - 20, course.NOISE_PERIOD)
        loss, gradient = enumerated_step(made, w, pieces, seed)
        squares += gradient**2
        w -= rates * gradient / np.sqrt(squares + made.damping)
        assert learner.run(pieces, np.array([seed]), np.array([0.3])) == pytest.approx(loss, rel=1e-4)
        rows = np.concatenate([1 + np.arange(n + n_dense), learner.places[:, 0]])
        np.testing.assert_allclose(learner.table[rows, 0, :n], w, atol=2e-4)
    assert np.abs(w).max() > 0.3


def test_pieces_cover_the_sequences_evenly():
    offsets, sequences = course.cut(np.array([0, 0, 5, 5, 5 + 2 * course.LONGEST_PIECE + 1]))
    assert sequences.tolist() == [1, 3, 3, 3]
    assert offsets[:2].tolist() == [0, 5] and offsets[-1] == 5 + 2 * course.LONGEST_PIECE + 1
    assert np.ptp(np.diff(offsets[1:])) <= 1


def names(n_sequences, seed):
    """Sentences whose names are mostly new, and follow cues that are not always right."""
    random = np.random.default_rng(seed)
    X, y = [], []
    for _ in range(n_sequences):
        tokens, tags = [], []
        for _ in range(random.integers(2, 5)):
            kind = random.choice(["PER", "LOC", "O"])
            cues = {"PER": ["mr", "by", "the"], "LOC": ["in", "by", "in"], "O": ["the", "in", "a"]}[kind]
            words = [f"w{random.integers(3000)}" for _ in range(random.integers(1, 3))]
            is_upper = random.random() < (0.15 if kind == "O" else 0.9)
            tokens += [str(random.choice(cues)), *(word.upper() if is_upper else word for word in words)]
            tags += ["O", *(kind if kind == "O" else f"{'BI'[i]}-{kind}" for i in range(len(words)))]
        X.append(tokens)
        y.append(tags)
    return X, y


X, y = names(1500, 0)
X_test, y_test = names(1500, 1)


def f1(crf):
    return entity_f1_score(y_test, crf.predict(X_test))


@pytest.fixture(scope="module")
def crf():
    return CRF(n_jobs=1).fit(X, y)


def test_it_does_as_well_as_the_likelihood_where_labels_are_noisy(crf):
    assert f1(crf) > f1(CRF(algorithm="lbfgs").fit(X, y)) - 0.005


def excess_confidence(crf):
    pairs = zip(crf.predict_spans(X_test), map(to_spans, y_test), strict=True)
    stated, is_right = np.array([(s.probability, s in gold) for spans, gold in pairs for s in spans]).T
    assert is_right.mean() < 0.9
    return stated.mean() - is_right.mean()


def test_span_probabilities_are_calibrated(crf):
    assert abs(excess_confidence(crf)) < 0.03


def test_only_the_users_labels_show(crf, tmp_path):
    labels = list(dict.fromkeys(label for row in y for label in row))
    assert crf.classes_ == labels
    assert len(crf._model.states) == 9
    assert {label for _, label in crf.state_features_} == set(labels)
    assert {label for step in crf.transition_features_ for label in step} == set(labels)
    crf.save(tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(crf)):
        assert copy.predict_marginals_single(X_test[0]) == crf.predict_marginals_single(X_test[0])


def test_threads_change_nothing_and_the_seed_does(crf):
    assert np.array_equal(CRF(n_jobs=2).fit(X, y)._model.weights, crf._model.weights)
    assert not np.array_equal(CRF(random_state=1).fit(X, y)._model.weights, crf._model.weights)


def test_pruning_costs_little(crf, monkeypatch):
    monkeypatch.setattr(adagrad, "FEWEST_PRUNED", np.inf)
    whole = CRF().fit(X, y)
    assert len(crf._model.weights) < len(whole._model.weights) / 2
    assert f1(crf) > f1(whole) - 0.003


def test_a_large_model_loses_its_weakest_attributes(crf, monkeypatch):
    monkeypatch.setattr(adagrad, "MANY_ATTRIBUTES", 100)
    monkeypatch.setattr(adagrad, "WORTH_A_NAME", 1.2)
    small = CRF().fit(X, y)
    assert small.num_attributes_ < crf.num_attributes_
    assert f1(small) > f1(crf) - 0.003


def test_the_bias_of_familiar_words_ends_in_their_weights():
    data = LocalData.read(X[:300], y[:300], Recipe())
    syllabus = study.Syllabus(States(data.labels, "BIO"), "BIO", course.Tuning())
    made = data.study(syllabus, np.random.default_rng(0), Pool(1))
    n_names = len(data.extractor.names)
    tokens = [token for row in X[:300] for token in row]
    ids = data.dataset.rows.sparse.ids.reshape(len(tokens), -1)
    is_familiar = [tokens.count(token.lower()) > token.islower() for token in tokens]
    assert (ids == n_names).any(axis=1).tolist() == is_familiar

    made.take_pass(0.4, 0.2)
    trained, final = np.zeros((2, n_names + 1, len(syllabus.states)))
    for weights, learned in (trained, made.main.learned()), (final, made.learned()):
        weights[learned.attributes] = learned.rows[:, 0]
    bias = data.extractor.names.ids([BIAS])[0]
    assert np.ptp(trained[bias] - trained[n_names]) > 0.1
    rows = data.extractor.encode(X_test[:50]).sparse
    for t, token in enumerate(token for row in X_test[:50] for token in row):
        own = rows.ids[rows.offsets[t] : rows.offsets[t + 1]]
        as_in_training = np.where((own == bias) & (token.lower() in tokens), n_names, own)
        assert np.ptp(final[own].sum(axis=0) - trained[as_in_training].sum(axis=0)) < 1e-5


def test_weights_lie_on_the_grid(crf):
    assert not (crf._model.weights % adagrad.GRID).any()


@pytest.mark.parametrize("given", [{"c2": 0.1}, {"algorithm": "lbfgs"}, {"min_freq": 0}, {"delta": 1e-3}])
def test_a_parameter_of_the_objective_gives_that_objective(given):
    crf = CRF(**given, scheme="none").fit(X[:50], y[:50])
    penalty = 0.1 * (crf._model.weights**2).sum()
    assert crf._model.states == crf.classes_
    assert crf.objective_ == pytest.approx(penalty - crf.log_probability(X[:50], y[:50]).sum(), rel=1e-5)


def test_the_scheme_of_the_labels_hardly_matters(crf):
    for scheme in "BIOES", "IOB1":
        other = CRF().fit(X, [convert(row, "BIO", scheme) for row in y])
        assert entity_f1_score(y_test, other.predict(X_test)) == pytest.approx(f1(crf), abs=0.015)


def test_partial_labels(crf):
    random = np.random.default_rng(0)
    partial = [[None if random.random() < 0.3 else label for label in row] for row in y]
    assert f1(CRF().fit(X, partial)) > f1(crf) - 0.03


def test_light_sequences_count_for_little(crf):
    wrong = [[label.replace("PER", "LOC") for label in row] for row in y]
    assert f1(CRF().fit(X + X, wrong + y, sample_weight=[1e-3] * len(X) + [1] * len(X))) > f1(crf) - 0.02
    assert f1(CRF().fit(X + X, wrong + y, sample_weight=[50] * len(X) + [1] * len(X))) < f1(crf) - 0.1


@pytest.mark.parametrize("first", [{}, {"c2": 0.1}])
@pytest.mark.parametrize("second", [{}, {"c2": 0.1}])
def test_a_warm_start_keeps_what_was_learned(first, second):
    crf = CRF(warm_start=True, **first).fit(X[:500], y[:500])
    before = f1(crf)
    crf.set_params(**{"c2": None, **second, "max_iterations": None if not second else 1})
    crf.fit([["on", "Monday"]], [["O", "B-DAY"]])
    assert crf.classes_[-1] == "B-DAY"
    assert f1(crf) > before - 0.15
    if not second:
        assert crf.predict_single(["on", "Monday"]) == ["O", "B-DAY"]


def test_a_warm_start_from_the_first_format():
    crf = load(Path(__file__).parent / "data/version-1/crf-characters.model")
    labels = crf.predict_single("张敏在北京")
    crf.set_params(**CRF(warm_start=True, template=Template.default()).get_params()).fit(
        ["张敏在北京"], [labels]
    )
    assert "learning_rate" in crf.training_log_.last_iteration
    assert crf.predict_single("张敏在北京") == labels


def test_passes_are_logged_and_limited():
    seen = []
    crf = CRF(max_iterations=3, early_stopping=2)
    crf.fit(X[:200], y[:200], X_test[:200], y_test[:200], callback=seen.append)
    assert [entry["num"] for entry in seen] == [1, 2, 3]
    assert entity_f1_score(y_test[:200], crf.predict(X_test[:200])) == max(
        entry["entity_f1"] for entry in seen
    )


def test_a_full_table_keeps_the_features_that_it_has(crf, monkeypatch):
    monkeypatch.setattr(study, "CELLS_FOR_AN_ENTRY", 0)
    monkeypatch.setattr(study, "FEWEST_CELLS", 16 * 1000)
    assert f1(CRF().fit(X, y)) > f1(crf) - 0.03
    monkeypatch.setattr(familiar, "suits", lambda *_: False)  # those words get weights without a step
    assert CRF().fit(X, y).num_attributes_ <= 16 * 1000 // kernels.padded(9)


def test_one_long_sequence_with_weak_signals():
    def genome(seed):
        random = np.random.default_rng(seed)
        regions = np.cumsum(random.random(40_000) < 0.005) % 2
        is_strong = random.random(len(regions)) < np.where(regions, 0.65, 0.35)
        bases = np.array(list("ATGC"))[2 * is_strong + random.integers(2, size=len(regions))]
        return ["".join(bases)], [regions.tolist()]

    X_new, y_new = genome(1)
    default, exact = (CRF(algorithm=name).fit(*genome(0)).predict(X_new) for name in (None, "lbfgs"))
    assert flat_accuracy_score(y_new, default) > flat_accuracy_score(y_new, exact) - 0.015


def test_many_labels_that_start_equally_unlikely():
    words = [
        [f"w{number}" for number in np.random.default_rng(seed).integers(150, size=10)] for seed in range(99)
    ]
    assert CRF().fit(words, words).score(words, words) == 1


def test_a_wild_rate_loses_no_paths(crf, monkeypatch):
    monkeypatch.setattr(adagrad, "TUNING", course.Tuning(rate=3, wrong=15, passes=8))
    assert f1(CRF().fit(X, y)) > f1(crf) - 0.1


def test_the_changes_of_partitions_are_averaged():
    pytest.importorskip("distributed")
    from crfcore.distributed.study import Mixture

    def learned(attributes, *rows):
        return study.Learned(
            np.array(attributes), np.float32(rows)[..., None], np.float32(rows[:1])[..., None]
        )

    mixture = Mixture(learned([0], [10, 5]), 2)
    mixture.add(learned([0, 1], [2 * 1, 1], [7 * 4, 4]))
    mixture.add(learned([0], [6 * 3, 3]))
    result = mixture.result()
    assert result.rows[..., 0].tolist() == [[10 + 1.5 * 5, 5 + 2], [7, 4]]
    assert result.transitions[..., 0].tolist() == [[10 + 5, 5 + 2]]


def test_a_cluster_comes_close(crf):
    bag = pytest.importorskip("dask.bag").from_sequence(list(zip(X, y, strict=True)), npartitions=3)
    cluster = pytest.importorskip("distributed")
    from crfcore import distributed

    with cluster.Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None):
        mixed = distributed.fit(CRF(warm_start=True, max_iterations=8), bag)
        assert mixed._model.states == crf._model.states
        assert f1(mixed) > f1(crf) - 0.015
        assert abs(excess_confidence(mixed)) < 0.03
        tiny = pytest.importorskip("dask.bag").from_sequence([(["on", "Monday"], ["O", "B-DAY"])] * 2)
        assert f1(distributed.fit(mixed, tiny)) > f1(crf) - 0.15
        assert mixed.predict_single(["on", "Monday"]) == ["O", "B-DAY"]


@pytest.mark.parametrize("labels", [["O"], ["B-a"], ["x", "y"], ["B-a", "I-a", "O"], [3, 1, 2]])
def test_one_sentence_is_learned(labels):
    words = ["one", "two", "three"][: len(labels)]
    assert CRF().fit([words, []], [labels, []]).predict_single(words) == labels
