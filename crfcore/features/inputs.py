"""Kinds of input, and the checks that keep a model from being given another kind."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

DESCRIPTIONS = {
    "attributes": "feature dicts: each sequence is a list with a dict, or a list of names, for each token",
    "characters": "characters: each sequence is a str, or a list of single characters",
    "words": "words: each sequence is a list of str, such as 'John lives here'.split()",
    "columns": "column rows: each sequence is a list with a row of {} str for each token",
    "matrix": "matrices: each sequence is an array or sparse matrix with a row of {} numbers for each token",
    "symbols": "symbols: each sequence is a list of integers",
}


class Input(NamedTuple):
    kind: str  # a key of DESCRIPTIONS
    n_columns: int = 0  # for "columns" and "matrix"
    longest: int = 0  # for "characters": the longest token that is taken, or 0 for any

    def refusal(self, problem: str) -> ValueError:
        return WrongInput(f"{problem}. This model takes {DESCRIPTIONS[self.kind].format(self.n_columns)}")


class Row(list[str]):
    """A token and its further columns, as the readers give it. A plain list of str is a bag of names."""

    __slots__ = ()


class WrongInput(TypeError, ValueError):
    """Input of the wrong kind. CRFsuite's users catch TypeError, and scikit-learn's catch ValueError."""


def token_input(n_tokens: int, n_long: int, longest: int) -> Input:
    """Tokens are characters if nearly all have length 1: some character corpora keep a number whole."""
    return Input("characters", longest=int(longest <= 1)) if n_long <= 0.05 * n_tokens else Input("words")


def is_sparse(sequence: Any) -> bool:
    return hasattr(sequence, "tocsr")


def is_matrix(sequence: Any) -> bool:
    numeric = isinstance(sequence, np.ndarray) and sequence.ndim == 2 and sequence.dtype.kind in "biuf"
    return numeric or is_sparse(sequence)


def check_batch(X: Any, name: str = "X", input: Input | None = None) -> None:
    """Refuse what cannot be a collection of sequences."""
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable) or hasattr(X, "columns"):
        problem = f"{name} must be a list of sequences, not a {type(X).__name__}; put a single one in a list"
        raise WrongInput(problem) if input is None else input.refusal(problem)


def as_sequence(sequence: Any, index: int, input: Input | None = None) -> Any:
    """A sequence with a length. A str stands for one only where tokens are characters."""
    if type(sequence) is list or is_matrix(sequence):
        return sequence
    if isinstance(sequence, str):
        if input is None or input.kind == "characters":
            return sequence
        raise input.refusal(f"sequence {index} is a str")
    if isinstance(sequence, bytes | Mapping | set | frozenset) or not isinstance(sequence, Iterable):
        raise WrongInput(
            f"sequence {index} is a {type(sequence).__name__}, not a list of items: a level of nesting is "
            "missing. X is a list of sequences, and each sequence is a list with an item for each token"
        )
    if hasattr(sequence, "columns"):
        raise WrongInput(f"sequence {index} is a data frame: pass its .to_dict('records') or its .to_numpy()")
    return sequence if isinstance(sequence, tuple | np.ndarray) else list(sequence)


def length_of(sequence: Any) -> int:
    return sequence.shape[0] if type(sequence) is not list and is_sparse(sequence) else len(sequence)


class Reader(Protocol):
    @property
    def position(self) -> int: ...

    def add(self, sequence: Any) -> None: ...


def read_into(reader: Reader, sequences: Iterable[Any], first: int, input: Input) -> None:
    """Give a reader each sequence, and say in its errors where they are."""
    for index, sequence in enumerate(sequences, first):
        try:
            reader.add(sequence)
        except TypeError as error:
            raise input.refusal(f"sequence {index}, position {reader.position}: {error}") from None
        except ValueError as error:
            raise ValueError(f"sequence {index}, position {reader.position}: {error}") from None
