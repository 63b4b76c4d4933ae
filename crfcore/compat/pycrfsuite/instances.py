"""The sequences that a Trainer has been given, kept as flat arrays until it trains."""

from array import array
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from crfcore._arrays import Bools, offsets_of, split
from crfcore._crfsuite.items import as_items, encode, unpacked
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.models.crf.data import LocalData
from crfcore.models.crf.dataset import Dataset
from crfcore.models.development import Holdout
from crfcore.models.labels import training_labels


class _Labels(dict[Any, str]):
    """Each label as one shared str, checked when first seen."""

    def __missing__(self, label: Any) -> str:
        if not isinstance(label, str | bytes):
            raise TypeError(
                f"a label must be str or bytes, not {label!r:.60}; crfcore.CRF takes other labels"
            )
        text = label.decode() if isinstance(label, bytes) else str.__str__(label)
        if b"\0" in text.encode():
            raise ValueError(f"the label {text!a} holds a NUL character")
        self[label] = text
        return text


class Instances:
    def __init__(self) -> None:
        self._names, self._labels = StringTable(), _Labels()
        self._groups: list[int] = []
        self._label_rows: list[list[str]] = []
        self._sizes, self._ids, self._values = array("q"), array("i"), array("d")

    def append(self, xseq: Iterable[Any], yseq: Iterable[Any], group: int) -> None:
        """Copy a sequence in. One that is refused leaves nothing behind."""
        index = len(self._groups)
        offsets, ids, values = encode(xseq, self._names, index)
        try:
            labels = list(map(self._labels.__getitem__, yseq))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"sequence {index}: {error}") from None
        if len(labels) != len(offsets) - 1:
            raise ValueError(
                f"sequence {index}: the numbers of items and labels differ: "
                f"|x| = {len(offsets) - 1}, |y| = {len(labels)}"
            )
        self._groups.append(group)
        self._label_rows.append(labels)
        self._sizes.frombytes((offsets[1:] - offsets[:-1]).tobytes())
        self._ids.frombytes(ids.tobytes())
        self._values.frombytes((np.ones(len(ids)) if values is None else values).tobytes())

    def in_group(self, group: int) -> Bools:
        """A mask of the sequences. A negative group has none."""
        return (np.array(self._groups, np.int64) == group) & (group >= 0)

    def has_tokens(self, chosen: Bools) -> bool:
        return any(compress(self._label_rows, chosen))

    def training_data(self, chosen: Bools) -> LocalData:
        rows, label_rows = self._select(chosen)
        extractor = DictExtractor(self._names)
        labels, targets = training_labels(label_rows)
        return LocalData(extractor, labels, Dataset(rows, targets, None, extractor.dense_ids))

    def holdout(self, chosen: Bools) -> Holdout:
        rows, label_rows = self._select(chosen)
        return Holdout(split(as_items(rows.sparse, unpacked(self._names)), rows.offsets), label_rows)

    def _select(self, chosen: Bools) -> tuple[Rows, list[list[str]]]:
        lengths, sizes = np.fromiter(map(len, self._label_rows), np.int64), np.asarray(self._sizes, np.int64)
        tokens = np.repeat(chosen, lengths)
        entries = np.repeat(tokens, sizes)
        ids, values = np.asarray(self._ids, np.int32)[entries], np.asarray(self._values)[entries]
        sparse = SparseRows(offsets_of(sizes[tokens]), ids, None if (values == 1).all() else values)
        return Rows(offsets_of(lengths[chosen]), sparse), list(compress(self._label_rows, chosen))
