"""The HMM beside hmmlearn, rustling and NLTK: its speed on one thread, and its accuracy as a tagger.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/hmm.py [speed] [accuracy]

Each library gets the input that suits it: hmmlearn one column of integers, and crfcore a list of sequences,
which for Resume hold strings. An EM pass is a whole `fit` from the same parameters, divided by its passes.
"""

import argparse
import logging
import math

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from nltk.tag.hmm import HiddenMarkovModelTagger
from rustling.hmm import HiddenMarkovModel
from tables import in_turn, print_table
from threadpoolctl import threadpool_limits
from workloads import read_rows

from crfcore import HMM, metrics

PASSES = 10  # as many as hmmlearn makes by default


def read_tokens(name, split):
    X, y = read_rows(name, split)
    return [[row[0] for row in rows] for rows in X], y


def compare(title, peer, ours, n_tokens, agree):
    assert agree(peer(), ours()), title
    own, theirs = in_turn(ours, peer, repeats=3)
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


def speed():
    X, y = read_tokens("resume", "train")
    symbols = list(dict.fromkeys(symbol for sequence in X for symbol in sequence))
    long = [np.random.default_rng(1).integers(0, 8, 10**6)]

    def count_with_rustling():
        model = HiddenMarkovModel(n_states=28)
        model.fit(X, y)
        return model

    rows = [
        *beside_hmmlearn("Resume, 28 states", X, symbols, 28),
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
    print_table(["Test split, default settings and no scheme", "`HMM()`", "NLTK's HMM tagger"], rows)


if __name__ == "__main__":
    parts = {"speed": speed, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help="speed, accuracy, or both")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with threadpool_limits(1):
        for part in parser.parse_args().parts:
            parts[part]()
