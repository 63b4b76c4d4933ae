"""A matrix for each sequence. Column i is the attribute `i`."""

from collections.abc import Iterable
from typing import Any

from crfcore.features.dense import stack_matrices
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Matrices
from crfcore.features.rows import Rows
from crfcore.features.strings import StringTable


class MatrixExtractor(Extractor):
    input: Matrices

    def __init__(self, input: Matrices, names: StringTable) -> None:
        self.input = input
        self.names = names

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        rows = stack_matrices(list(sequences), first, self.input)
        if not rows.offsets[-1]:  # so the work on columns is bounded by a matrix that really has them
            return rows._replace(dense=None)
        if grow:
            self.dense_ids = self.names.ids(self.dense_names(), add=True)
        sparse = rows.sparse._replace(ids=self.dense_ids[rows.sparse.ids])
        return rows._replace(sparse=sparse.select(sparse.ids >= 0))

    def dense_names(self) -> Iterable[str]:
        return map(str, range(self.input.n_columns))
