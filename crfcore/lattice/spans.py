"""The exact probability that an entity, with its bounds and type, is in a labelling."""

import numpy as np

from crfcore._arrays import Bools, Floats, Ints
from crfcore._kernels import float64 as kernels
from crfcore.lattice.batch import Batch

LEAST_THRESHOLD = 1e-9  # smaller probabilities are lost in rounding


class SpanPosteriors:
    """Label j has the type label_types[j], or -1, and continues label i's entity where joins[i, j]."""

    def __init__(self, batch: Batch, label_types: Ints, joins: Bools) -> None:
        n_tokens, width = batch.emissions.shape
        # As one block, malloc keeps them for the next call. As two, glibc gives them back, to fault in again.
        both = kernels.empty(2 * n_tokens, width)
        marginals, alpha = both[:n_tokens], both[n_tokens:]
        self.log_z = batch.forward_backward(None, marginals, None, alpha)
        is_first = np.zeros(len(marginals) + 1, np.uint8)
        is_first[batch.offsets] = 1
        rules = kernels.SpanRules(label_types, joins)
        self._walk = kernels.SpanWalk(marginals, alpha, batch.transitions, batch.kinds, is_first, rules)

    def probabilities(self, starts: Ints, ends: Ints, types: Ints) -> Floats:
        return self._walk.probabilities(
            starts.astype(np.int64), ends.astype(np.int64), types.astype(np.int32)
        )

    def reaching(self, threshold: float) -> tuple[Ints, Ints, Ints, Floats]:
        """The starts, ends, types and probabilities of all entities that are at least so likely."""
        rows = self._walk.reaching(max(threshold, LEAST_THRESHOLD))
        table = np.array(rows, np.float64).reshape(-1, 4)
        starts, ends, types = np.ascontiguousarray(table[:, :3].T, np.int64)
        return starts, ends, types, table[:, 3]
