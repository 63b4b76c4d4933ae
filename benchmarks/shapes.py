"""The CRF beside CRFsuite on inputs of unusual shape: python benchmarks/shapes.py [SHAPE ...]

Times are of whole calls on one thread, dicts in. A cap on the iterations holds for both libraries. `Trainer`
and `Tagger` set the stand-in against python-crfsuite, and the other columns the two estimators.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import zlib
from itertools import chain

import numpy as np
import pycrfsuite
import sklearn_crfsuite
import workloads
from crf import fit
from tables import print_table, quickest

from crfcore import CRF
from crfcore._crfsuite.names import TRAINER_NAMES
from crfcore.compat import pycrfsuite as stand_in

TAGGED_TOKENS = 5000
SCALING_ITERATIONS = 20


def sample(name, size):
    sentences, y = (part[:size] for part in workloads.read_rows(name, "train"))
    return [workloads.to_dicts(name, rows) for rows in sentences], y


def three_labels():
    X, y = sample("chunk", 1500)
    return X, [[label[0] for label in labels] for labels in y]


def many_labels():
    """Each part of speech is split by a hash of the word."""
    X, y = sample("pos", 300)
    pairs = [
        [(label, zlib.crc32(item["lower"].encode()) % 32) for item, label in zip(*pair, strict=True)]
        for pair in zip(X, y, strict=True)
    ]
    numbers = {pair: number for number, pair in enumerate(dict.fromkeys(chain.from_iterable(pairs)))}
    return X, [[f"L{numbers[pair] % 300}" for pair in row] for row in pairs]


def one_sequence():
    return [[list(chain.from_iterable(part))] for part in sample("wnut", 2000)]


def real_values():
    """Beside the usual features, twelve noisy measurements of the label, on scales from 0.01 to 100."""
    X, y = sample("wnut", 600)
    random, scales = np.random.default_rng(0), np.geomspace(0.01, 100, 12)
    means = {label: random.normal(size=12) for label in dict.fromkeys(chain.from_iterable(y))}
    for item, label in zip(chain.from_iterable(X), chain.from_iterable(y), strict=True):
        values = scales * np.abs(0.5 * means[label] + random.normal(size=12))
        item.update((f"real{i}", value) for i, value in enumerate(values.tolist()))
    return X, y


def repeated(times):
    """Copies of wnut, each with its own words, so that the model grows with the data."""
    X, y = sample("wnut", None)
    keys = "lower", "-1:lower", "+1:lower"
    copies = [
        [item | {key: f"{item[key]}{copy}" for key in keys if key in item} for item in items]
        for copy in range(times)
        for items in X
    ]
    return copies, y * times


# name: (title, the data, parameters)
SHAPES = {
    "small": ("50 sentences", lambda: sample("chunk", 50), {}),
    "few": ("3 labels", three_labels, {}),
    "many": ("300 labels", many_labels, {"max_iterations": 20}),
    "long": ("one long sequence", one_sequence, {}),
    "real": ("real values", real_values, {"max_iterations": 200}),
    "states": ("all possible states", lambda: sample("resume", 300), {"all_possible_states": True}),
    "large": ("ten times the data", lambda: repeated(10), {"max_iterations": SCALING_ITERATIONS}),
}


def measure(crf, module, parameters, X, y, repeats):
    """The seconds of each call of an estimator, and then of a pycrfsuite. Only the head is tagged."""
    head = X[: 1 + np.searchsorted(np.cumsum([len(items) for items in X]), TAGGED_TOKENS)]
    seconds = [
        quickest(crf.fit, X, y, repeats=repeats),
        quickest(crf.predict, head, repeats=3),
        quickest(crf.predict_marginals, head, repeats=3),
        quickest(lambda: [crf.predict_single(items) for items in head], repeats=3),
    ]

    def train(path):
        trainer = module.Trainer(params={TRAINER_NAMES[n]: v for n, v in parameters.items()}, verbose=False)
        if module is stand_in:
            trainer.n_jobs = 1
        for pair in zip(X, y, strict=True):
            trainer.append(*pair)
        trainer.train(path)

    with tempfile.TemporaryDirectory() as folder:
        seconds.append(quickest(train, f"{folder}/model", repeats=repeats))
        with module.Tagger().open(f"{folder}/model") as tagger:
            return [*seconds, quickest(lambda: list(map(tagger.tag, head)), repeats=3)]


def compare(title, load, parameters):
    X, y = load()
    both = CRF(**parameters, n_jobs=1), sklearn_crfsuite.CRF(**parameters)
    ours, theirs = (
        measure(both[0], stand_in, parameters, X, y, 2),
        measure(both[1], pycrfsuite, parameters, X, y, 1),
    )
    logs = [crf.training_log_ for crf in both]
    return [
        f"{title} ({sum(map(len, X)):,} tokens, {len(both[0].classes_)} labels)",
        *(f"{peer / own:.1f}x" for own, peer in zip(ours, theirs, strict=True)),
        f"{ours[0]:.2f} / {theirs[0]:.2f}",
        " / ".join(str(len(log.iterations)) for log in logs),
        " / ".join(f"{log.iterations[-1]['loss']:.2f}" if log.iterations else "failed" for log in logs),
    ]


def cost(times):
    """Milliseconds for a pass over the data, and the seconds and extra megabytes of the whole fit."""
    crf = CRF(max_iterations=SCALING_ITERATIONS, n_jobs=1)
    seconds, memory = fit(crf, *repeated(times))
    passes = [entry["time"] / entry["linesearch_trials"] for entry in crf.training_log_.iterations[1:]]
    return 1000 * statistics.median(passes), seconds, memory


def scaling():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rounds = [[pool.apply(cost, (times,)) for times in (1, 10)] for _ in range(3)]
    small, large = np.min(rounds, axis=0)
    titles = "a pass, ms", f"`fit` with {SCALING_ITERATIONS} iterations, seconds", "extra memory, MB"
    print_table(
        ["crfcore", "the data", "ten times the data", "growth"],
        [[t, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}x"] for t, a, b in zip(titles, small, large, strict=True)],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SHAPES), metavar="SHAPE", help=", ".join(SHAPES))
    names = parser.parse_args().names
    calls = "`fit`", "`predict`", "`predict_marginals`", "`predict_single`", "`Trainer`", "`Tagger.tag`"
    print_table(
        ["Speed against CRFsuite", *calls, "`fit` seconds, crfcore / CRFsuite", "iterations", "objective"],
        [compare(*SHAPES[name]) for name in names],
    )
    if "large" in names:
        scaling()
