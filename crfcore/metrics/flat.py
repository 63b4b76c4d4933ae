"""scikit-learn's classification metrics over all tokens, as in ``sklearn_crfsuite.metrics``.

``sample_weight`` has a weight for each sequence or, as scikit-learn takes it, for each token.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crfcore.metrics.alignment import Sequences, align, token_weights


def flat_precision_score(
    y_true: Sequences, y_pred: Sequences, *, sample_weight: ArrayLike | None = None, **kwargs: Any
) -> Any:
    """``sklearn.metrics.precision_score`` over all tokens."""
    return _forward("precision_score", y_true, y_pred, sample_weight, **kwargs)


def flat_recall_score(
    y_true: Sequences, y_pred: Sequences, *, sample_weight: ArrayLike | None = None, **kwargs: Any
) -> Any:
    """``sklearn.metrics.recall_score`` over all tokens."""
    return _forward("recall_score", y_true, y_pred, sample_weight, **kwargs)


def flat_f1_score(
    y_true: Sequences, y_pred: Sequences, *, sample_weight: ArrayLike | None = None, **kwargs: Any
) -> Any:
    """``sklearn.metrics.f1_score`` over all tokens."""
    return _forward("f1_score", y_true, y_pred, sample_weight, **kwargs)


def flat_fbeta_score(
    y_true: Sequences,
    y_pred: Sequences,
    beta: float,
    *,
    sample_weight: ArrayLike | None = None,
    **kwargs: Any,
) -> Any:
    """``sklearn.metrics.fbeta_score`` over all tokens."""
    return _forward("fbeta_score", y_true, y_pred, sample_weight, beta=beta, **kwargs)


def flat_classification_report(
    y_true: Sequences,
    y_pred: Sequences,
    labels: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    **kwargs: Any,
) -> Any:
    """``sklearn.metrics.classification_report`` over all tokens."""
    return _forward("classification_report", y_true, y_pred, sample_weight, labels=labels, **kwargs)


def _forward(
    name: str, y_true: Sequences, y_pred: Sequences, sample_weight: ArrayLike | None, /, **kwargs: Any
) -> Any:
    import sklearn.metrics

    aligned = align(y_true, y_pred)
    labels = np.array(aligned.labels)
    n_sequences, n_tokens = len(aligned.offsets) - 1, len(aligned.true)
    if sample_weight is not None and (np.shape(sample_weight) != (n_tokens,) or n_tokens == n_sequences):
        sample_weight = token_weights(aligned.offsets, sample_weight)
    score = getattr(sklearn.metrics, name)
    return score(labels[aligned.true], labels[aligned.pred], sample_weight=sample_weight, **kwargs)
