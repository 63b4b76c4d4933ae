"""A sample of the loss's Hessian, for the optimiser's preconditioner.

The Hessian is the covariance of the features under the model. Where the model fits, the gold labels are like
one sample from it, and Viterbi on scores with Gumbel noise gives about another. For the difference d of two
samples' features, the mean of d d' / 2 is the covariance.

A root of the Hessian is a matrix R, as sparse rows, for which R'R is about the Hessian.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crfcore._arrays import Ints, offsets_of
from crfcore._threads import Pool
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import Batch
from crfcore.models.crf.differences import differences
from crfcore.models.crf.shard import Point, Shard

T = TypeVar("T")
MOST_TOKENS = 130_000  # that are sampled, roughly
MOST_EFFORT = 2  # times as many, at most
NOISE_ROWS = 4096


def joint_root(
    parts: Sequence[T], n_tokens: int, effort: int, roots_of: Callable[[Sequence[T], int], list[SparseRows]]
) -> SparseRows:
    """For parts of the data with `n_tokens` in all. `roots_of` takes some parts and a number of rounds."""
    most = MOST_TOKENS * min(effort, MOST_EFFORT)
    chosen = parts[:: math.ceil(n_tokens / most)]
    n_rounds = max(1, min(effort, most // n_tokens))
    offsets, ids, values = zip(*roots_of(chosen, n_rounds), strict=True)
    scaled = np.concatenate(values)
    scaled *= math.sqrt(len(parts) / len(chosen))
    return SparseRows(offsets_of(np.concatenate(list(map(np.diff, offsets)))), np.concatenate(ids), scaled)


def shard_roots(
    shards: Sequence[Shard], point: Point, dense_places: Ints | None, n_rounds: int, pool: Pool
) -> list[SparseRows]:
    """The seeds are fixed. The shards have no edge features."""
    layout, n_labels = shards[0].layout, shards[0].layout.n_labels
    transitions = point.transitions.general
    step_weights = np.full((n_labels, n_labels), -1, np.int32)
    step_weights.reshape(-1)[layout.transitions] = np.arange(
        layout.size - len(layout.transitions), layout.size
    )
    gumbel = np.random.default_rng(0).gumbel(size=NOISE_ROWS + transitions.width).astype(point.state.dtype)
    noise = sliding_window_view(gumbel, transitions.width)

    def root(number: int) -> SparseRows:
        shard, random = shards[number % len(shards)], np.random.default_rng(number)
        table = shard.kernels.empty(shard.states.n_rows, transitions.width)
        shard.score(point, table)

        def noisy() -> Batch:
            scores = noise[random.integers(NOISE_ROWS, size=len(shard.labels))]
            scores += table[: len(scores)]
            return Batch(scores, shard.offsets, transitions)

        gold = shard.labels if shard.allowed is None else noisy().restricted(shard.allowed).viterbi()[0]
        weights = np.ones(len(shard.offsets) - 1) if shard.weights is None else shard.weights
        sampled = noisy().viterbi()[0]
        factors = np.sqrt(weights / (2 * n_rounds))
        dense = None if shard.dense is None else shard.dense.astype(np.float64, copy=False)
        rows = differences(
            shard.design, step_weights, shard.offsets, sampled, gold, factors, dense, dense_places
        )
        return SparseRows(*rows)

    return pool.map(root, range(n_rounds * len(shards)))
