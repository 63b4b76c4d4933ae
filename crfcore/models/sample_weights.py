"""`sample_weight`: a number for each sequence."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from crfcore._arrays import Floats

MAX_WEIGHT = 1e100  # sums of weights, and their squares, must not overflow


def sequence_weights(sample_weight: Any) -> Floats | None:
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


def check_count(weights: Floats | None, n_sequences: int) -> None:
    if weights is not None and len(weights) != n_sequences:
        raise ValueError(f"sample_weight has {len(weights)} numbers, but X has {n_sequences} sequences")
