"""Checks on the parameters of every model. Each returns the value in the type that the code uses."""

import math
from collections.abc import Iterable, Mapping, Set
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from crfcore._arrays import Floats

MAX_WEIGHT = 1e100  # sums of weights, and their squares, must not overflow
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"  # naming them would import them


def whole(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be an integer {_bounds(least, most)}, not {value!r}")
    return int(value)


def number(
    name: str, value: object, least: float = 0, most: float = math.inf, *, exclude: float | None = None
) -> float:
    """`exclude` is an end of the range that is not part of it."""
    found = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(found) and least <= found <= most) or found == exclude:
        other = "" if exclude is None else f" other than {exclude:g}"
        raise ValueError(
            f"{name} must be a finite number {_bounds(least, most)}".rstrip() + f"{other}, not {value!r}"
        )
    return found


def _bounds(least: float, most: float) -> str:
    if most < math.inf:
        return f"from {least:g} to {most:.10g}"
    return f"of at least {least:g}" if least > -math.inf else ""


def flag(name: str, value: object) -> bool:
    if not isinstance(value, Real | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def patience(early_stopping: object, usual: int, *, has_dev: bool) -> int | None:
    """How many passes may go by with no rise in the development score; None for no early stopping."""
    if not early_stopping:
        return None
    found = usual if isinstance(early_stopping, bool | np.bool_) else whole("early_stopping", early_stopping)
    if not has_dev:
        raise ValueError("early_stopping needs X_dev and y_dev")
    return found


def generator(random_state: Seed) -> "np.random.Generator":
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be None, an integer of at least 0 or a NumPy generator, not {random_state!r}"
        ) from None


def sequence_weights(sample_weight: Iterable[float] | None) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.array(list(sample_weight), float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must have one number for each sequence: {error}") from None
    if weights.ndim != 1 or isinstance(sample_weight, str | Mapping | Set):
        raise ValueError("sample_weight must be a list with one number for each sequence")
    bad = ~((weights >= 0) & (weights <= MAX_WEIGHT))
    if bad.any():
        raise ValueError(
            f"sample_weight[{bad.argmax()}] is {weights[bad][0]}; it must be from 0 to {MAX_WEIGHT:g}"
        )
    return weights


def check_weight_count(weights: Floats | None, n_sequences: int) -> None:
    if weights is not None and len(weights) != n_sequences:
        raise ValueError(f"sample_weight has {len(weights)} numbers, but X has {n_sequences} sequences")
