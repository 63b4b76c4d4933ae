"""A first division of numeric tokens between states: by their labels, and by k-means where there are none."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._kernels import float64 as kernels
from crfcore.lattice.batch import pad
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import normalised
from crfcore.models.hmm.loops import sum_rows
from crfcore.schemes.flat import UNLABELLED

SAMPLE = 4096  # tokens, at least
SAMPLE_PER_CLUSTER = 256
ATTEMPTS = 4  # of k-means for a first start; later starts make one, so that they differ
MOST_ROUNDS = 20
MOST_PROFILES = 256  # clusters whose successors are compared, at a cost that grows with their cube
CANDIDATES = 4  # for each seed


class Members(NamedTuple):
    """A sample of the tokens, with a state and a component of its mixture for each."""

    tokens: Floats
    states: Ints
    components: Ints

    def means(self, n_states: int, n_mix: int) -> Floats:
        """By (state, component, column). Where there is nothing to go by, it is the mean of all."""
        overall = group_means(
            self.tokens, np.zeros(len(self.tokens), np.int32), np.zeros((1, self.tokens.shape[1]))
        )
        fallback = overall.repeat(n_states * n_mix, axis=0)
        means = group_means(self.tokens, self.states * n_mix + self.components, fallback)
        return means.reshape(n_states, n_mix, -1)


def divide(tokens: Floats, data: HMMData, n_mix: int, number: int, random: "np.random.Generator") -> Members:
    """The division for the start that has this number."""
    n_states = len(data.labels)
    attempts = 1 if number else ATTEMPTS
    chosen, states = _labelled_sample(data, SAMPLE_PER_CLUSTER * n_mix, random)
    n_labelled = len(chosen)
    named = np.unique(states)
    free = np.setdiff1d(np.arange(n_states), named)
    if len(free):
        unlabelled = np.flatnonzero(data.targets.ids == UNLABELLED)
        size = min(len(unlabelled), max(SAMPLE, SAMPLE_PER_CLUSTER * n_states * n_mix))
        chosen = np.append(chosen, random.choice(unlabelled, size, replace=False))
    points = _standardised(tokens[chosen])
    if n_mix > 1 and not n_labelled and n_states * n_mix <= MOST_PROFILES:
        states = _by_succession(tokens, chosen, n_states, n_mix, attempts, random)
    elif len(chosen) > n_labelled:
        pinned = group_means(points[:n_labelled], states, np.zeros((n_states, points.shape[1])))[named]
        found = k_means(points[n_labelled:], pinned, n_states, attempts, random)
        states = np.append(states, np.append(named, free)[found])
    components = np.zeros(len(states), np.int64)
    for state in np.unique(states) if n_mix > 1 else ():
        components[states == state] = k_means(points[states == state], points[:0], n_mix, attempts, random)
    return Members(tokens[chosen], states, components)


def _by_succession(
    tokens: Floats, chosen: Ints, n_states: int, n_mix: int, attempts: int, random: "np.random.Generator"
) -> Ints:
    """States for mixtures. A state's components may lie far apart, but the same clusters follow them."""
    n_clusters = n_states * n_mix
    points = _standardised(tokens.take(np.append(chosen, chosen + 1), axis=0, mode="clip"))
    clusters, following = np.split(k_means(points, points[:0], n_clusters, attempts, random), 2)
    steps = np.zeros((n_clusters, n_clusters))
    np.add.at(steps, (clusters, following), 1)
    profiles = np.sqrt(normalised(steps))
    return k_means(profiles, profiles[:0], n_states, attempts, random)[clusters]


def _labelled_sample(data: HMMData, size: int, random: "np.random.Generator") -> tuple[Ints, Ints]:
    """Up to `size` tokens for each label. A label that no token has alone takes those whose sets hold it."""
    ids, choices = data.targets
    single = np.flatnonzero(ids != UNLABELLED)
    pairs = np.vstack(
        [np.column_stack([single, ids[single]]), choices[data.state_totals()[choices[:, 1]] == 0]]
    )
    pairs = pairs[random.permutation(len(pairs))]
    tokens, states = pairs[np.argsort(pairs[:, 1], kind="stable")].T
    kept = np.arange(len(states)) - np.searchsorted(states, states) < size
    return tokens[kept], states[kept]


def _standardised(points: Floats) -> Floats:
    everything = np.zeros(len(points), np.int32)
    deviations = points - group_means(points, everything, np.zeros((1, points.shape[1])))
    variances = group_means(deviations**2, everything, np.ones((1, points.shape[1])))
    return deviations / np.sqrt(np.where(variances > 0, variances, 1))


def group_means(points: Floats, groups: Ints, fallback: Floats) -> Floats:
    """The mean of each group's values in each column; `fallback`'s where it has none."""
    groups = groups.astype(np.int32)
    present = ~np.isnan(points)
    counts = sum_rows(present.astype(np.float64), groups, len(fallback))
    return fallback + sum_rows(
        np.where(present, points - fallback[groups], 0), groups, len(fallback)
    ) / counts.clip(1)


def k_means(
    points: Floats, pinned: Floats, n_clusters: int, attempts: int, random: "np.random.Generator"
) -> Ints:
    """Each point's cluster in the best of some runs of Lloyd's algorithm. The first centres are `pinned`."""
    best, least = np.zeros(len(points), np.int64), np.inf
    for _ in range(attempts):
        centres = _seeds(points, pinned, n_clusters, random)
        clusters = np.full(len(points), -1)
        for _ in range(MOST_ROUNDS):
            distances = _distances(points, centres)
            before, clusters = clusters, distances.argmin(axis=1)
            if (before == clusters).all():
                break
            centres[len(pinned) :] = group_means(points, clusters, centres)[len(pinned) :]
        spread = distances[np.arange(len(points)), clusters].sum()
        if spread < least:
            best, least = clusters, spread
    return best


def _seeds(points: Floats, pinned: Floats, n_clusters: int, random: "np.random.Generator") -> Floats:
    """Greedy k-means++: of a few points, drawn by their squared distance from the seeds, take the best."""
    seeds = list(pinned) or [np.nan_to_num(points[random.integers(len(points))])]
    nearest = _distances(points, np.array(seeds)).min(axis=1)
    while len(seeds) < n_clusters:
        drawn = np.searchsorted(nearest.cumsum(), random.random(CANDIDATES) * nearest.sum())
        candidates = np.nan_to_num(points.take(drawn, axis=0, mode="clip"))
        after = np.minimum(_distances(points, candidates).T, nearest, order="C")
        best = after.sum(axis=1).argmin()
        seeds.append(candidates[best])
        nearest = after[best]
    return np.array(seeds)


def _distances(points: Floats, centres: Floats) -> Floats:
    """Squared, and over the columns that a point has."""
    means = pad(centres.T)
    return kernels.diagonal_scores(points, means, np.ones_like(means), np.zeros_like(means))[
        :, : len(centres)
    ]
