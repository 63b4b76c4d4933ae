"""A few passes of SGD before L-BFGS.

Each costs about two evaluations of the loss, and together they save about half of L-BFGS's iterations. SGD
also settles the weights of rare features, which are the slowest under L-BFGS.
"""

import math
from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore.models.crf.likelihood import Dataset
from crfcore.models.crf.online import online_trainer
from crfcore.models.crf.parameters import Layout
from crfcore.optimize.sgd import SGD

RATES = 0.08 * np.geomspace(1, 0.15, 8)  # one for each pass, for sentences with 20 binary features a token
FEWEST_SEQUENCES = 300
FEWEST_ITERATIONS = 30  # whoever allows fewer wants a quick run


def head_start(data: Dataset, layout: Layout, w: Floats, settings: dict[str, Any]) -> Floats:
    """Where L-BFGS should start, in place of the zeros `w`. The seed is fixed."""
    rows, lengths = data.rows, np.diff(data.rows.offsets)
    if (
        settings["c1"]
        or 0 < settings["max_iterations"] < FEWEST_ITERATIONS
        or np.count_nonzero(lengths) < FEWEST_SEQUENCES
        or len(layout.edge.labels)
        or rows.dense is not None
        or data.targets.n_partial
    ):
        return w
    n_tokens, values = int(rows.offsets[-1]), rows.sparse.values
    squares = len(rows.sparse.ids) if values is None else float(np.einsum("i,i", values, values))
    typical_length = float((lengths**2).sum()) / n_tokens  # of the sequence that a token is in
    factor = min(1, 25 * n_tokens / max(squares, 1)) * min(1, 50 / typical_length)
    if not factor > 0.05:
        return w
    sgd = online_trainer("l2sgd", data, layout, w, {"c2": settings["c2"], "max_iterations": len(RATES)}, 0)
    assert isinstance(sgd, SGD)
    weight = n_tokens if data.weights is None else float((lengths * data.weights).sum())
    return sgd.anneal(factor * RATES, limit=weight * math.log(layout.n_labels))  # the loss at w = 0
