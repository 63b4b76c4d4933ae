"""Scores of predicted label sequences against gold ones, by token, by sequence and by entity."""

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
