"""Ready-made values for scikit-learn's ``scoring=``: `entity_f1`, `flat_accuracy` and `sequence_accuracy`.

Make others as in ``make_scorer(metrics.entity_f1_score, scheme="BIO")``.
"""

from sklearn.metrics import make_scorer

from crfcore import metrics

__all__ = ["entity_f1", "flat_accuracy", "sequence_accuracy"]

flat_accuracy = make_scorer(metrics.flat_accuracy_score)
sequence_accuracy = make_scorer(metrics.sequence_accuracy_score)
entity_f1 = make_scorer(metrics.entity_f1_score)
