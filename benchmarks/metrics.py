"""Entity scores beside seqeval's: are they equal, and how much faster?

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/metrics.py

For each scheme a small, unconstrained sklearn-crfsuite chunker tags the CoNLL-2000 training set, most of
which it has not seen. Its predictions hold real mistakes, ill-formed entities among them.
"""

import math
from functools import partial

import seqeval.metrics
import seqeval.scheme
import sklearn_crfsuite
import workloads
from tables import in_turn, print_table

from crfcore import metrics
from crfcore.schemes import convert

PEER_SCHEMES = {"IOB1": seqeval.scheme.IOB1, "BIO": seqeval.scheme.IOB2, "BIOES": seqeval.scheme.IOBES}
TRAINING_SENTENCES = 500


def equal(ours, theirs):
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(equal(ours[key], theirs[key]) for key in ours)
    return math.isclose(ours, theirs, abs_tol=1e-12)


def speed(ours, peer):
    assert equal(ours(), peer())
    seconds, peer_seconds = in_turn(ours, peer, repeats=3)
    return f"{peer_seconds / seconds:.0f}x"


def row(scheme, X, bio):
    y = [convert(tags, "BIO", scheme) for tags in bio]
    model = sklearn_crfsuite.CRF(max_iterations=20).fit(X[:TRAINING_SENTENCES], y[:TRAINING_SENTENCES])
    predicted = model.predict(X).tolist()
    modes = [({}, {}), ({"scheme": scheme}, {"mode": "strict", "scheme": PEER_SCHEMES[scheme]})]
    calls = [
        (metrics.entity_f1_score, seqeval.metrics.f1_score),
        (
            partial(metrics.entity_report, output_dict=True),
            partial(seqeval.metrics.classification_report, output_dict=True, zero_division=0),
        ),
    ]
    return [
        speed(partial(ours, y, predicted, **options), partial(peer, y, predicted, **peer_options))
        for options, peer_options in modes
        for ours, peer in calls
    ]


if __name__ == "__main__":
    sentences, bio = workloads.read_rows("chunk", "train")
    X = [[{"word": word, "pos": pos} for word, pos in rows] for rows in sentences]
    header = ["Scheme", "F1", "Report", "Strict F1", "Strict report"]
    print_table(header, [[scheme, *row(scheme, X, bio)] for scheme in PEER_SCHEMES])
