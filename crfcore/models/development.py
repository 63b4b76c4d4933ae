"""A development set, and its scores under the names that python-crfsuite logs."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Ints, offsets_of, owners, split
from crfcore.features.inputs import Input
from crfcore.metrics import entity_f1_score
from crfcore.metrics.counts import Counts
from crfcore.models import checks
from crfcore.models.labelled import Labelled, Sequences
from crfcore.models.labels import Label, LabelEncoder
from crfcore.models.log import Entry, LabelScore
from crfcore.models.tokens import as_in_training
from crfcore.schemes import marks_entities
from crfcore.schemes.flat import UNLABELLED


class Holdout(NamedTuple):
    """A development set as the user gave it, with the parameter `tokens`. `patience` stops early."""

    X: Sequences
    y: Sequences
    patience: int | None = None
    tokens: str | None = None


def holdout(
    X_dev: Sequences | None,
    y_dev: Sequences | None,
    early_stopping: object,
    usual_patience: int,
    tokens: str | None,
) -> Holdout | None:
    if (X_dev is None) != (y_dev is None):
        raise ValueError("Pass both X_dev and y_dev to use the holdout data")
    patience = checks.patience(early_stopping, usual_patience, has_dev=X_dev is not None)
    return None if X_dev is None or y_dev is None else Holdout(X_dev, y_dev, patience, tokens)


class DevelopmentSet:
    """It is read before training starts, so that its errors come at once. Labels that are new to the model
    count as mistakes."""

    def __init__(self, given: Holdout, input: Input, labels: list[Label]) -> None:
        labelled = Labelled(given.X, given.y, input, names=("X_dev", "y_dev"))
        self.sequences, label_rows = as_in_training(input, list(labelled), labelled.label_rows, given.tokens)
        encoder = LabelEncoder(labels)
        self._gold = encoder.targets(label_rows, "y_dev").ids
        self._offsets = offsets_of(map(len, label_rows))
        self._labels = encoder.labels
        self._known = self._gold != UNLABELLED
        if not self._known.any():
            raise ValueError("the development set has no labelled token")
        has_entities = self._known.all() and marks_entities(self._labels, None)
        self._gold_tags = self._named(self._gold) if has_entities else None

    def _named(self, ids: Ints) -> list[list[Label]]:
        return split(np.array(self._labels, object)[ids].tolist(), self._offsets)

    def score(self, path: Ints) -> Entry:
        """Log entries for each token's predicted label id."""
        gold, predicted = self._gold[self._known], path[self._known]
        right = gold == predicted
        counts = Counts(self._labels, gold, predicted, gold[right], self._labels)
        ratios, mean = counts.by_class(), counts.average("macro")
        n_sequences = int(np.count_nonzero(np.diff(self._offsets)))
        n_wrong = len(np.unique(owners(self._offsets)[self._known][~right]))
        items = Fraction(int(right.sum()), len(gold))
        instances = Fraction(n_sequences - n_wrong, n_sequences)
        entry = {
            "scores": {
                label: LabelScore(match, model, ref, *ratios[label][:3])
                for label, (ref, model, match) in counts.counts.items()
            },
            "avg_precision": mean.precision,
            "avg_recall": mean.recall,
            "avg_f1": mean.f1,
            "item_accuracy": items,
            "item_accuracy_float": float(items),
            "instance_accuracy": instances,
            "instance_accuracy_float": float(instances),
        }
        if self._gold_tags is not None:
            entry["entity_f1"] = entity_f1_score(self._gold_tags, self._named(path))
        return entry
