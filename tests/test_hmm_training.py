"""Learning an HMM: counting, smoothing, Baum-Welch and partial labels."""

import gzip
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from crfcore import HMM
from crfcore.metrics import entity_f1_score

TRUTH = (
    np.array([0.6, 0.3, 0.1]),
    np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]]),
    np.array([[0.7, 0.2, 0.05, 0.03, 0.02], [0.05, 0.1, 0.7, 0.1, 0.05], [0.02, 0.03, 0.05, 0.3, 0.6]]),
)


def parameters(hmm):
    return hmm.startprob_, hmm.transmat_, hmm.emissionprob_


def random_parameters(n_states, n_symbols, seed=0):
    rng = np.random.default_rng(seed)
    return [
        rng.dirichlet(np.ones(n), size)
        for n, size in [(n_states, None), (n_states,) * 2, (n_symbols, n_states)]
    ]


def assert_same(first, second, atol=1e-12):
    for a, b in zip(first, second, strict=True):
        assert_allclose(a, b, atol=atol, rtol=0)


def assert_stochastic(hmm):
    assert hmm.emissionprob_.shape == (len(hmm.classes_), len(hmm.symbols_))
    for table in parameters(hmm):
        assert table.min() >= 0
        assert_allclose(table.sum(-1), 1, atol=1e-12, rtol=0)


def hide(y, share, seed=0):
    rng = np.random.default_rng(seed)
    return [[None if rng.random() < share else label for label in labels] for labels in y]


@pytest.fixture(scope="module")
def samples():
    return HMM.from_parameters(*TRUTH).sample([40] * 300)


def test_counting_gives_the_ratios_of_counts():
    X = [["a", "b", "a"], [], ["b", "c"], ["a", "a", "c"]]
    y = [["P", "Q", "P"], [], ["Q", "R"], ["P", "P", "Q"]]
    hmm = HMM(smoothing=0).fit(iter(X), iter(y))
    assert (hmm.classes_, hmm.symbols_) == (["P", "Q", "R"], ["a", "b", "c"])
    assert hmm.startprob_.tolist() == [2 / 3, 1 / 3, 0]
    assert hmm.transmat_.tolist() == [[1 / 3, 2 / 3, 0], [1 / 2, 0, 1 / 2], [1 / 3] * 3]
    assert hmm.emissionprob_.tolist() == [[1, 0, 0], [0, 2 / 3, 1 / 3], [0, 0, 1]]
    assert (hmm.n_iter_, hmm.converged_, hmm.history_) == (0, True, [])


def test_the_unseen_share_is_that_of_the_symbols_seen_once():
    X = [["the", f"word{n}"] for n in range(1000)] + [["the", "dog"]] * 3000
    hmm = HMM().fit(X, [["D", "N"]] * 4000)
    assert hmm.symbols_[-1] is None
    assert_allclose(hmm.emissionprob_[:, -1], [0, 1000 / (4000 + 1000)], atol=0.01)
    assert all(table.min() > 0 for table in parameters(hmm))
    assert_stochastic(hmm)


def test_unseen_tokens_are_tagged_by_their_form():
    words = {
        "ING": "walking talking singing eating",
        "LY": "slowly gladly badly sadly",
        "NAME": "Anna Piet Maria John",
        "NUM": "12 345 6 7890",
        "HAN": "北京 上海 广州 天津",
    }
    pairs = [([word], [label]) for label, text in words.items() for word in text.split()]
    hmm = HMM().fit(*zip(*pairs, strict=True))
    unseen = [["jumping"], ["quickly"], ["Sally"], ["2027"], ["重庆"]]
    assert [labels[0] for labels in hmm.predict(unseen)] == list(words)
    share = hmm.startprob_ @ hmm.emissionprob_[:, -1]
    assert 0 < np.exp(hmm.log_likelihood([*unseen, ["?!"]])).sum() <= share


@pytest.mark.parametrize(("n_states", "n_symbols"), [(1, 2), (3, 5), (28, 60)])
def test_agrees_with_hmmlearn(n_states, n_symbols):
    peer = pytest.importorskip("hmmlearn.hmm").CategoricalHMM(n_states, n_iter=1, init_params="")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = start = random_parameters(n_states, n_symbols)
    hmm = HMM.from_parameters(*start, max_iterations=1, tol=0)
    lengths = [1, 2, 50, 7, 300, *range(1, 130)]
    X, _ = hmm.sample(lengths)
    column = np.concatenate(X)[:, None]
    assert_allclose(hmm.log_likelihood(X), [peer.score(np.c_[x]) for x in X], atol=1e-9, rtol=0)
    assert_allclose(np.vstack(hmm.predict_proba(X)), peer.predict_proba(column, lengths), atol=1e-9, rtol=0)
    best = np.split(peer.predict(column, lengths), np.cumsum(lengths)[:-1])
    assert_allclose(hmm.log_probability(X, hmm.predict(X)), hmm.log_probability(X, best), atol=1e-9)
    assert_same(parameters(hmm.fit(X)), parameters(peer.fit(column, lengths)), 1e-9)
    assert hmm.history_ == pytest.approx(list(peer.monitor_.history), rel=1e-12)


def test_a_step_with_partial_labels_agrees_with_enumeration():
    start, transitions, emissions = given = random_parameters(3, 3)
    X = [[0, 1, 2, 1], [2, 2], [1, 0, 0], [], [0]]
    y = [[None, 1, None, {0, 2}], [2, 0], [None] * 3, [], [1]]
    weights = [1, 2, 0.5, 1, 3]
    counts, total = [np.zeros_like(table) for table in given], 0
    for x, labels, weight in zip(X, y, weights, strict=True):
        choices = [range(3) if c is None else c if isinstance(c, set) else [c] for c in labels]
        paths = np.array(list(itertools.product(*choices)))
        if x:
            joint = (
                start[paths[:, 0]]
                * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
                * emissions[paths, x].prod(1)
            )
            total += weight * np.log(joint.sum())
            for path, share in zip(paths, weight * joint / joint.sum(), strict=True):
                for table, cells in zip(counts, [path[0], (path[:-1], path[1:]), (path, x)], strict=True):
                    np.add.at(table, cells, share)
    hmm = HMM.from_parameters(*given, max_iterations=1, tol=0).fit(X, y, sample_weight=weights)
    assert_same(parameters(hmm), [table / table.sum(-1, keepdims=True) for table in counts])
    assert hmm.history_ == pytest.approx([total])


@pytest.mark.parametrize("smoothing", [0, 1, 50])
@pytest.mark.parametrize("hidden", [1, 0.9, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_the_objective_never_falls(smoothing, hidden, seed):
    words = [f"{stem}{end}" for stem in ("ab", "Cd", "1", "e") for end in ("", "s", "ing", "ed", "ly")]
    X, y = HMM.from_parameters(*random_parameters(4, 20, seed), symbols=words).sample(range(12))
    hmm = HMM(5, smoothing=smoothing, max_iterations=60, tol=0, random_state=seed).fit(X, hide(y, hidden))
    assert (hmm.n_iter_, hmm.converged_) == (60, False)
    assert np.diff(hmm.history_).min() > -1e-9 and hmm.history_[-1] > hmm.history_[0]
    assert hmm.score(X) >= hmm.history_[-1] - 1e-9
    assert_stochastic(hmm)


def test_a_known_model_is_recovered():
    hmm = HMM(3).fit(HMM.from_parameters(*TRUTH).sample([40] * 1500)[0])
    order = hmm.emissionprob_.argmax(1).argsort()
    assert hmm.converged_ and hmm.classes_ == [0, 1, 2]
    assert_allclose(hmm.startprob_[order], TRUTH[0], atol=0.04)
    assert_allclose(hmm.transmat_[np.ix_(order, order)], TRUTH[1], atol=0.03)
    assert_allclose(hmm.emissionprob_[order, :5], TRUTH[2], atol=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_two_alphabets_get_a_state_each(seed):
    rng = np.random.default_rng(seed)
    X = ["".join(rng.choice(list(letters), 20)) for letters in ["abc", "xyz"] * 15]
    labels = np.array(HMM(2, random_state=seed).fit(X).predict(X).tolist())
    assert len(set(labels[::2].ravel())) == len(set(labels[1::2].ravel())) == 1
    assert labels[0, 0] != labels[1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_states_that_alternate_are_found(seed):
    rng = np.random.default_rng(seed)
    X = ["".join(rng.choice(list(letters)) for letters in ["aeiou", "ptkmn"] * 10) for _ in range(20)]
    labels = np.array(HMM(2, random_state=seed).fit(X).predict(X).tolist())
    assert (labels[:, ::2] == labels[0, 0]).all() and (labels[:, 1::2] != labels[0, 0]).all()


def test_a_few_labels_name_the_states_and_the_rest_improve_them(samples):
    X, states = samples
    y = [["PQR"[state] for state in row] for row in states]
    few = HMM().fit([x[:12] for x in X[:4]], [labels[:12] for labels in y[:4]])
    partial = [labels[: 12 * (n < 4)] + [None] * (40 - 12 * (n < 4)) for n, labels in enumerate(y)]
    both = HMM().fit(X, partial)
    assert both.score(X, y) > few.score(X, y)
    assert both.score(X, y) > HMM.from_parameters(*TRUTH).score(X, states) - 0.01


def test_states_that_no_label_names(samples):
    X, y = samples
    hmm = HMM(3).fit(
        X, [[s if s == 1 else None for s in row] if n < 3 else [None] * 40 for n, row in enumerate(y)]
    )
    assert hmm.classes_ == [1, 0, 2]
    assert hmm.emissionprob_.argmax(1).tolist() in ([2, 0, 4], [2, 4, 0])
    settings = {"n_states": 2, "max_iterations": 3, "tol": 0}
    assert_same(parameters(HMM(**settings).fit(X, hide(y, 1))), parameters(HMM(**settings).fit(X)), 0)


def test_restarts_keep_the_best(samples):
    entries = []
    hmm = HMM(3, n_init=4, max_iterations=4, tol=0).fit(samples[0][:20], callback=entries.append)
    ends = [-entry["loss"] for entry in entries if entry["num"] == 4]
    assert len(set(ends)) == 4 and hmm.history_[-1] == max(ends) and hmm.n_iter_ == 4


def test_stopping_early_is_reported(samples, capsys):
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        hmm = HMM(3, max_iterations=3, verbose=True).fit(samples[0])
    assert (hmm.converged_, hmm.n_iter_, len(capsys.readouterr().out.splitlines())) == (False, 3, 3)


def test_a_saddle_point_is_not_convergence():
    emissions = [[0.5001, 0.4999], [0.4999, 0.5001]]
    hmm = HMM.from_parameters([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions, tol=1e-4)
    hmm.fit([[0] * 30, [1] * 30])
    assert hmm.converged_ and hmm.emissionprob_.max() > 0.999


@pytest.mark.parametrize("smoothing", [0, 1])
def test_warm_start_goes_on_where_it_stopped(samples, smoothing):
    X, settings = samples[0][:30], {"n_states": 3, "smoothing": smoothing, "tol": 0}
    twice = HMM(max_iterations=3, warm_start=True, **settings).fit(X).fit(X)
    assert_same(parameters(twice), parameters(HMM(max_iterations=6, **settings).fit(X)), 0)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_zeros_stay(samples, smoothing):
    transitions = [[0.5, 0.5, 0], [0, 1, 0], [0, 0.5, 0.5]]  # nothing leads to state 2
    hmm = HMM.from_parameters([1, 0, 0], transitions, TRUTH[2], smoothing=smoothing).fit(samples[0][:30])
    assert_array_equal(hmm.transmat_ == 0, np.equal(transitions, 0))
    assert_stochastic(hmm)


@pytest.mark.parametrize("new", [["the", "cat", "purred"], [0, 9, -2]])
def test_warm_start_learns_new_symbols(new):
    X = [["the", "dog", "barked"], ["the", "cow", "mooed"]] if "the" in new else [[0, 1, 2], [0, 3, 4]]
    hmm = HMM(warm_start=True).fit(X, [["D", "N", "V"]] * 2)
    known = hmm.symbols_[:-1]
    hmm.fit([*X, new] * 20)
    assert hmm.symbols_[:5] == known and set(hmm.symbols_[5:]) == {*new[1:], None}
    assert hmm.predict_single(new) == ["D", "N", "V"]
    assert_stochastic(hmm)


@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [1, 2]], None, "sequence 1, position 1: no state of the model can emit 2"),
        ([[0], [], [9]], None, "sequence 2, position 0: no state of the model can emit 9"),
        ([[0, 0], [], [0, 1], [1, 0]], None, "sequence 2 has probability 0"),
        ([[0], [1]], [[None], [0]], "sequence 1 has probability 0.*agrees with its labels"),
        ([[0], [1, 1]], [[0], [None, 0]], "sequence 1 has probability 0"),
        ([[0, 0]], [[None, "x"]], "position 1: the model has no label 'x'"),
        ([[]], None, "nothing to train on"),
        (["ab"], None, "takes symbols"),
    ],
)
def test_data_that_the_given_model_cannot_emit(X, y, message, smoothing):
    given = [0.5, 0.5], np.eye(2), np.eye(2, 3)
    hmm = HMM.from_parameters(*given, smoothing=smoothing)
    with pytest.raises(ValueError, match=message):
        hmm.fit(X, y)
    assert_same(parameters(hmm), given, 0)


@pytest.mark.parametrize("hidden", [0, 0.5, 1])
def test_weights_count_as_copies(samples, hidden):
    X, y = [*samples[0][:3], [77]], [*hide(samples[1][:3], hidden), [None if hidden == 1 else 8]]
    hmm = HMM(3, max_iterations=4, tol=0)
    weighted = clone(hmm).fit(X, y, sample_weight=[1, 2, 1, 0])
    assert_same(parameters(weighted), parameters(hmm.fit([*X[:3], X[1]], [*y[:3], y[1]])))
    assert hmm.score(X, sample_weight=[1, 2, 1, 0]) == pytest.approx(hmm.score([*X[:3], X[1]]))


@pytest.mark.parametrize("hidden", [0.5, 1])
def test_threads_change_nothing(hidden, tmp_path):
    X, y = HMM.from_parameters(*random_parameters(28, 200)).sample(range(220))
    files, scores = set(), set()
    for n_jobs in (1, 2, 5):
        hmm = HMM(28, max_iterations=2, tol=0, n_jobs=n_jobs).fit(X, hide(y, hidden))
        hmm.save(tmp_path / "model")
        files.add((tmp_path / "model").read_bytes())
        scores.add(hmm.log_likelihood(X).tobytes())
    assert len(files) == len(scores) == 1


def test_a_search_chooses_the_number_of_states(samples):
    search = GridSearchCV(HMM(tol=1e-4), {"n_states": [1, 2, 3]}, cv=2).fit(samples[0])
    assert search.best_params_ == {"n_states": 3}


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, [[0]], None, "give the number of states"),
        ({}, [], [], "nothing to train on"),
        ({"n_states": 2}, [[], ""], None, "nothing to train on"),
        ({"n_states": 2}, np.zeros((9, 1), int), None, "one column of 9 symbols"),
        ({"n_states": 2}, [[0], [1], [0]], None, "no transitions to learn"),
        ({"n_states": 2}, ["H", "T", "H"], None, "no transitions to learn"),
        ({"n_states": 2}, [[{"w": 1}]], None, "use a CRF"),
        ({"n_states": 2}, [[[[0.5]]]], None, "use a CRF"),
        ({"n_states": 2}, [["a"], ["b", None]], None, "sequence 1, position 1"),
        ({"n_states": 2}, [[1], [2, "b"]], None, "sequence 1, position 1"),
        ({"n_states": 2, "scheme": "BIO"}, [[0]], None, "BIO"),
        ({"n_states": 4096}, [range(70_000)], None, "the limit is"),
        ({"n_states": 1}, [[0, 1]], [["a", "b"]], "y has 2 labels"),
        ({"n_states": 3}, [[0, 1]], [["a", "b"]], "y has 2 labels"),
        ({}, [[0, 1]], [["a"]], "sequence 0 has 2 items in X, but 1 in y"),
        ({"n_states": 0}, [[0]], None, "n_states must be"),
        ({"n_states": 2.0}, [[0]], None, "n_states must be"),
        ({"smoothing": -1}, [[0]], [[0]], "smoothing must be"),
        ({"smoothing": np.nan}, [[0]], [[0]], "smoothing must be"),
        ({"tol": None}, [[0]], [[0]], "tol must be"),
        ({"max_iterations": 0}, [[0]], [[0]], "max_iterations must be"),
        ({"n_init": 0}, [[0]], [[0]], "n_init must be"),
        ({"n_jobs": 0}, [[0]], [[0]], "n_jobs must be"),
        ({"n_states": 2, "random_state": "a"}, [[0]], None, "random_state must be"),
    ],
)
def test_bad_training(settings, X, y, message):
    with pytest.raises(ValueError, match=message):
        HMM(**settings).fit(X, y)


def read_corpus(path, separator, token, label):
    blocks = gzip.decompress(path.read_bytes()).decode().strip("\n").split("\n\n")
    rows = [
        [line.split(separator) for line in b.split("\n") if line[:2] != "# " or token == 0] for b in blocks
    ]
    return ([[row[column] for row in sentence] for sentence in rows] for column in (token, label))


def test_resume_entities(corpora):
    train, (X, y) = (read_corpus(corpora / f"resume/{s}.char.bmes.gz", " ", 0, 1) for s in ("train", "test"))
    assert entity_f1_score(y, HMM().fit(*train).predict(X)) >= 0.88


def test_afrikaans_parts_of_speech(corpora):
    paths = (corpora / f"ud_af_afribooms/af_afribooms-ud-{split}.conllu.gz" for split in ("train", "test"))
    train, test = (read_corpus(path, "\t", 1, 4) for path in paths)
    assert HMM().fit(*train).score(*test) >= 0.8472 + 0.05  # NLTK's HMM tagger, and five points


def test_a_weighted_step_mixes_counts_and_expectations():
    given = random_parameters(3, 3)
    X = [[0, 1, 2, 1], [2, 2], [1, 0, 0]]
    y = [[None, 1, 2, {0, 2}], [2, 0], [None] * 3]
    counts = np.zeros((3, 3))
    for x, labels in zip(X, y, strict=True):
        marginals = HMM.from_parameters(*given).predict_proba([x], allowed=[labels])[0]
        for symbol, label, row in zip(x, labels, marginals, strict=True):
            counts[:, symbol] += row * (1 if isinstance(label, int) else 0.3)
    hmm = HMM.from_parameters(*given, unlabelled_weight=0.3, max_iterations=1, tol=0).fit(X, y)
    assert_allclose(hmm.emissionprob_, counts / counts.sum(1, keepdims=True))
    assert hmm.unlabelled_weight_ == 0.3
    assert np.diff(hmm.set_params(max_iterations=30).fit(X, y).history_).min() > -1e-12


def unlike_an_hmm(n_sequences, seed):
    """Each sequence has a topic, which explains its symbols far better than the labels do."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, (n_sequences, 4)).repeat(5, axis=1)
    cues = np.where(rng.random(y.shape) < 0.7, y, 1 - y)
    return list(2 * (np.arange(n_sequences)[:, None] % 2) + cues), y.tolist()


@pytest.mark.parametrize("scattered", [False, True])
def test_unlabelled_tokens_that_mislead_are_not_believed(scattered):
    (X, y), test = unlike_an_hmm(600, 0), unlike_an_hmm(100, 1)
    some = hide(y, 0.98) if scattered else y[:12] + hide(y[12:], 1)
    counting = HMM(unlabelled_weight=0).fit(X, some).score(*test)
    assert HMM(unlabelled_weight=1).fit(X, some).score(*test) < counting - 0.1
    assert HMM().fit(X, some).score(*test) >= counting
    assert HMM(warm_start=True).fit(X[:12], y[:12]).fit(X, some).score(*test) >= counting


def test_a_weight_of_0_is_counting():
    X, y = [["a", "b"], ["b", "c", "a"], ["d", "a"]], [["P", "Q"], ["Q", "Q", "P"], [None, {"P", "Q"}]]
    counted, hmm = HMM().fit(X[:2], y[:2]), HMM(unlabelled_weight=0).fit(X, y)
    assert (hmm.symbols_, hmm.n_iter_, counted.unlabelled_weight_) == (counted.symbols_, 0, None)
    assert_same(parameters(hmm), parameters(counted), 0)


@pytest.mark.parametrize("kind", ["sequences", "tokens", "sets"])
def test_partly_labelled_text_is_no_worse_than_counting(corpora, kind):
    paths = (corpora / f"ud_af_afribooms/af_afribooms-ud-{split}.conllu.gz" for split in ("train", "dev"))
    (X, y), test = (tuple(read_corpus(path, "\t", 1, 3)) for path in paths)
    some = {
        "sequences": y[:150] + hide(y[150:], 1),
        "tokens": y[:150] + hide(y[150:], 0.9),
        "sets": y[:150] + [[{label, "NOUN", "VERB"} for label in labels] for labels in y[150:]],
    }[kind]
    assert HMM().fit(X, some).score(*test) >= HMM().fit(X[:150], y[:150]).score(*test)
