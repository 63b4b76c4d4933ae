"""CRFsuite's input: a feature dict, or a list of names, for each token."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crfcore._arrays import Bools, locate
from crfcore._state import Arrays, Values
from crfcore.features.attributes import AttributeWalker
from crfcore.features.dense import check_sizes, stack_vectors, vector_names
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Attributes
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable


class DictExtractor(Extractor):
    """`vectors` has the size of each dict value that is a vector."""

    input = Attributes()

    def __init__(self, names: StringTable, vectors: dict[str, int] | None = None) -> None:
        self.names = names
        self.vectors = dict(vectors or {})
        if not all(type(size) is int and size >= 0 for size in self.vectors.values()):
            raise ValueError("a vector has no size")
        check_sizes(self.vectors)

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        walker = AttributeWalker(self.names, grow)
        self.input.read_into(walker, sequences, first)
        offsets, row_offsets, ids, values = walker.finish()
        sparse = SparseRows(row_offsets, ids, values)
        if not walker.vectors:
            return Rows(offsets, sparse)
        if grow:
            self.add_vectors({name: len(vectors[0]) for name, (_, vectors) in walker.vectors.items()})
        for name in walker.vectors.keys() - self.vectors.keys():
            # A model that got these numbers as separate entries, or from a CRFsuite file, has their names.
            tokens, vectors = walker.vectors[name]
            if (self.names.ids(vector_names({name: len(vectors[0])})) >= 0).any():
                raise self.input.refusal(
                    f"{locate(offsets, tokens[0], first)}: feature {name!r} is a vector, but was trained as "
                    "separate entries: pass {'0': x0, '1': x1, ...}"
                )
        return Rows(offsets, sparse, stack_vectors(walker.vectors, self.vectors, offsets, first))

    def add_vectors(self, sizes: dict[str, int]) -> None:
        """Give the new ones dense columns. Those that are known keep their size."""
        self.vectors = self.vectors | {name: size for name, size in sizes.items() if name not in self.vectors}
        check_sizes(self.vectors)
        self.dense_ids = self.names.ids(self.dense_names(), add=True)

    def dense_names(self) -> Iterable[str]:
        return vector_names(self.vectors)

    def roles(self, edge_features: Iterable[str] | None) -> tuple[Bools, Bools]:
        is_state, is_edge = super().roles(None)
        for key in [edge_features] if isinstance(edge_features, str) else edge_features or ():
            if key in self.vectors:
                raise ValueError(f"edge_features cannot name {key!r}, which is a vector")
            own = np.append(self.names.starting_with([f"{key}:"])[:, 0], self.names.ids([key]))
            if own.max() < 0:
                raise ValueError(f"edge_features names {key!r}, but no item in X has that key")
            is_edge[own[own >= 0]] = True
        return is_state, is_edge

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = super().state()
        return values | {"vectors": self.vectors}, arrays
