"""A matrix for each sequence. Column i is the attribute `i`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crfcore._arrays import tally
from crfcore.features.dense import stack_matrices
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Matrices
from crfcore.features.rows import Rows
from crfcore.features.strings import StringTable

FEW_COLUMNS = 2**16  # a table of them all is quicker than names


class MatrixExtractor(Extractor):
    input: Matrices

    def __init__(self, input: Matrices, names: StringTable) -> None:
        self.input = input
        self.names = names

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        rows = stack_matrices(list(sequences), first, self.input)
        if not rows.offsets[-1]:  # so the work on columns is bounded by a matrix that really has them
            return rows._replace(dense=None)
        if rows.dense is not None:
            if grow:
                self.dense_ids = self.names.ids(self.dense_names(), add=True)
            return rows
        if grow or self.input.n_columns > FEW_COLUMNS:  # only the columns in use get a name
            columns = tally(rows.sparse.ids, None)[0]
            ids = self.names.ids(map(str, columns.tolist()), add=grow)[
                np.searchsorted(columns, rows.sparse.ids)
            ]
        else:
            ids = self.dense_ids[rows.sparse.ids]
        return rows._replace(sparse=rows.sparse._replace(ids=ids).select(ids >= 0))

    def dense_names(self) -> Iterable[str]:
        return map(str, range(self.input.n_columns))
