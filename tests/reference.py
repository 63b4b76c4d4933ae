"""A CRF in plain Python and NumPy, written from the definitions, and toy data for it."""

import itertools

import numpy as np
from oracle import Enumeration
from scipy import sparse
from scipy.special import logsumexp

LABELS = ["a", "b", "c"]
KINDS = ["plain", "values", "edges", "partial", "weights", "vectors", "arrays", "matrices", "everything"]


def attributes(xseq):
    """A {name: value} dict for each token."""
    if sparse.issparse(xseq) or isinstance(xseq, np.ndarray):
        rows = xseq.toarray() if sparse.issparse(xseq) else xseq
        return [{str(i): x for i, x in enumerate(row)} for row in rows.tolist()]

    def pairs(key, value):
        if isinstance(value, np.ndarray):
            return [(f"{key}:{i}", x) for i, x in enumerate(value.tolist())]
        return [(f"{key}:{value}", 1)] if isinstance(value, str) else [(key, float(value))]

    return [dict(pair for entry in item.items() for pair in pairs(*entry)) for item in xseq]


def scores(model, labels, xseq):
    """Emissions (T, L) and steps (T - 1, L, L), from the (state, edge, transition) weights by name."""
    state, edge, transition = model
    items, steps = attributes(xseq), list(itertools.product(labels, repeat=2))
    emissions = [[sum(x * state.get((a, y), 0) for a, x in item.items()) for y in labels] for item in items]
    matrices = [
        [
            transition.get(step, 0) + sum(x * edge.get((a, *step), 0) for a, x in item.items())
            for step in steps
        ]
        for item in items[1:]
    ]
    return np.array(emissions, float), np.array(matrices, float).reshape(-1, len(labels), len(labels))


def weights_of(crf):
    return crf.state_features_, crf.edge_features_, crf.transition_features_


def permitted(entries, labels):
    """For each token and label, whether None, a label or a set of labels lets it through."""
    sets = [labels if e is None else e if isinstance(e, set) else {e} for e in entries]
    return np.array([[label in own for label in labels] for own in sets])


def enumerated_loss(model, labels, X, y, sample_weight=None):
    total = 0
    for index, (xseq, yseq) in enumerate(zip(X, y, strict=True)):
        if len(yseq):
            emissions, steps = scores(model, labels, xseq)
            agreeing = Enumeration(np.where(permitted(yseq, labels), emissions, -np.inf), steps)
            loss = Enumeration(emissions, steps).log_z - agreeing.log_z
            total += loss * (1 if sample_weight is None else sample_weight[index])
    return total


class Objective:
    """The loss and its gradient by enumeration, for a vector of the weights with the given names."""

    def __init__(self, names, labels, X, y, sample_weight=None):
        state, edge, transition = ({key: n for n, key in part} for part in _numbered(names))
        self.size, self.groups = sum(map(len, names)), []
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        for length in {len(yseq) for yseq in y} - {0}:
            members = [i for i, yseq in enumerate(y) if len(yseq) == length]
            paths = np.array(list(itertools.product(range(len(labels)), repeat=length)))
            unary = np.zeros((len(members), length, len(labels), self.size + 1))
            binary = np.zeros((len(members), length, len(labels), len(labels), self.size + 1))
            for m, index in enumerate(members):
                for t, item in enumerate(attributes(X[index])):
                    for (j, label), (a, x) in itertools.product(enumerate(labels), item.items()):
                        unary[m, t, j, state.get((a, label), -1)] += x
                        for i, before in enumerate(labels if edge else ()):
                            binary[m, t, i, j, edge.get((a, before, label), -1)] += x
            for (i, before), (j, label) in itertools.product(enumerate(labels), repeat=2):
                binary[:, :, i, j, transition.get((before, label), -1)] += 1
            counts = sum(unary[:, t, paths[:, t]] for t in range(length))
            counts += sum(binary[:, t, paths[:, t - 1], paths[:, t]] for t in range(1, length))
            agrees = np.array([permitted(y[i], labels)[range(length), paths].all(1) for i in members])
            self.groups.append(
                (sparse.csr_array(counts[..., :-1].reshape(-1, self.size)), agrees, weights[members])
            )

    def __call__(self, w, c2=0.0):
        loss, gradient = c2 * w @ w, 2 * c2 * w
        for counts, agrees, weights in self.groups:
            every = (counts @ w).reshape(agrees.shape)
            for sign, paths in ((1, every), (-1, np.where(agrees, every, -np.inf))):
                log_z = logsumexp(paths, axis=1)
                loss += sign * weights @ log_z
                gradient += sign * counts.T @ (weights[:, None] * np.exp(paths - log_z[:, None])).ravel()
        return loss, gradient


def _numbered(parts):
    numbers = itertools.count()
    return [[(next(numbers), key) for key in part] for part in parts]


def toy(kind="plain", n=30, longest=4, seed=0):
    """X, y, sample_weight and edge_features, with noisy labels. `kind` is one of KINDS."""
    rng, X, y = np.random.default_rng(seed), [], []

    def has(name):
        return kind in (name, "everything")

    for length in rng.integers(0, longest + 1, n):
        words = rng.integers(0, 6, length)
        ids = np.where(rng.random(length) < 0.75, words % 3, rng.integers(0, 3, length))
        numbers = rng.normal(size=(length, 3)) + np.eye(3)[ids]
        items = [{"w": f"w{word}", "bias": 1, "odd": bool(word % 2)} for word in words]
        labels = [LABELS[i] for i in ids]
        for t, item in enumerate(items):
            if has("values"):
                item["x"] = numbers[t, 0]
            if has("vectors") and rng.random() < 0.9:
                item["v"] = numbers[t]
            if has("edges") and rng.random() < 0.7:
                item["e"] = "pq"[rng.integers(2)] if rng.random() < 0.7 else numbers[t, 1]
            if has("partial") and rng.random() < 0.4:
                labels[t] = None if rng.random() < 0.5 else {labels[t], LABELS[rng.integers(3)]}
        if kind in ("arrays", "matrices"):
            items = numbers if kind == "arrays" else sparse.csr_array(numbers * (np.abs(numbers) > 0.5))
        X.append(items)
        y.append(labels)
    return X, y, rng.uniform(0.2, 3, n) if has("weights") else None, ["e"] if has("edges") else None
