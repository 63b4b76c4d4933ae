"""Every path, enumerated: the reference for the lattice and for the models."""

import itertools

import numpy as np
from scipy.special import logsumexp


class Enumeration:
    def __init__(self, emissions, transitions):
        emissions = np.asarray(emissions, float)
        n_tokens, n_labels = self.shape = emissions.shape
        steps = np.broadcast_to(transitions, (n_tokens - 1, n_labels, n_labels))
        self.paths = list(itertools.product(range(n_labels), repeat=n_tokens))
        self.scores = np.array(
            [
                sum(emissions[t, y] for t, y in enumerate(path))
                + sum(steps[t, i, j] for t, (i, j) in enumerate(itertools.pairwise(path)))
                for path in self.paths
            ]
        )
        self.possible = self.scores.max() > -np.inf
        self.log_z = logsumexp(self.scores) if self.possible else -np.inf

    @property
    def probabilities(self):
        return np.exp(self.scores - self.log_z)

    @property
    def best(self):
        """Ties go to the lowest labels, from the last token back."""
        return min(zip(-self.scores, (path[::-1] for path in self.paths), strict=True))[1][::-1]

    @property
    def marginals(self):
        marginals = np.zeros(self.shape)
        for path, p in zip(self.paths, self.probabilities, strict=True):
            marginals[range(len(path)), path] += p
        return marginals

    @property
    def pair_marginals(self):
        n_tokens, n_labels = self.shape
        pairs = np.zeros((n_tokens - 1, n_labels, n_labels))
        for path, p in zip(self.paths, self.probabilities, strict=True):
            pairs[range(n_tokens - 1), path[:-1], path[1:]] += p
        return pairs


def finite_differences(function, x, step=1e-5):
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        change = np.zeros(x.shape)
        change[index] = step
        gradient[index] = (function(x + change) - function(x - change)) / (2 * step)
    return gradient
