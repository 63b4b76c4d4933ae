"""The shape of users' data: a list of sequences, each with an item for each token."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crfcore.features.inputs import Input, WrongInput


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
        if input is None or input.takes_str:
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
