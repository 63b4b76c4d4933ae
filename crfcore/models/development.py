"""Scores on a development set, under the names that python-crfsuite logs."""

from fractions import Fraction
from typing import Any

import numpy as np

from crfcore._arrays import Ints, owners, split
from crfcore.metrics import entity_f1_score
from crfcore.models.labels import Label, LabelEncoder
from crfcore.optimize.log import LabelScore
from crfcore.schemes import detect
from crfcore.schemes.flat import UNLABELLED


class DevelopmentLabels:
    """The gold labels of a development set. Those that the model lacks count as mistakes."""

    def __init__(self, labels: list[Label], rows: list[Any], offsets: Ints) -> None:
        encoder = LabelEncoder(labels)
        self.gold, self.offsets, self.labels = encoder.targets(rows, "y_dev").ids, offsets, encoder.labels
        self.known = self.gold != UNLABELLED
        if not self.known.any():
            raise ValueError("the development set has no labelled token")
        self.has_entities = bool(self.known.all()) and detect([self.labels]) is not None
        self._gold_rows = self._named(self.gold)

    def _named(self, ids: Ints) -> list[list[Label]]:
        return split(np.array(self.labels, object)[ids].tolist(), self.offsets)

    def score(self, path: Ints) -> dict[str, Any]:
        """Log entries for each token's predicted label id."""
        gold, predicted, n_labels = self.gold[self.known], path[self.known], len(self.labels)
        match, model, ref = (
            np.bincount(ids, minlength=n_labels) for ids in (gold[gold == predicted], predicted, gold)
        )
        precision, recall, f1 = (
            match / np.maximum(model, 1),
            match / np.maximum(ref, 1),
            2 * match / np.maximum(model + ref, 1),
        )
        columns = (column.tolist() for column in (match, model, ref, precision, recall, f1))
        n_sequences = int(np.count_nonzero(np.diff(self.offsets)))
        n_wrong = len(np.unique(owners(self.offsets)[self.known][gold != predicted]))
        items, instances = Fraction(int(match.sum()), len(gold)), Fraction(n_sequences - n_wrong, n_sequences)
        entry = {
            "scores": dict(zip(self.labels, map(LabelScore, *columns), strict=True)),
            "avg_precision": float(precision.mean()),
            "avg_recall": float(recall.mean()),
            "avg_f1": float(f1.mean()),
            "item_accuracy": items,
            "item_accuracy_float": float(items),
            "instance_accuracy": instances,
            "instance_accuracy_float": float(instances),
        }
        if self.has_entities:
            entry["entity_f1"] = entity_f1_score(self._gold_rows, self._named(path))
        return entry
