"""Training data for a CRF: sequences and labels in, arrays out."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Bools
from crfcore.features.extractor import Extractor, extract
from crfcore.features.inputs import length_of
from crfcore.features.template import Template
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label, LabelEncoder, aligned
from crfcore.models.limits import check_lengths
from crfcore.models.sample_weights import check_count, sequence_weights


class TrainingData(NamedTuple):
    extractor: Extractor
    labels: list[Label]
    dataset: Dataset


def read(
    X: Iterable[Any],
    y: Iterable[Any],
    template: Template | None = None,
    sample_weight: Any = None,
    previous: CRFModel | None = None,
) -> TrainingData:
    """Read X and y once. With a `previous` model, its attributes and labels keep their ids."""
    if template is not None and not isinstance(template, Template):
        raise TypeError(f"template must be Template(text) or Template.from_file(path), not {template!r:.60}")
    weights = sequence_weights(sample_weight)
    label_rows: list[Any] = []
    sequences: Any = aligned(X, y, label_rows, previous.input if previous else None)
    if weights is not None and not weights.all():
        sequences = _emptied(sequences, label_rows, set(np.flatnonzero(weights == 0).tolist()))
    if previous is None:
        extractor, rows = extract(sequences, template)
    else:
        extractor = previous.extractor.restricted()
        suited = template and [template.suited_to(characters=c).text for c in (False, True)]
        if suited and (extractor.template is None or extractor.template.text not in suited):
            raise ValueError("warm_start needs the template that the model was trained with")
        rows = extractor.encode(sequences, grow=True)
    if not rows.offsets[-1]:
        raise ValueError("there is nothing to train on: X has no sequences, or only empty ones")
    check_count(weights, len(label_rows))
    encoder = LabelEncoder(previous.labels if previous else ())
    targets = encoder.targets(label_rows)
    if not encoder.labels:
        raise ValueError("there is nothing to train on: no token in y has a label")
    check_lengths(rows.offsets, len(encoder.labels))
    return TrainingData(extractor, encoder.labels, Dataset(rows, targets, weights, extractor.dense_ids))


def _emptied(sequences: Iterable[Any], label_rows: list[Any], unwanted: set[int]) -> Iterable[Any]:
    """A sequence of weight 0 must leave no attribute or label behind, yet keep its number for errors."""
    for index, sequence in enumerate(sequences):
        if index in unwanted and length_of(sequence):
            sequence, label_rows[index] = [], []
        yield sequence


def roles(extractor: Extractor, edge_features: Any) -> tuple[Bools, Bools]:
    """Which attributes score states, and which score transitions."""
    names = extractor.names
    keys = [edge_features] if isinstance(edge_features, str) else list(edge_features or ())
    if keys and extractor.input.kind != "attributes":
        raise ValueError("edge_features names keys of feature dicts; in a template, use B lines with macros")
    is_edge = np.zeros(len(names), bool)
    if extractor.template is not None:
        is_edge[names.starting_with(["B"])[:, 0]] = True
        return ~is_edge, is_edge
    for key in keys:
        if key in extractor.vectors:
            raise ValueError(f"edge_features cannot name {key!r}, which is a vector")
        own = np.append(names.starting_with([f"{key}:"])[:, 0], names.ids([key]))
        if own.max() < 0:
            raise ValueError(f"edge_features names {key!r}, but no item in X has that key")
        is_edge[own[own >= 0]] = True
    return np.ones(len(names), bool), is_edge
