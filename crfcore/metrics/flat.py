"""scikit-learn's classification metrics over all tokens, as in ``sklearn_crfsuite.metrics``."""

from typing import Any

import numpy as np

from crfcore.metrics.alignment import Sequences, align


def flat_precision_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """``sklearn.metrics.precision_score`` over all tokens."""
    return _forward("precision_score", y_true, y_pred, **kwargs)


def flat_recall_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """``sklearn.metrics.recall_score`` over all tokens."""
    return _forward("recall_score", y_true, y_pred, **kwargs)


def flat_f1_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """``sklearn.metrics.f1_score`` over all tokens."""
    return _forward("f1_score", y_true, y_pred, **kwargs)


def flat_fbeta_score(y_true: Sequences, y_pred: Sequences, beta: float, **kwargs: Any) -> Any:
    """``sklearn.metrics.fbeta_score`` over all tokens."""
    return _forward("fbeta_score", y_true, y_pred, beta=beta, **kwargs)


def flat_classification_report(
    y_true: Sequences, y_pred: Sequences, labels: Any = None, **kwargs: Any
) -> Any:
    """``sklearn.metrics.classification_report`` over all tokens."""
    return _forward("classification_report", y_true, y_pred, labels=labels, **kwargs)


def _forward(name: str, y_true: Sequences, y_pred: Sequences, /, **kwargs: Any) -> Any:
    import sklearn.metrics

    aligned = align(y_true, y_pred)
    labels = np.array(aligned.labels)
    return getattr(sklearn.metrics, name)(labels[aligned.true], labels[aligned.pred], **kwargs)
