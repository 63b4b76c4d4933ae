"""Features that come as numbers: vectors in feature dicts, and matrices as whole sequences."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from crfcore._arrays import Floats, Ints, locate, offsets_of
from crfcore.features.inputs import Matrices
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.sequences import is_matrix, is_sparse

MAX_COMPONENTS = 2**20  # of all the vectors in a feature dict
MAX_NUMBERS = 2**32  # tokens times components: a token without a vector holds zeros
MAX_COLUMNS = 2**24  # of a matrix; each gets a name
Vectors = dict[str, tuple[list[int], list[Any]]]  # name: (the tokens that have it, their vectors)


def check_sizes(sizes: dict[str, int]) -> None:
    if (total := sum(sizes.values())) > MAX_COMPONENTS:
        raise ValueError(f"the vectors have {total} components in all; the limit is {MAX_COMPONENTS}")


def stack_vectors(vectors: Vectors, sizes: dict[str, int], offsets: Ints, first: int) -> Floats:
    """A (tokens, D) matrix with a block of columns for each name in `sizes`; zeros where a token has none."""
    n_tokens, width = int(offsets[-1]), sum(sizes.values())
    if n_tokens * width > MAX_NUMBERS:
        raise ValueError(
            f"{n_tokens} tokens with vectors of {width} components hold {n_tokens * width} numbers, and the "
            f"limit is {MAX_NUMBERS}: if most are 0, pass sparse matrices or separate entries"
        )
    dense = np.zeros((n_tokens, width))
    column = 0
    for name, size in sizes.items():
        for token, vector in zip(*vectors.get(name, ((), ())), strict=True):
            try:
                values = np.asarray(vector)
                if values.shape != (size,) or values.dtype.kind not in "biuf":
                    raise ValueError(f"it has the shape {values.shape} and type {values.dtype}")
            except ValueError as error:
                where = locate(offsets, token, first)
                raise ValueError(
                    f"{where}: feature {name!r} must be a vector of {size} numbers: {error}"
                ) from None
            dense[token, column : column + size] = values
        column += size
    _check_finite(dense, offsets, first, vector_names(sizes))
    return dense


def vector_names(sizes: dict[str, int]) -> Iterable[str]:
    """Component i of the vector v is the attribute `v:i`; column i of a matrix is the attribute `i`."""
    return (f"{name}:{i}" for name, size in sizes.items() for i in range(size))


def stack_matrices(matrices: list[Any], first: int, input: Matrices) -> Rows:
    """Rows whose attribute ids are column numbers: dense if all the matrices are, and sparse otherwise."""
    matrices = [m if is_matrix(m) or len(m) else np.empty((0, input.n_columns)) for m in matrices]
    for index, matrix in enumerate(matrices, first):
        if not is_matrix(matrix) or matrix.shape[1:] != (input.n_columns,):
            shape = f" of shape {matrix.shape}" if hasattr(matrix, "shape") else ""
            raise input.refusal(f"sequence {index} is a {type(matrix).__name__}{shape}")
    offsets = offsets_of(matrix.shape[0] for matrix in matrices)
    if offsets[-1] and input.n_columns > MAX_COLUMNS:
        raise ValueError(f"the matrices have {input.n_columns} columns; the limit is {MAX_COLUMNS}")
    if not any(map(is_sparse, matrices)):
        dense = np.concatenate([np.asarray(matrix) for matrix in matrices], dtype=np.float64)
        _check_finite(dense, offsets, first, map(str, range(input.n_columns)))
        return Rows(
            offsets, SparseRows(np.zeros(len(dense) + 1, np.int64), np.empty(0, np.int32), None), dense
        )

    from scipy import sparse

    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr", dtype=np.float64)
    stacked.check_format(full_check=True)
    if not np.isfinite(stacked.data).all():
        entry = np.isfinite(stacked.data).argmin()
        where = locate(offsets, int(np.searchsorted(stacked.indptr, entry, side="right")) - 1, first)
        raise ValueError(f"{where}: feature '{stacked.indices[entry]}': the value is {stacked.data[entry]}")
    return Rows(
        offsets, SparseRows(stacked.indptr.astype(np.int64), stacked.indices.astype(np.int32), stacked.data)
    )


def _check_finite(dense: Floats, offsets: Ints, first: int, names: Iterable[str]) -> None:
    if not np.isfinite(dense).all():
        token, column = np.argwhere(~np.isfinite(dense))[0]
        where = locate(offsets, token, first)
        raise ValueError(f"{where}: feature {list(names)[column]!r}: the value is {dense[token, column]}")
