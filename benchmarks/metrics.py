"""Entity scores beside seqeval's: are they equal, and how much faster?

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/metrics.py

For each scheme a small, unconstrained sklearn-crfsuite chunker tags the CoNLL-2000 training set, most of
which it has not seen. Its predictions hold real mistakes, ill-formed entities among them.
"""

import argparse
import gzip
import math
import os
import time
from functools import partial
from pathlib import Path

import seqeval.metrics
import seqeval.scheme
import sklearn_crfsuite

from crfcore import metrics
from crfcore.schemes import convert

PEER_SCHEMES = {"IOB1": seqeval.scheme.IOB1, "BIO": seqeval.scheme.IOB2, "BIOES": seqeval.scheme.IOBES}
TRAINING_SENTENCES = 500


def read_chunks():
    path = Path(os.environ["CRFCORE_CORPORA"], "conll2000", "train.txt.gz")
    blocks = gzip.decompress(path.read_bytes()).decode().strip().split("\n\n")
    sentences = [[line.split() for line in block.splitlines()] for block in blocks]
    X = [[{"word": word, "pos": pos} for word, pos, _ in rows] for rows in sentences]
    return X, [[row[-1] for row in rows] for rows in sentences]


def timed(function, repeats):
    """The result, and the least CPU time of several calls."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def equal(ours, theirs):
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(equal(ours[key], theirs[key]) for key in ours)
    return math.isclose(ours, theirs, abs_tol=1e-12)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    X, bio = read_chunks()
    print(f"{sum(map(len, bio))} tokens, as lists of strings")
    print("scheme  mode     call    seqeval ms  crfcore ms   ratio  equal")
    all_equal = True
    for scheme, peer_scheme in PEER_SCHEMES.items():
        y = [convert(tags, "BIO", scheme) for tags in bio]
        model = sklearn_crfsuite.CRF(max_iterations=20).fit(X[:TRAINING_SENTENCES], y[:TRAINING_SENTENCES])
        predicted = model.predict(X).tolist()
        modes = {
            "default": ({}, {}),
            "strict": ({"scheme": scheme}, {"mode": "strict", "scheme": peer_scheme}),
        }
        calls = {
            "f1": (metrics.entity_f1_score, seqeval.metrics.f1_score),
            "report": (
                partial(metrics.entity_report, output_dict=True),
                partial(seqeval.metrics.classification_report, output_dict=True, zero_division=0),
            ),
        }
        for mode, (options, peer_options) in modes.items():
            for name, (function, peer) in calls.items():
                ours, seconds = timed(partial(function, y, predicted, **options), repeats)
                theirs, peer_seconds = timed(partial(peer, y, predicted, **peer_options), repeats)
                all_equal &= equal(ours, theirs)
                print(
                    f"{scheme:8}{mode:9}{name:8}{peer_seconds * 1e3:10.0f}{seconds * 1e3:12.1f}"
                    f"{peer_seconds / seconds:7.0f}x  {equal(ours, theirs)}"
                )
    return 0 if all_equal else 1


if __name__ == "__main__":
    raise SystemExit(main())
