"""What the CRF adds to CRFsuite's: python benchmarks/crf_features.py [PART ...]

The parts are nbest, dense, warm and partial. Everything runs on one thread.
"""

import argparse
import copy
from functools import partial

import numpy as np
import sklearn_crfsuite
import workloads
from tables import print_table, quickest

from crfcore import CRF, metrics

N_DENSE = 300
DENSE_SENTENCES = 700


def nbest():
    rows = []
    for name in workloads.WORKLOADS:
        crf = CRF(max_iterations=30, n_jobs=1).fit(*workloads.load(name))
        X, _ = workloads.load(name, "test")
        ten, one = (quickest(crf.predict_nbest, X, n) for n in (10, 1))
        best = quickest(crf.predict, X)
        rows.append([name, f"{1000 * ten:.1f}", f"{ten / one:.1f}x", f"{ten / best:.1f}x"])
    print_table(["10-best", "ms", "against `n=1`", "against `predict`"], rows)


def dense():
    """Each word has a random vector, to which the token's label adds a faint direction of its own."""
    sentences, y = (part[:DENSE_SENTENCES] for part in workloads.read_rows("wnut", "train"))
    random, vectors = np.random.default_rng(0), {}

    def vector(key):
        if key not in vectors:
            vectors[key] = random.normal(size=N_DENSE) / N_DENSE**0.5
        return vectors[key]

    matrices = [
        np.array([vector(row) + 0.2 * vector(label) for row, label in zip(*pair, strict=True)])
        for pair in zip(sentences, y, strict=True)
    ]
    names = [str(i) for i in range(N_DENSE)]
    entries = [[dict(zip(names, row, strict=True)) for row in matrix.tolist()] for matrix in matrices]
    values = [[{"v": row} for row in matrix] for matrix in matrices]
    # CRFsuite would otherwise drop each weight whose values add up to less than 0.
    settings = {"min_freq": -1e9}
    peer = sklearn_crfsuite.CRF(**settings)
    peer_seconds = quickest(peer.fit, entries, y, repeats=1)

    def row(title, crf, seconds):
        log = crf.training_log_
        loss = log.last_iteration["loss"]
        return [title, f"{seconds:.3f}", f"{peer_seconds / seconds:.1f}x", len(log.iterations), f"{loss:.2f}"]

    rows = [row("sklearn-crfsuite, dict entries", peer, peer_seconds)]
    for title, X in {"arrays": matrices, "a vector in each dict": values, "dict entries": entries}.items():
        crf = CRF(**settings, n_jobs=1)
        rows.append(row(f"crfcore, {title}", crf, quickest(crf.fit, X, y, repeats=2)))
    print_table([f"`fit`, {N_DENSE} dense features", "seconds", "speed", "iterations", "objective"], rows)


def warm():
    """The last model saw all but every 21st sentence."""
    rows = []
    for name in ("resume", "wnut"):
        X, y = workloads.load(name)
        old = [[row for index, row in enumerate(part) if index % 21] for part in (X, y)]
        for title, settings in {"default": {}, "c1=c2=0.1": {"c1": 0.1, "c2": 0.1}}.items():
            cold = CRF(**settings, n_jobs=1)
            again = copy.copy(cold).fit(*old).set_params(warm_start=True)
            seconds = [quickest(crf.fit, X, y, repeats=1) for crf in (again, cold)]
            rows.append(
                [
                    f"{name}, {title}",
                    f"{again.n_iter_} / {cold.n_iter_}",
                    f"{again.n_iter_ / cold.n_iter_:.2f}",
                    "{:.2f} / {:.2f}".format(*seconds),
                    f"{again.objective_:.2f} / {cold.objective_:.2f}",
                ]
            )
    print_table(["5% more data, warm / cold", "iterations", "their ratio", "seconds", "objective"], rows)


def resume(split):
    sentences, y = workloads.read_rows("resume", split)
    return [[character for (character,) in rows] for rows in sentences], y


def resume_model(y):
    crf = CRF(n_jobs=1).fit(resume("train")[0], y)
    return crf.set_params(scheme="BMES")  # after training: labels that were turned into O are ill formed


def partial_labels():
    (_, y), (X_test, y_test) = resume("train"), resume("test")
    random = np.random.default_rng(0)
    hidden = [[None if random.random() < 0.5 else label for label in labels] for labels in y]
    labellings = {
        "all": y,
        "half, the rest `None`": hidden,
        "half, the rest `O`": [[label or "O" for label in labels] for labels in hidden],
    }
    f1 = partial(metrics.entity_f1_score, y_test)
    print_table(
        ["Labels of Resume", "test entity F1"],
        [[title, f"{100 * f1(resume_model(y).predict(X_test)):.2f}"] for title, y in labellings.items()],
    )


PARTS = {"nbest": nbest, "dense": dense, "warm": warm, "partial": partial_labels}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    for part in parser.parse_args().parts:
        PARTS[part]()
