"""The HMM beside hmmlearn, rustling and NLTK: its speed on one thread, and its accuracy as a tagger.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/hmm.py [categorical] [gaussian] [memory] [accuracy]

Each library gets the input that suits it: hmmlearn one matrix with lengths, and crfcore a list of sequences,
which for Resume hold strings. An EM pass is a whole `fit` from the same parameters, divided by its passes.
Times are CPU times, and hmmlearn runs with `implementation="scaling"`.
"""

import argparse
import logging
import math
import os
import time
import tracemalloc
import warnings
from itertools import product
from statistics import geometric_mean

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from nltk.tag.hmm import HiddenMarkovModelTagger
from rustling.hmm import HiddenMarkovModel
from tables import print_table
from threadpoolctl import threadpool_limits
from workloads import read_rows

from crfcore import HMM, metrics
from crfcore.compat.hmmlearn import hmm as stand_in

PASSES = 10  # as many as hmmlearn makes by default
STATES = (2, 8, 32)
COLUMNS = (1, 4, 13, 39)
LENGTHS = {"short": 50, "long": None}  # None is one sequence
GAUSSIAN_PASSES = 3


def read_tokens(name, split):
    X, y = read_rows(name, split)
    return [[row[0] for row in rows] for rows in X], y


def cpu_times(calls, repeats):
    """Each call's least time, with the calls in turn, and their results."""
    times = np.empty((repeats, len(calls)))
    results = [None] * len(calls)
    for repeat, number in np.ndindex(times.shape):
        started = time.process_time()
        results[number] = calls[number]()
        times[repeat, number] = time.process_time() - started
    return times.min(axis=0), results


def compare(title, peer, ours, n_tokens, agree):
    (theirs, own), results = cpu_times([peer, ours], repeats=3 if "EM" in title else 9)
    assert agree(*results), title
    return [title, f"{n_tokens / own / 1e6:.2f}", f"{n_tokens / theirs / 1e6:.2f}", f"{theirs / own:.1f}x"]


def beside_hmmlearn(name, X, symbols, n_states):
    random = np.random.default_rng(0)
    start = random.dirichlet(np.ones(n_states))
    transitions = random.dirichlet(np.ones(n_states), n_states)
    emissions = random.dirichlet(np.ones(len(symbols)), n_states)
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    column = np.array([[numbers[symbol]] for sequence in X for symbol in sequence])
    lengths, n_tokens = [len(sequence) for sequence in X], len(column)

    def new_peer():
        model = CategoricalHMM(n_states, n_iter=PASSES, tol=-np.inf, init_params="", implementation="scaling")
        model.startprob_, model.transmat_, model.emissionprob_ = start, transitions, emissions
        return model

    def new_ours():
        return HMM.from_parameters(
            start, transitions, emissions, symbols=symbols, max_iterations=PASSES, tol=0, n_jobs=1
        )

    peer, ours = new_peer(), new_ours()

    def same_fit(a, b):
        return np.allclose(a.transmat_, b.transmat_, 0, 1e-9) and np.allclose(
            a.emissionprob_, b.emissionprob_, 0, 1e-9
        )

    def equally_good(a, b):  # paths may differ where they tie
        paths = np.split(a, np.cumsum(lengths)[:-1]), b
        return np.allclose(*(ours.log_probability(X, path) for path in paths), 1e-9, 1e-9)

    calls = {
        "EM pass": (lambda: new_peer().fit(column, lengths), lambda: new_ours().fit(X), PASSES, same_fit),
        "decoding": (lambda: peer.predict(column, lengths), lambda: ours.predict(X), 1, equally_good),
        "likelihood": (lambda: peer.score(column, lengths), lambda: ours.score(X), 1, math.isclose),
    }
    return [
        compare(f"{name}: {call}", theirs, mine, n_tokens * passes, agree)
        for call, (theirs, mine, passes, agree) in calls.items()
    ]


def categorical():
    X, y = read_tokens("resume", "train")
    alphabet = list(dict.fromkeys(symbol for sequence in X for symbol in sequence))
    long = [np.random.default_rng(1).integers(0, 8, 10**6)]
    sentences = (np.random.default_rng(2).zipf(1.2, (1000, 55)) % 2000).tolist()

    def count_with_rustling():
        model = HiddenMarkovModel(n_states=28)
        model.fit(X, y)
        return model

    rows = [
        *beside_hmmlearn("Resume, 28 states", X, alphabet, 28),
        *beside_hmmlearn("Sentences of 55 integers, 20 states", sentences, list(range(2000)), 20),
        *beside_hmmlearn("One sequence of a million symbols, 4 states", long, list(range(8)), 4),
        compare(
            "Resume: supervised `fit` from strings, beside rustling",
            count_with_rustling,
            lambda: HMM(n_jobs=1).fit(X, y),
            sum(map(len, X)),
            lambda a, b: a.n_states == len(b.classes_),
        ),
    ]
    print_table(["Million tokens a second", "crfcore", "Peer", "Ratio"], rows)


def gaussian_problem(n_states, n_columns, covariance_type, n_tokens, length):
    """Tokens from states that overlap, their sequences' lengths, and a start for each of three estimators."""
    random = np.random.default_rng(0)
    start = random.dirichlet(np.full(n_states, 5))
    transitions = 0.7 * np.eye(n_states) + 0.3 * random.dirichlet(np.ones(n_states), n_states)
    means = random.normal(0, 2 / np.sqrt(n_columns), (n_states, n_columns))
    covars = random.uniform(0.5, 1.5, means.shape)
    if covariance_type == "full":
        covars = covars[:, :, None] * np.eye(n_columns) + 0.2
    lengths = [n_tokens] if length is None else [length] * (n_tokens // length)
    X = HMM.from_parameters(start, transitions, means=means, covars=covars).sample(lengths)[0]
    means = means + random.normal(0, 0.1, means.shape)

    def like_hmmlearn(kind):
        settings = {"n_iter": GAUSSIAN_PASSES, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
        model = kind(n_states, covariance_type, covars_prior=0, **settings)
        model.startprob_, model.transmat_, model.means_, model.covars_ = start, transitions, means, covars
        return model

    def native():
        settings = {"max_iterations": GAUSSIAN_PASSES, "tol": 0, "n_jobs": 1}
        return HMM.from_parameters(start, transitions, means=means, covars=covars, **settings)

    return (
        X,
        lengths,
        (lambda: like_hmmlearn(GaussianHMM), native, lambda: like_hmmlearn(stand_in.GaussianHMM)),
    )


def gaussian_ratios(n_states, n_columns, covariance_type, length):
    """hmmlearn's time over that of `HMM` and of the stand-in, for EM and then for decoding."""
    work = n_states * n_columns * (n_columns if covariance_type == "full" else 1)
    n_tokens = 40_000 if work <= 32 else 10_000
    X, lengths, makers = gaussian_problem(n_states, n_columns, covariance_type, n_tokens, length)
    inputs = (np.vstack(X), lengths), (X,), (np.vstack(X), lengths)
    fits = [
        lambda make=make, given=given: make().fit(*given) for make, given in zip(makers, inputs, strict=True)
    ]
    em, models = cpu_times(fits, repeats=1 if work > 2000 else 2)
    decodes = [
        lambda model=model, given=given: model.predict(*given)
        for model, given in zip(models, inputs, strict=True)
    ]
    decoding, paths = cpu_times(decodes, repeats=3)
    for model, path in zip(models[1:], (np.concatenate(paths[1]), paths[2]), strict=True):
        assert np.allclose(model.means_, models[0].means_, 0, 1e-6) and np.mean(path == paths[0]) > 0.999
    return [*(em[0] / em[1:]), *(decoding[0] / decoding[1:])]


def gaussian():
    shapes = list(product(STATES, COLUMNS, ("diag", "full"), LENGTHS))
    ratios = np.array([gaussian_ratios(*shape[:3], LENGTHS[shape[3]]) for shape in shapes])
    rows = [[*shape, *row] for shape, row in zip(shapes, ratios, strict=True)]
    rows.append(["Geometric mean", "", "", "", *map(geometric_mean, ratios.T)])
    rows.append(["Least", "", "", "", *ratios.min(axis=0)])
    header = [
        "States",
        "Columns",
        "Covariance",
        "Sequences",
        "EM",
        "EM, stand-in",
        "Decoding",
        "Decoding, stand-in",
    ]
    print_table(header, [[*row[:4], *(f"{ratio:.1f}x" for ratio in row[4:])] for row in rows])


def memory():
    rows = []
    for n_columns in (1, 39):
        X, _, (peer, ours, _) = gaussian_problem(32, n_columns, "diag", 20_000, None)
        rows.append([f"{n_columns}"])
        for model, given in ((ours(), X), (peer(), X[0])):
            tracemalloc.start()
            model.fit(given)
            rows[-1].append(f"{tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB")
            tracemalloc.stop()
    print_table(["Peak of `fit` on 20,000 tokens and 32 states, by columns", "crfcore", "hmmlearn"], rows)


def accuracy():
    rows = []
    for name, title, metric in [
        ("resume", "Resume, entity F1", metrics.entity_f1_score),
        ("pos", "AfriBooms XPOS, token accuracy", metrics.flat_accuracy_score),
    ]:
        (X, y), (X_test, y_test) = read_tokens(name, "train"), read_tokens(name, "test")
        tagger = HiddenMarkovModelTagger.train(
            [list(zip(*pair, strict=True)) for pair in zip(X, y, strict=True)]
        )
        theirs = [[tag for _, tag in tagger.tag(tokens)] for tokens in X_test]
        ours = HMM().fit(X, y).predict(X_test)
        rows.append([title, *(f"{100 * metric(y_test, labels):.2f}" for labels in (ours, theirs))])
    print_table(["Test split, default settings", "`HMM()`", "NLTK's HMM tagger"], rows)


if __name__ == "__main__":
    parts = {"categorical": categorical, "gaussian": gaussian, "memory": memory, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help="any of " + ", ".join(parts))
    warnings.filterwarnings("ignore", ".* gold entities are ill-formed")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    os.environ["OMP_NUM_THREADS"] = "1"  # the stand-in has no n_jobs
    with threadpool_limits(1):
        for part in parser.parse_args().parts:
            parts[part]()
