"""Limits on one sequence, whose whole lattice must be in memory at once."""

import numpy as np

from crfcore._arrays import Ints

MAX_SCORES = 2**30  # tokens times labels
MAX_STEP_SCORES = 2**27  # different transition matrices times labels squared


def check_length(n_tokens: int, n_labels: int, index: int) -> None:
    if n_tokens * n_labels > MAX_SCORES:
        raise ValueError(
            f"sequence {index} has {n_tokens} tokens, and with {n_labels} labels the limit is "
            f"{MAX_SCORES // n_labels}: split it into shorter sequences"
        )


def check_lengths(offsets: Ints, n_labels: int) -> None:
    if int(offsets[-1]) * n_labels > MAX_SCORES:
        lengths = np.diff(offsets)
        check_length(int(lengths.max()), n_labels, int(lengths.argmax()))


def check_steps(n_matrices: int, n_labels: int, offsets: Ints) -> None:
    """For sequences that are scored together. Beside the longest they have few tokens, which do not count."""
    longest = int(np.diff(offsets).max(initial=0))
    n_own = n_matrices - (int(offsets[-1]) - longest)
    if n_own * n_labels**2 > MAX_STEP_SCORES:
        raise ValueError(
            f"a sequence of {longest} tokens has about {n_own} different sets of edge features, and with "
            f"{n_labels} labels the limit is {MAX_STEP_SCORES // n_labels**2}: split it, or use edge "
            "features with fewer values"
        )
