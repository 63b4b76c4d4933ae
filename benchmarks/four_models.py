"""HMM, CRF, BiLSTM and BiLSTM-CRF on Resume's test split. The networks stop early on the development split.

Each model is scored with `scheme="BMES"`, and again with every transition open.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
from tables import quickest

import crfcore
from crfcore.io import read_conll
from crfcore.metrics import entity_f1_score, flat_f1_score
from crfcore.schemes import from_spans, to_spans

SCHEME = "BMES"
MODELS = {
    "hmm": lambda: crfcore.HMM(),
    "crf": lambda: crfcore.CRF(),
    "bilstm": lambda: crfcore.BiLSTMCRF(crf=False),
    "bilstm-crf": lambda: crfcore.BiLSTMCRF(),
    "bilstm-crf-dense": lambda: crfcore.BiLSTMCRF(sparse_weight=0),
}
COLUMNS = [
    "entity F1",
    "token F1",
    "entity F1, no scheme",
    "ill-formed sentences, no scheme",
    "training, s",
    "training, CPU s",
    "tagging, k tokens/s",
]


def read(split):
    return read_conll(Path(os.environ["CRFCORE_CORPORA"]) / "resume" / f"{split}.char.bmes.gz")


def measure(model, train, dev, test):
    X, y = test
    started, cpu_started = time.perf_counter(), time.process_time()
    model.fit(*train, *dev)
    seconds = time.perf_counter() - started, time.process_time() - cpu_started
    predicted = model.predict(X)
    free = model.set_params(scheme="none").predict(X)
    speed = sum(map(len, X)) / quickest(model.predict, X, repeats=3) / 1000
    return [
        100 * entity_f1_score(y, predicted, scheme=SCHEME),
        100 * flat_f1_score(y, predicted, average="weighted", zero_division=0),
        100 * entity_f1_score(y, free, scheme=SCHEME),
        sum(from_spans(to_spans(tags, SCHEME), len(tags), SCHEME) != tags for tags in free),
        *seconds,
        speed,
    ]


def show(*cells):
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="for the networks")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--no-dev", action="store_true", help="keep the networks' last epoch")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*ill.formed")  # a few of the corpus's entities never close
    train, dev, test = map(read, ("train", "dev", "test"))
    show("model", "seed", *COLUMNS)
    show(*["---"] * (2 + len(COLUMNS)))
    for name in args.models:
        is_network, rows = name.startswith("bilstm"), []
        for seed in args.seeds if is_network else [0]:
            model = MODELS[name]().set_params(scheme=SCHEME, random_state=seed, n_jobs=args.jobs)
            rows.append(measure(model, train, dev if is_network and not args.no_dev else (), test))
            show(name, seed, *rows[-1])
        if len(rows) > 1:
            show(name, "mean", *np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
