"""What runs on the workers. A partition is read, counted, and then kept as a term of the likelihood.

It keeps its own attribute ids and sees only the weights of its own attributes, so its cost does not grow with
the model. Each step depends on its arguments alone, which lets Dask redo it when a worker is lost.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Bools, Ints, column_squares
from crfcore.distributed.names import ids_in
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.extractor import Extractor
from crfcore.features.extractors import input_like, new_extractor
from crfcore.features.inputs import Input, Lengths, Tokens
from crfcore.features.number_extractor import Measurements
from crfcore.features.sequences import length_of
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Frequencies, count_features
from crfcore.models.labelled import Labelled
from crfcore.models.labels import Label, LabelEncoder, Targets
from crfcore.schemes import Grammar
from crfcore.schemes.detection import describe_ill_formed
from crfcore.schemes.flat import UNLABELLED


@dataclass(frozen=True)
class PartSummary:
    """What the driver needs to know of a partition, apart from its attribute names."""

    input: Input
    vectors: dict[str, int]
    labels: list[Label]
    n_tokens: int
    n_entries: int  # only to notice a partition that comes back with other data
    n_partial: int
    is_dense: bool
    lengths: Lengths | None  # of tokens


@dataclass(frozen=True)
class Numbering:
    """The attributes and labels of the whole bag."""

    names: StringTable
    labels: list[Label]


@dataclass(repr=False)
class Part:
    """A partition that has been read, with its own numbering of attributes and labels."""

    summary: PartSummary
    names: StringTable
    dataset: Dataset
    sample: tuple[list[Any], list[Any]]  # its first sequences, if they are tokens, and their labels

    def __sizeof__(self) -> int:
        return size_of(self.dataset) + 40 * len(self.names)

    def join(self, numbering: Numbering, expected: PartSummary) -> tuple[Dataset, Ints]:
        """The data with the bag's label ids, and the bag's id of each attribute."""
        ids = ids_in(numbering.names, self.names, add=False)
        if self.summary != expected or (ids < 0).any():
            raise ValueError("a partition of the bag gave other data when it was computed again")
        numbers = {label: number for number, label in enumerate(numbering.labels)}
        new = np.array([*map(numbers.get, self.summary.labels), UNLABELLED], np.int32)
        labels, choices = self.dataset.targets
        targets = Targets(new[labels], np.column_stack([choices[:, 0], new[choices[:, 1]]]))
        return self.dataset._replace(targets=targets), ids


def read(
    pairs: Iterable[Any], template: Template | None, like: Extractor | None, n_sampled: int
) -> list[Part | None]:
    """A bag's partition with one Part, or None if it has no token. `like` fixes the kind of input.

    About `n_sampled` tokens are kept as they are.
    """
    pairs = list(pairs)
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"element {index} must be a (sequence, labels) pair, not {pair!r:.60}")
    labelled = Labelled(
        [pair[0] for pair in pairs], [pair[1] for pair in pairs], like.input if like else None
    )
    sequences = list(labelled)
    first = next(filter(length_of, sequences), None)
    if first is None:
        return [None]
    input = input_like(first, template) if like is None else like.input
    if isinstance(input, Measurements):  # each partition would give them its own scale
        raise ValueError("on a cluster, give columns of numbers as matrices, or in feature dicts")
    lengths = None
    if isinstance(input, Tokens):
        lengths = Lengths.of(input.read(sequences))
        input = input.suited_to(lengths)
    extractor = new_extractor(input, template) if like is None else like.restricted()
    rows = extractor.encode(sequences, grow=True)
    encoder = LabelEncoder()
    targets = encoder.targets(labelled.label_rows)
    summary = PartSummary(
        extractor.input,
        extractor.vectors if isinstance(extractor, DictExtractor) else {},
        encoder.labels,
        n_tokens=len(targets.ids),
        n_entries=len(rows.sparse.ids),
        n_partial=targets.n_partial,
        is_dense=rows.dense is not None,
        lengths=lengths,
    )
    end = int(np.searchsorted(rows.offsets, n_sampled))
    sample = sequences[:end] if lengths else [], labelled.label_rows[:end]
    return [
        Part(summary, extractor.names, Dataset(rows, targets, None, extractor.dense_ids_in(rows)), sample)
    ]


def sample_of(parts: list[Part]) -> tuple[list[Any], list[Any]]:
    return parts[0].sample


def summary_of(parts: list[Part | None]) -> PartSummary | None:
    return None if parts[0] is None else parts[0].summary


def names_of(parts: list[Part]) -> StringTable:
    return parts[0].names


def check_entities(
    parts: list[Part], numbering: Numbering, expected: PartSummary, scheme: str
) -> tuple[int, int, str]:
    """The number of ill-formed gold entities, the number of all, and a message about the first."""
    data, grammar = parts[0].join(numbering, expected)[0], Grammar(numbering.labels, scheme)
    labels, offsets = data.targets.ids.astype(np.intp), np.asarray(data.rows.offsets, np.int64)
    n_entities = len(grammar.spans(labels, offsets)[0])
    share, message = describe_ill_formed(grammar, labels, offsets)
    return round(share * n_entities), n_entities, message


class PartCensus(NamedTuple):
    """A partition's feature counts, keyed by the bag's ids."""

    state: Frequencies
    edge: Frequencies
    transitions: Frequencies
    squares: Frequencies  # of the values in each dense column


def count(parts: list[Part], numbering: Numbering, expected: PartSummary, is_edge: Bools) -> PartCensus:
    data, ids = parts[0].join(numbering, expected)
    ids, n_labels, dense = ids.astype(np.int64), len(numbering.labels), data.rows.dense
    state, edge, transitions = count_features(data.rows, data.targets.ids, n_labels, is_edge[ids], None)

    def renumbered(counts: Frequencies, size: int) -> Frequencies:
        return counts._replace(keys=ids[counts.keys // size] * size + counts.keys % size)

    squares = Frequencies(ids[:0], np.empty(0))
    if dense is not None:
        squares = Frequencies(ids[data.dense_ids], column_squares(dense))
    return PartCensus(renumbered(state, n_labels), renumbered(edge, n_labels**2), transitions, squares)


def size_of(data: Dataset) -> int:
    arrays = (*data.rows.sparse, data.rows.dense, *data.targets)
    return sum(array.nbytes for array in arrays if array is not None)
