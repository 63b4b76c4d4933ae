"""From sequences to rows of attribute ids. Each kind of input has its own subclass."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore._cached import Cached
from crfcore._state import Arrays, Values
from crfcore.features.inputs import Input
from crfcore.features.rows import Rows
from crfcore.features.strings import StringTable


class Extractor(Cached, ABC):
    """A model's kind of input, and the attribute names that it knows."""

    input: Input
    names: StringTable
    has_transitions = True
    is_built_in = False  # whether the features are crfcore's own, which have their own training defaults

    @abstractmethod
    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        """Rows for sequences, which errors number from `first`. With `grow`, new attributes get ids."""

    def dense_names(self) -> Iterable[str]:
        """The attribute of each dense column."""
        return ()

    @cached_property
    def dense_ids(self) -> Ints:
        """The attribute id of each dense column; -1 where the model has none."""
        return self.names.ids(self.dense_names())

    def dense_ids_in(self, rows: Rows) -> Ints:
        """`dense_ids`, if these rows have dense columns. A sparse matrix may have millions unused."""
        return np.empty(0, np.int32) if rows.dense is None else self.dense_ids

    def roles(self, edge_features: Iterable[str] | None) -> tuple[Bools, Bools]:
        """Which attributes score states, and which score transitions."""
        if edge_features:
            raise ValueError(
                "edge_features names keys of feature dicts; in a template, use B lines with macros"
            )
        return np.ones(len(self.names), bool), np.zeros(len(self.names), bool)

    def restricted(self, keep: Bools | None = None) -> Self:
        """A copy, with only the attributes that a mask keeps."""
        extractor = copy.copy(self)
        extractor.names = StringTable(self.names.pack(None if keep is None else keep.view(np.uint8)))
        return extractor

    def state(self) -> tuple[Values, Arrays]:
        return {"input": self.input.state()}, {"attributes": self.names.pack()}
