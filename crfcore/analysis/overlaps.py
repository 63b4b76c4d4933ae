"""Which predicted entities overlap which gold ones."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Ints, spread
from crfcore.metrics.matching import Matching


class Overlaps(NamedTuple):
    """Pairs of indices into the two sides' entities, ordered by the predicted one and then by the gold."""

    pred: Ints
    true: Ints
    size: Ints  # the tokens that they share
    distance: Ints  # between their starts, plus that between their ends
    same_type: Bools

    def only(self, chosen: Bools | Ints) -> "Overlaps":
        return Overlaps._make(column[chosen] for column in self)


def overlaps(matching: Matching) -> Overlaps:
    true, pred = matching.true, matching.pred
    first = np.searchsorted(np.maximum.accumulate(true.ends), pred.starts, side="right")
    n_candidates = np.searchsorted(true.starts, pred.ends) - first
    p, t = np.repeat(np.arange(len(first)), n_candidates), spread(first, n_candidates)
    size = np.minimum(pred.ends[p], true.ends[t]) - np.maximum(pred.starts[p], true.starts[t])
    distance = abs(pred.starts[p] - true.starts[t]) + abs(pred.ends[p] - true.ends[t])
    return Overlaps(p, t, size, distance, pred.types[p] == true.types[t]).only(size > 0)
