"""Seeded random training problems, and their optima by SciPy, for benchmarks/optimum.py.

The objective here shares only the float64 `lattice.forward_backward` with the trainer, and the tests check
that against enumeration.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, sparse

from crfcore import lattice

VALUES = ["ordinary", "scales", "offsets", "twins", "timestamps", "outliers", "heavy tails"]
CONTAINERS = ["dicts", "dicts", "vectors", "dense", "sparse"]


@dataclass
class Problem:
    seed: int
    lengths: np.ndarray
    labels: np.ndarray  # by token
    hidden: np.ndarray  # the tokens whose labels are not given
    symbols: np.ndarray  # (tokens, slots): each token has one indicator in each slot
    numbers: np.ndarray  # (tokens, columns)
    values: str
    container: str
    weights: np.ndarray | None
    warm: bool
    parameters: dict

    def __str__(self):
        traits = [
            f"{len(self.labels)} tokens in {len(self.lengths)} sequences",
            f"{self.labels.max() + 1} labels",
            f"{self.symbols.max() + 1} indicators",
            self.values and f"{self.numbers.shape[1]} columns of {self.values} in {self.container}",
            self.weights is not None and "weighted",
            self.hidden.any() and "partly labelled",
            self.warm and "warm start",
            *(f"{name}={value}" for name, value in self.parameters.items()),
        ]
        return ", ".join(filter(None, traits))

    def _split(self, flat):
        return [flat[start:end] for start, end in pairwise([0, *self.lengths.cumsum()])]

    def matrix(self):
        """The indicators' columns, then the numbers'."""
        n, n_slots = self.symbols.shape
        starts = np.arange(n + 1) * n_slots
        indicators = sparse.csr_array((np.ones(self.symbols.size), self.symbols.ravel(), starts))
        return sparse.csr_array(sparse.hstack([indicators, sparse.csr_array(self.numbers)], format="csr"))

    def inputs(self, container=None):
        """X and y. Column i of the matrix is the attribute `i`, or a component of the vector `v`."""
        container = container or self.container
        y = self._split(np.where(self.hidden, None, self.labels.astype(str)).tolist())
        if container in ("dense", "sparse"):
            return self._split(self.matrix().toarray() if container == "dense" else self.matrix()), y
        names = [str(i) for i in range(self.symbols.max() + 1 + self.numbers.shape[1])]
        items = [{names[symbol]: 1.0 for symbol in row} for row in self.symbols.tolist()]
        for item, row in zip(items, self.numbers, strict=True) if self.values else ():
            if container == "vectors":
                item["v"] = row
            else:
                item.update(zip(names[-len(row) :], row.tolist(), strict=True))
        return self._split(items), y


def draw(seed, most_tokens=250_000):
    """Most problems are small, and every 25th has from a quarter of `most_tokens` to all."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return int(np.exp(random.uniform(np.log(low), np.log(high + 1))))

    large = seed % 25 == 0
    n = between(most_tokens // 4, most_tokens) if large else between(200, min(most_tokens, 25_000))
    n_labels = between(2, 8 if large else 24)
    n_symbols = between(4, 30) if random.random() < 0.4 else between(30, 100_000)
    if seed % 100 == 0:
        n, n_symbols = most_tokens, (4, 100_000)[seed // 100 % 2]
    values = random.choice(VALUES) if random.random() < 0.4 else ""
    container = random.choice(CONTAINERS) if values else "dicts"
    if container == "dense":
        n_symbols = min(n_symbols, 12)
    length = min(between(1, 1000), n // 4)
    if container == "sparse":
        length = max(length, n // 500)  # SciPy takes long to make each matrix
    cuts = np.cumsum(random.integers(1, 2 * length, n))
    lengths = np.diff([0, *cuts[cuts < n], n])

    stay = random.choice([0, 0.5, 0.9, 0.99])
    states = random.choice(n_labels, n, p=random.dirichlet([random.choice([0.5, 5])] * n_labels))
    states = states[np.maximum.accumulate(np.where(random.random(n) >= stay, np.arange(n), 0))]
    states[random.choice(n, n_labels, replace=False)] = np.arange(n_labels)
    symbols = _symbols(random, states, n_symbols)
    numbers = _numbers(random, states, values, between(2, 12)) if values else np.zeros((n, 0))
    labels = np.where(random.random(n) < random.choice([0, 0.02, 0.2]), random.permutation(states), states)

    c1 = random.choice([0, 0, 0, 0, 0.01, 0.1, 1])
    c2 = random.choice([0, 0, 0.001, 0.01, 0.1, 1, 1, 10])
    parameters = {"c1": float(c1), "c2": float(c2)}
    for name in ("all_possible_states", "all_possible_transitions"):
        if random.random() < 0.25 and symbols.max() < 5000:
            parameters[name] = True
    weights = random.choice(np.exp(random.choice([0.5, 2]) * random.normal(size=4)), len(lengths))
    hidden = random.random(n) < (0.3 if random.random() < 0.08 else 0)
    return Problem(
        seed=seed,
        lengths=lengths,
        labels=np.unique(labels, return_inverse=True)[1],
        hidden=hidden & (np.bincount(labels)[labels] > 20),
        symbols=symbols,
        numbers=numbers,
        values=str(values),
        container=str(container),
        weights=weights if random.random() < 0.15 else None,
        warm=random.random() < 0.15,
        parameters=parameters,
    )


def _symbols(random, states, n_symbols):
    """Words that lean to their states; then some of: a bias, the neighbours, and classes of the words."""
    n = len(states)
    n_slots = int(random.integers(1, 7)) if n_symbols > 8 else 1
    size = max(4, n_symbols // n_slots)
    frequencies = np.arange(1, size + 1) ** -random.choice([0.5, 1.0])
    strength = random.choice([0.3, 1, 3])
    words = np.zeros(n, int)
    for state in np.unique(states):
        odds = frequencies * np.exp(strength * random.normal(size=size))
        words[states == state] = random.choice(size, (states == state).sum(), p=odds / odds.sum())
    others = [0 * words, np.roll(words, 1), np.roll(words, -1), words % 7, words // 3, np.roll(words, 2)]
    slots = [words, *(others[i] for i in random.permutation(6)[: n_slots - 1])]
    keys = np.column_stack(slots) + size * np.arange(n_slots)
    return np.unique(keys, return_inverse=True)[1].reshape(n, n_slots)


def _numbers(random, states, values, n_columns):
    n = len(states)
    means = random.choice([0.3, 1]) * random.normal(size=(states.max() + 1, n_columns))
    numbers = means[states] + random.normal(size=(n, n_columns))
    if values == "scales":
        numbers *= 10.0 ** random.uniform(-5, 8, n_columns)
    elif values == "offsets":
        numbers += 10.0 ** random.uniform(1, 7) * random.uniform(-1, 1, n_columns)
    elif values == "twins":
        numbers[:, 1] = numbers[:, 0] + 10.0 ** random.uniform(-6, -1) * numbers[:, 1]
        numbers *= 10.0 ** random.uniform(0, 5)
    elif values == "timestamps":
        numbers[:, :2] += 1.7e9 + random.uniform(0, 3e7, (n, 1))
    elif values == "outliers":
        for _ in range(random.integers(1, 6)):
            size = random.choice([-1, 1]) * 10.0 ** random.uniform(3, 10)
            numbers[random.integers(n), random.integers(n_columns)] = size
    elif values == "heavy tails":
        numbers = np.exp(random.uniform(1, 3) * numbers)
    return numbers


class Objective:
    """A function of one vector: the state weights by (column, label), then the transitions' by (from, to)."""

    def __init__(self, problem):
        self.problem, self.matrix = problem, problem.matrix()
        self.c1, self.c2 = problem.parameters["c1"], problem.parameters["c2"]
        labels, lengths = problem.labels, problem.lengths
        self.n_labels = labels.max() + 1
        self.gold = np.eye(self.n_labels)[labels]
        self.allowed = (self.gold > 0) | problem.hidden[:, None]
        self.sequence_weights = np.ones(len(lengths)) if problem.weights is None else problem.weights
        self.token_weights = np.repeat(self.sequence_weights, lengths)[:, None]
        self.later = np.delete(np.arange(len(labels)), lengths.cumsum() - lengths)

        known = self.gold * ~problem.hidden[:, None]
        self.has_state = abs(self.matrix).T @ known > 0
        if problem.parameters.get("all_possible_states"):
            self.has_state[self.has_state.any(1)] = True
        if problem.container in ("vectors", "dense"):
            self.has_state[-problem.numbers.shape[1] if problem.container == "vectors" else 0 :] = True
        self.has_step = known[self.later - 1].T @ known[self.later] > 0
        self.has_step |= problem.parameters.get("all_possible_transitions", False)
        self.n_state = self.has_state.sum()
        self.size = self.n_state + self.has_step.sum()

    def weights_of(self, crf):
        state, steps = np.zeros(self.has_state.shape), np.zeros(self.has_step.shape)
        for (name, label), weight in crf.state_features_.items():
            first = self.problem.symbols.max() + 1 if name.startswith("v:") else 0
            state[first + int(name.removeprefix("v:")), int(label)] = weight
        for (before, label), weight in crf.transition_features_.items():
            steps[int(before), int(label)] = weight
        assert not state[~self.has_state].any() and not steps[~self.has_step].any()
        return np.concatenate([state[self.has_state], steps[self.has_step]])

    def __call__(self, w):
        return self.smooth(w)[0] + self.c1 * np.abs(w).sum()

    def smooth(self, w, matrix=None):
        """All but the L1 penalty, and the gradient."""
        matrix = self.matrix if matrix is None else matrix
        state, steps = np.zeros(self.has_state.shape), np.zeros(self.has_step.shape)
        state[self.has_state], steps[self.has_step] = w[: self.n_state], w[self.n_state :]
        scores = matrix @ state
        scores -= scores[self.gold > 0][:, None]  # so that huge scores do not round the sum
        log_z, marginals, counts = self._expect(scores, steps)
        if self.problem.hidden.any():
            gold, gold_marginals, gold_counts = self._expect(np.where(self.allowed, scores, -np.inf), steps)
        else:
            gold_marginals = self.gold * self.token_weights
            gold_counts = self.gold[self.later - 1].T @ gold_marginals[self.later]
            gold = (gold_counts * steps).sum()
        slopes = matrix.T @ (marginals - gold_marginals)
        gradient = np.concatenate([slopes[self.has_state], (counts - gold_counts)[self.has_step]])
        return log_z - gold + self.c2 * w @ w, gradient + 2 * self.c2 * w

    def _expect(self, scores, steps):
        lengths = self.problem.lengths
        if self.problem.weights is None:
            log_z, marginals, counts = lattice.forward_backward(scores, steps, lengths=lengths)
            return log_z.sum(), marginals, counts
        log_z, marginals, counts = 0, np.empty_like(scores), 0
        for weight in np.unique(self.sequence_weights):
            tokens = self.token_weights[:, 0] == weight
            part = lattice.forward_backward(
                scores[tokens], steps, lengths=lengths[self.sequence_weights == weight]
            )
            log_z += weight * part.log_z.sum()
            marginals[tokens] = weight * part.marginals
            counts += weight * part.transition_marginals
        return log_z, marginals, counts


def minimum(objective, w, n_calls):
    """The lowest value that SciPy finds from `w` in about `n_calls` evaluations, and whether it came to rest.

    Far values are clipped at first, and let out in stages.
    """
    numbers = objective.problem.numbers
    matrices = []
    if objective.problem.values in ("outliers", "heavy tails") and not w.any():
        for bound in 10.0 ** np.arange(1, np.log10(np.abs(numbers).max()), 2):
            matrices.append(objective.matrix.copy())
            matrices[-1].data = matrices[-1].data.clip(-bound, bound)
    matrices.append(objective.matrix)
    basis = _basis(objective, matrices[0])
    lowest = objective(w)
    for matrix in matrices:
        w, rested = _descend(objective, matrix, basis, w, n_calls // len(matrices))
        lowest = min(lowest, objective(w))
    return lowest, rested


def _basis(objective, matrix):
    """A sparse matrix B for which the problem is milder in z, where w = B z. It mixes only the numbers."""
    n_numbers = objective.problem.numbers.shape[1]
    columns, labels = np.nonzero(objective.has_state)
    weighted = (matrix * np.sqrt(objective.token_weights)).tocsr()
    ridge = 100 * objective.c2 + 10 * objective.c1 + (1e-9 if n_numbers else 1)
    counts = (
        objective.gold[objective.later - 1].T @ (objective.gold * objective.token_weights)[objective.later]
    )
    squares = np.concatenate([(weighted * weighted).sum(0)[columns], 10 * counts[objective.has_step]])
    basis = sparse.lil_array(sparse.diags((squares + ridge + 1) ** (-0.5 if n_numbers else -0.3)))
    first = matrix.shape[1] - n_numbers
    for label in range(objective.n_labels if n_numbers else 0):
        places = np.flatnonzero((columns >= first) & (labels == label))
        stacked = np.vstack([weighted[:, columns[places]].toarray(), ridge**0.5 * np.eye(len(places))])
        basis[np.ix_(places, places)] = np.linalg.inv(np.linalg.qr(stacked, mode="r"))
    return basis.tocsr()


def _descend(objective, matrix, basis, w, n_calls):
    """L-BFGS-B. With c1, a weight is the difference of two bounded variables; a mixed one has |w| rounded."""
    c1, size = objective.c1, objective.size
    mixed = np.zeros(size, bool)
    mixed[: objective.n_state] = np.nonzero(objective.has_state)[0] > objective.problem.symbols.max()
    split = np.flatnonzero(~mixed if c1 else np.zeros(size, bool))
    costs = c1 * basis.diagonal()[split]
    rounding = 1e-4 / (c1 * mixed.sum() + 1e-9)
    transposed = basis.T.tocsr()

    def weights(x):
        z = x[:size].copy()
        z[split] -= x[size:]
        return basis @ z

    def function(x):
        w = weights(x)
        value, gradient = objective.smooth(w, matrix)
        sizes = np.hypot(w[mixed], rounding)
        gradient[mixed] += c1 * w[mixed] / sizes
        slopes = transposed @ gradient
        slopes = np.concatenate([slopes, costs - slopes[split]])
        slopes[split] += costs
        return value + c1 * sizes.sum() + costs @ (x[split] + x[size:]), slopes

    z = sparse.linalg.spsolve(basis.tocsc(), w) if w.any() else w
    x = np.concatenate([z, -z[split]])
    lower = np.full(len(x), -np.inf)
    lower[split] = lower[size:] = 0
    options = {"maxfun": n_calls, "maxiter": n_calls, "ftol": 1e-11, "gtol": 1e-9, "maxls": 60}
    options["maxcor"] = 40 if size < 1000 else 10
    bounds = optimize.Bounds(lower, np.inf) if c1 else None
    found = optimize.minimize(
        function, x.clip(lower), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return weights(found.x), found.nfev < n_calls
