"""The HMM beside hmmlearn, rustling and NLTK: its speed on one thread, and its accuracy as a tagger.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/hmm.py [speed] [accuracy]

Each library gets the input that suits it: hmmlearn one column of integers, and crfcore a list of sequences,
which for Resume hold strings. An EM pass is a whole `fit` from the same parameters, divided by its passes.
"""

import argparse
import logging
import math
import time

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from nltk.tag.hmm import HiddenMarkovModelTagger
from rustling.hmm import HiddenMarkovModel
from threadpoolctl import threadpool_limits
from workloads import read_rows

from crfcore import HMM, metrics

PASSES = 10  # as many as hmmlearn makes by default


def read_tokens(name, split):
    X, y = read_rows(name, split)
    return [[row[0] for row in rows] for rows in X], y


def compare(name, peer, ours, n_tokens, target, repeats, agree):
    """Time two calls in turn, by their least CPU time. Returns whether they agree and the target is met."""
    results, seconds = [None, None], [math.inf, math.inf]
    for _ in range(repeats):
        for side, function in enumerate((peer, ours)):
            results[side] = None
            start = time.process_time()
            results[side] = function()
            seconds[side] = min(seconds[side], time.process_time() - start)
    ratio, equal = seconds[0] / seconds[1], bool(agree(*results))
    rates = "".join(f"{n_tokens / s / 1e6:10.2f}" for s in seconds)
    print(f"{name:40}{rates}{ratio:8.1f}x{target:7}x  {equal}", flush=True)
    return equal and ratio >= target


def beside_hmmlearn(name, X, symbols, n_states, targets, repeats):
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
        compare(f"{name}, {call}: hmmlearn", theirs, mine, n_tokens * passes, target, repeats, agree)
        for (call, (theirs, mine, passes, agree)), target in zip(calls.items(), targets, strict=True)
    ]


def speed(repeats):
    print(f"{'million tokens a second':40}{'peer':>10}{'crfcore':>10}{'ratio':>9}{'target':>8}  agree")
    X, y = read_tokens("resume", "train")
    symbols = list(dict.fromkeys(symbol for sequence in X for symbol in sequence))
    met = beside_hmmlearn("Resume, 28 states", X, symbols, 28, (10, 4, 4), repeats)
    long = [np.random.default_rng(1).integers(0, 8, 10**6)]
    met += beside_hmmlearn("10^6 symbols, 4 states", long, list(range(8)), 4, (1.5, 1.5, 1.5), repeats)

    def count_with_rustling():
        model = HiddenMarkovModel(n_states=28)
        model.fit(X, y)
        return model

    counting = compare(
        "Resume, counting: rustling",
        count_with_rustling,
        lambda: HMM(n_jobs=1).fit(X, y),
        sum(map(len, X)),
        2,
        repeats,
        lambda a, b: a.n_states == len(b.classes_),
    )
    return all(met) and counting


def accuracy(_):
    print(f"{'test set, default settings':40}{'NLTK':>10}{'crfcore':>10}{'target':>9}")
    met = []
    for name, title, metric in [
        ("resume", "Resume, entity F1", metrics.entity_f1_score),
        ("pos", "AfriBooms XPOS, accuracy", metrics.flat_accuracy_score),
    ]:
        (X, y), (X_test, y_test) = read_tokens(name, "train"), read_tokens(name, "test")
        tagger = HiddenMarkovModelTagger.train(
            [list(zip(*pair, strict=True)) for pair in zip(X, y, strict=True)]
        )
        theirs = 100 * metric(y_test, [[tag for _, tag in tagger.tag(tokens)] for tokens in X_test])
        ours = 100 * metric(y_test, HMM().fit(X, y).predict(X_test))
        target = 88 if name == "resume" else theirs + 5
        print(f"{title:40}{theirs:10.2f}{ours:10.2f}{target:9.2f}", flush=True)
        met.append(ours >= target)
    return all(met)


def main():
    parts = {"speed": speed, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help="speed, accuracy, or both")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with threadpool_limits(1):
        met = [parts[name](arguments.repeats) for name in arguments.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
