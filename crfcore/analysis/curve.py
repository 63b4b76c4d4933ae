"""Precision against recall, as the threshold on the entities' probabilities moves."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.matching import match


class Curve(NamedTuple):
    """The scores of the entities whose probability is at least each threshold. Thresholds fall."""

    thresholds: Floats
    precision: Floats
    recall: Floats
    f1: Floats


def precision_recall_curve(y_true: Sequences, candidates: Sequences, *, scheme: str | None = None) -> Curve:
    """The arrays `thresholds`, `precision`, `recall` and `f1`, as the threshold falls.

    `candidates` has spans with probabilities, such as those of `predict_spans(X, threshold=0.05)`.
    """
    true, pred, _, _ = match(y_true, candidates, scheme)
    if len(pred.starts) and (pred.probabilities is None or np.isnan(pred.probabilities).any()):
        raise ValueError("candidates must be spans with probabilities, as predict_spans gives them")
    probabilities = np.empty(0) if pred.probabilities is None else pred.probabilities
    negated, group = np.unique(-probabilities, return_inverse=True)
    kept, correct = np.bincount(group).cumsum(), np.bincount(group, pred.matched).cumsum()
    n_true = len(true.starts)
    return Curve(-negated, correct / kept, correct / max(n_true, 1), 2 * correct / (kept + n_true))
