"""Viterbi, n-best and forward-backward on NumPy scores, in float64, on one thread and without the GIL.

A path y scores `start[y[0]] + sum(emissions[t, y[t]]) + sum(transitions[y[t - 1], y[t]]) + end[y[-1]]`.
Every function takes:

emissions : (T, L) array
    Pass a padded batch as `padded[mask]`, with `lengths`.
transitions : (L, L) or (T - 1, L, L) array
    Indexed (from, to): one matrix, or one for each step.
start, end : (L,) arrays
    Optional.
lengths : (N,) array
    Optional. Then `emissions`, per-step `transitions`, paths and marginals hold N sequences end to end, and
    scores have an entry for each. The marginals of a single matrix are summed over them.

A score of -inf forbids a label or a step. Where no path is left, all but `log_partition` raise ValueError.
NaN and +inf are errors. Long sequences and large scores need no care.

>>> path, score = viterbi([[1, 0], [0, 1], [0, 2]], [[0.5, -0.5], [-np.inf, 0.5]])
>>> path.tolist(), float(score)
([0, 1, 1], 4.0)
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Floats, Ints, followers, offsets_of
from crfcore.lattice.batch import Batch, pad, prepare

__all__ = ["ForwardBackward", "forward_backward", "log_partition", "nbest", "viterbi"]


class ForwardBackward(NamedTuple):
    """log Z, and its gradients by the emissions and by the transitions, in their shapes."""

    log_z: Any
    marginals: Floats
    transition_marginals: Floats


def viterbi(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> tuple[Ints, Any]:
    """The best path and its score. Ties go to the lowest last label, then to the lowest predecessor."""
    path, scores = _batch(emissions, transitions, start, end, lengths).viterbi()
    _require_paths(scores)
    return path, float(scores[0]) if lengths is None else scores


def nbest(
    emissions: ArrayLike,
    transitions: ArrayLike,
    n: int,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> list[Any]:
    """The `n` best (path, score) pairs, best first; fewer where fewer paths are allowed."""
    batch = _batch(emissions, transitions, start, end, lengths)
    paths, scores = batch.nbest(n)
    _require_paths(scores[:, 0])
    results = [
        [(paths[rank, first:last], score) for rank, score in enumerate(row) if score > -np.inf]
        for (first, last), row in zip(pairwise(batch.offsets), scores.tolist(), strict=True)
    ]
    return results[0] if lengths is None else results


def log_partition(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> Any:
    """log Z, the log of the sum of exp(score) over all paths: -inf where no path is allowed."""
    log_z = _batch(emissions, transitions, start, end, lengths).log_partition()
    return float(log_z[0]) if lengths is None else log_z


def forward_backward(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> ForwardBackward:
    """log Z, each label's probability at each token, and the expected count of each transition."""
    batch = _batch(emissions, transitions, start, end, lengths)
    log_z, marginals, counts = batch.posteriors(counts=True)
    _require_paths(log_z)
    assert counts is not None
    return ForwardBackward(
        float(log_z[0]) if lengths is None else log_z,
        np.ascontiguousarray(marginals),
        np.ascontiguousarray(counts[0] if batch.kinds is None else counts),
    )


def _batch(
    emissions: ArrayLike,
    transitions: ArrayLike,
    start: ArrayLike | None,
    end: ArrayLike | None,
    lengths: ArrayLike | None,
) -> Batch:
    shape = np.shape(emissions)
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(f"emissions must have the shape (tokens, labels) with a label or more, not {shape}")
    n_tokens, n_labels = shape
    sizes = np.asarray([n_tokens] if lengths is None else lengths)
    whole = sizes.ndim == 1 and (sizes.dtype.kind in "iu" or sizes.size == 0)
    if not whole or ((sizes < 0) | (sizes > n_tokens)).any() or sizes.sum() != n_tokens:
        raise ValueError(f"lengths must be whole numbers that add up to the {n_tokens} rows of emissions")
    offsets = offsets_of(sizes.astype(np.int64))
    n_steps = n_tokens - int(np.count_nonzero(sizes))
    matrices = _scores("transitions", transitions, (n_labels, n_labels), (n_steps, n_labels, n_labels))
    kinds = None
    if matrices.ndim == 3:
        kinds = np.zeros(n_tokens, np.int32)
        kinds[followers(offsets)] = np.arange(n_steps)
    batch = Batch(pad(_scores("emissions", emissions, shape)), offsets, prepare(matrices), kinds)
    batch.add_ends(
        None if start is None else _scores("start", start, (n_labels,)),
        None if end is None else _scores("end", end, (n_labels,)),
    )
    return batch


def _scores(name: str, values: ArrayLike, *shapes: tuple[int, ...]) -> Floats:
    scores = np.asarray(values, np.float64)
    if scores.shape not in shapes:
        raise ValueError(f"{name} must have the shape {' or '.join(map(str, shapes))}, not {scores.shape}")
    if not scores.max(initial=0) < np.inf:
        place = tuple(np.argwhere(~(scores < np.inf))[0].tolist())
        raise ValueError(f"{name}{list(place)} is {scores[place]}; scores must be finite or -inf")
    return scores


def _require_paths(scores: Floats) -> None:
    if np.isneginf(scores).any():
        raise ValueError(f"sequence {np.isneginf(scores).argmax()} has no path: every one scores -inf")
