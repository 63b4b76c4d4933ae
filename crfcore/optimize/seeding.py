"""scikit-learn's `random_state` as a NumPy generator."""

from typing import Any

import numpy as np


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be None, an integer of at least 0 or a NumPy generator, not {random_state!r}"
        ) from None
