"""Ready-made values for scikit-learn's ``scoring=``: `entity_f1`, `flat_accuracy` and `sequence_accuracy`.

For a model of characters, they split tagged words into characters. Make others as in
``make_scorer(metrics.entity_f1_score, scheme="BIO")``.
"""

from typing import Any

from sklearn.metrics._scorer import _Scorer

from crfcore import metrics
from crfcore.predictor import Predictor

__all__ = ["entity_f1", "flat_accuracy", "sequence_accuracy"]


class _InOwnTokens(_Scorer):
    """What `make_scorer` makes, so that metadata routing and shared predictions work as with any other."""

    def _score(self, method_caller: Any, estimator: Any, X: Any, y_true: Any, **kwargs: Any) -> Any:
        if isinstance(estimator, Predictor):
            X, y_true = estimator._for_scoring(X, y_true)
        return super()._score(method_caller, estimator, X, y_true, **kwargs)


flat_accuracy = _InOwnTokens(metrics.flat_accuracy_score, 1, {})
sequence_accuracy = _InOwnTokens(metrics.sequence_accuracy_score, 1, {})
entity_f1 = _InOwnTokens(metrics.entity_f1_score, 1, {})
