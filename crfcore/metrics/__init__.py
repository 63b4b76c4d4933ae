"""Scores of predicted label sequences against gold ones, by token, by sequence and by entity.

`y_true` and `y_pred` are lists of label lists, or what `predict` returns, and `sample_weight` has a weight
for each sequence. Unequal lengths are a ValueError, and a score with nothing to divide by is 0. An entity is
right if the gold has one with its bounds and type. Only the functions that forward to scikit-learn import
it; they take its keywords, and also a weight for each token.

>>> gold, predicted = [["B-PER", "I-PER", "O", "B-LOC"]], [["I-PER", "I-PER", "O", "B-LOC"]]
>>> entity_f1_score(gold, predicted), entity_recall_score(gold, predicted, scheme="BIO")
(1.0, 0.5)
>>> entity_report(gold, predicted, output_dict=True)["LOC"]
{'precision': 1.0, 'recall': 1.0, 'f1-score': 1.0, 'support': 1}
"""

from crfcore.metrics.entities import (
    entity_f1_score,
    entity_precision_score,
    entity_recall_score,
    entity_report,
)
from crfcore.metrics.flat import (
    flat_classification_report,
    flat_f1_score,
    flat_fbeta_score,
    flat_precision_score,
    flat_recall_score,
)
from crfcore.metrics.tokens import (
    flat_accuracy_score,
    sequence_accuracy_score,
    token_confusion_matrix,
    token_report,
)

__all__ = [
    "entity_f1_score",
    "entity_precision_score",
    "entity_recall_score",
    "entity_report",
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
    "token_confusion_matrix",
    "token_report",
]
