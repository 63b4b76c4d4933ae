"""Why a model errs, and how far its scores can be trusted.

Each function takes what the entity metrics take: tags or spans. With plain labels, each token is an entity.
"""

from crfcore.analysis.cross_validation import cross_validate
from crfcore.analysis.curve import precision_recall_curve
from crfcore.analysis.errors import Error, entity_errors, error_counts, type_confusion_matrix
from crfcore.analysis.names import seen_unseen_recall
from crfcore.analysis.partial import partial_match_scores
from crfcore.analysis.uncertainty import f1_interval, paired_test

__all__ = [
    "Error",
    "cross_validate",
    "entity_errors",
    "error_counts",
    "f1_interval",
    "paired_test",
    "partial_match_scores",
    "precision_recall_curve",
    "seen_unseen_recall",
    "type_confusion_matrix",
]
