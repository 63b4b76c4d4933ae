"""Forward-backward for training, where the same sequences meet new scores in every pass.

Often few transitions have a weight, and the others score 0. This chooses between the general kernel and the
one whose cost follows the weights.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints
from crfcore.lattice.batch import Batch, kernels_for, prepare

if TYPE_CHECKING:
    from crfcore._kernels.interface import SparseTransitions, Transitions

SMALL_LATTICE = 2**22  # scores


class WeightedSteps:
    """Transitions that score 0, but for the `steps` (each from * n_labels + to, ascending) with `scores`.

    A kernel's form of them is made when it is first needed.
    """

    def __init__(self, n_labels: int, steps: Ints, scores: Floats) -> None:
        self.n_labels = n_labels
        self.steps = steps
        self.scores = scores

    @cached_property
    def general(self) -> "Transitions":
        matrix = np.zeros((self.n_labels, self.n_labels), self.scores.dtype)
        matrix.reshape(-1)[self.steps] = self.scores
        return prepare(matrix, matrix.dtype)

    @cached_property
    def rounded_matrix(self) -> Floats:
        return self.general.rounded_scores()

    @cached_property
    def sparse(self) -> "SparseTransitions | None":
        """None where the scores are too far apart for that kernel."""
        kernels = kernels_for(self.scores.dtype)
        if not kernels.suits_sparse(self.scores):
            return None
        return kernels.SparseTransitions(self.n_labels, self.steps, self.scores)

    @cached_property
    def rounded_sparse(self) -> Floats:
        """By step, and then 0 for any other."""
        assert self.sparse is not None
        return np.append(self.sparse.rounded_scores(), 0)


class Expected(NamedTuple):
    log_z: Floats  # by sequence
    counts: Floats  # of the steps with weights, over all sequences
    quoted: Floats  # the scores of the quoted steps, as the kernel rounded them


class Expectation:
    """For fixed sequences, whose `weights` scale the marginals and the counts, and fixed `steps`."""

    def __init__(
        self,
        offsets: Ints,
        weights: Floats | None,
        n_labels: int,
        steps: Ints,
        quoted: Ints,
        dtype: DTypeLike,
    ) -> None:
        self.offsets = offsets
        self.weights = weights
        self.order = _order_for_sparse_kernel(offsets, n_labels, len(steps), dtype)
        self._cells = np.divmod(steps, n_labels)
        self._quoted_cells = np.divmod(quoted, n_labels)
        places = np.searchsorted(steps, quoted)
        self._quoted_places = np.where(np.append(steps, -1)[places] == quoted, places, len(steps))

    def is_sparse(self, transitions: WeightedSteps) -> bool:
        """Whether the kernel whose cost follows the weights is the one to use."""
        return self.order is not None and transitions.sparse is not None

    def quoted_sparse(self, transitions: WeightedSteps) -> Floats:
        return transitions.rounded_sparse[self._quoted_places]

    def __call__(self, emissions: Floats, transitions: WeightedSteps) -> Expected:
        """The marginals replace the padded `emissions`."""
        if self.order is not None and (sparse := transitions.sparse) is not None:
            counts = np.zeros(len(transitions.steps))
            log_z = sparse.forward_backward(emissions, self.offsets, self.order, self.weights, counts)
            return Expected(log_z, counts, self.quoted_sparse(transitions))
        batch = Batch(emissions, self.offsets, transitions.general)
        matrices = batch.no_counts()
        log_z = batch.forward_backward(self.weights, emissions, matrices)
        return Expected(log_z, matrices[0][self._cells], transitions.rounded_matrix[self._quoted_cells])


def _order_for_sparse_kernel(offsets: Ints, n_labels: int, n_steps: int, dtype: DTypeLike) -> Ints | None:
    """The sequences from the longest down; None where the general kernel does better."""
    kernels = kernels_for(dtype)
    lengths = np.diff(offsets)
    n_tokens = int(offsets[-1])
    width = kernels.padded(n_labels)
    n_rows = int(lengths.max()) * kernels.abreast  # of its lattice, however many lanes are idle
    if n_rows > 2 * n_tokens and n_rows * width > SMALL_LATTICE:
        return None
    order = np.argsort(-lengths, kind="stable").astype(np.int64, copy=False)
    n_padded = int(lengths[order[:: kernels.abreast]].sum()) * kernels.abreast
    sparse_cost = n_padded * (2.3 * n_steps + 13 * width)  # measured, in products
    return order if sparse_cost < n_tokens * ((n_labels + 20) * width + 150) else None
