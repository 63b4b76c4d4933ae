"""The E step of Baum-Welch: the log-likelihood, and the expected statistics of the chain and the emissions.

With a weight w for the unlabelled tokens, both are w times those of all the data, plus 1 - w times those of
the labelled tokens alone. So a labelled token counts once, and the rest count w times.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, firsts, locate, offsets_of, owners, partition, spread
from crfcore._kernels import float64 as kernels
from crfcore._threads import Pool
from crfcore.models.hmm.chain import Chain, count_steps
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import log_probability
from crfcore.models.hmm.emissions import Emissions, LabelledTokens, Sums, certain
from crfcore.schemes.flat import UNLABELLED

T = TypeVar("T")

SHARD_CELLS = 2**17  # tokens times states; no size here depends on the number of threads, so no sum does
WAVE = 64  # shards whose statistics are held at a time


class ExpectedCounts(NamedTuple):
    log_likelihood: float
    steps: Floats  # in the shape of a chain's table
    statistics: Floats


class HiddenShard(NamedTuple):
    """Some sequences that go to the lattice."""

    tokens: np.ndarray
    offsets: Ints
    forbidden: Bools | None  # by (token, state)
    weights: Floats | None


class ShardCounts(NamedTuple):
    """What a shard adds to `ExpectedCounts`."""

    log_likelihood: float
    steps: Floats | float
    sums: Sums


def shard_tokens(n_states: int) -> int:
    return max(512, SHARD_CELLS // max(8, n_states))


def shard_ranges(offsets: Ints, n_states: int) -> list[tuple[int, int]]:
    """Ranges of sequences whose lattices suit the cache."""
    return partition(offsets, 1 + int(offsets[-1]) // shard_tokens(n_states))


class EStep:
    """Sequences whose tokens all have labels need no lattice. `condense` may merge their tokens."""

    def __init__(
        self,
        tokens: np.ndarray,
        data: HMMData,
        pool: Pool,
        unlabelled_weight: float = 1.0,
        condense: Callable[[LabelledTokens], LabelledTokens] = lambda labelled: labelled,
    ) -> None:
        self._tokens = tokens
        self._data = data
        self._pool = pool
        self._unlabelled_weight = unlabelled_weight
        self._known: list[LabelledTokens] = []
        self._known_steps: Floats = np.zeros((len(data.labels) + 1, len(data.labels)))
        hidden = np.diff(data.offsets) > 0
        if data.targets.n_partial < len(tokens):
            owner = owners(data.offsets)
            hidden = np.bincount(owner[data.targets.ids == UNLABELLED], minlength=len(hidden)) > 0
            self._count_known(np.where(hidden, 1 - unlabelled_weight, 1.0), condense)
        self._hidden = list(self._hidden_shards(np.flatnonzero(hidden)))

    def _count_known(self, shares: Floats, condense: Callable[[LabelledTokens], LabelledTokens]) -> None:
        data = self._data
        weights = np.repeat(shares if data.weights is None else shares * data.weights, np.diff(data.offsets))
        self._known_steps = count_steps(data.targets.ids, data.offsets, weights, len(data.labels))
        kept = (data.targets.ids != UNLABELLED) & (weights > 0)
        known = slice(None) if kept.all() else kept
        labelled = condense(LabelledTokens(self._tokens[known], data.targets.ids[known], weights[known]))
        size = shard_tokens(len(data.labels))
        for first in range(0, len(labelled.states), size):
            part = slice(first, first + size)
            self._known.append(
                LabelledTokens(labelled.tokens[part], labelled.states[part], labelled.weights[part])
            )

    def _hidden_shards(self, sequences: Ints) -> Iterator[HiddenShard]:
        data = self._data
        lengths = np.diff(data.offsets)[sequences]
        bounds = offsets_of(lengths)
        is_free = data.targets.n_partial == len(self._tokens) and not len(data.targets.choices)
        mask = None if is_free else data.targets.mask(len(data.labels))
        weights = data.weights
        if self._unlabelled_weight != 1:
            weights = self._unlabelled_weight * (
                np.ones(len(data.offsets) - 1) if weights is None else weights
            )
        for first, last in shard_ranges(bounds, len(data.labels)):
            members = sequences[first:last]
            offsets = bounds[first : last + 1] - bounds[first]
            tokens: slice | Ints = slice(data.offsets[members[0]], data.offsets[members[-1] + 1])
            if len(self._tokens[tokens]) > offsets[-1]:  # labelled sequences lie between them
                tokens = spread(data.offsets[members], lengths[first:last])
            forbidden = None if mask is None or mask[tokens].all() else ~mask[tokens]
            yield HiddenShard(
                self._tokens[tokens], offsets, forbidden, None if weights is None else weights[members]
            )

    def __call__(self, chain: Chain, emissions: Emissions) -> ExpectedCounts:
        total = log_probability(self._known_steps, chain.logs)
        steps = self._known_steps.copy()
        statistics = emissions.no_statistics()
        for parts in (
            self._in_waves(partial(_known_part, emissions), self._known),
            self._in_waves(partial(_hidden_part, chain, emissions), self._hidden),
        ):
            for part in parts:
                total += part.log_likelihood
                steps += part.steps
                statistics[part.sums.rows] += part.sums.values
        if not total > -np.inf:
            raise self._impossible(chain, emissions)
        return ExpectedCounts(total, steps, statistics)

    def _in_waves(self, work: Callable[[T], ShardCounts], shards: Sequence[T]) -> Iterator[ShardCounts]:
        size = WAVE if self._pool.n_threads > 1 else 1
        for done in range(0, len(shards), size):
            yield from self._pool.map(work, shards[done : done + size])

    def _impossible(self, chain: Chain, emissions: Emissions) -> ValueError:
        """The error for data that the parameters cannot produce."""
        data = self._data
        scores = emissions.score(self._tokens)
        mute = scores[:, : emissions.n_states].max(axis=1) == -np.inf
        if mute.any():
            token = int(mute.argmax())
            value = emissions.values(self._tokens[token : token + 1])[0]
            return ValueError(f"{locate(data.offsets, token)}: no state of the model can emit {value!r:.60}")
        batch = chain.batch(scores, data.offsets).restricted(data.targets.mask(len(data.labels)))
        return ValueError(
            f"sequence {batch.viterbi()[1].argmin()} has probability 0: the zeros of the model leave no path "
            f"that emits it{' and agrees with its labels' if data.has_information().any() else ''}"
        )


def _known_part(emissions: Emissions, shard: LabelledTokens) -> ShardCounts:
    tokens, states, weights = shard
    scores = emissions.score(tokens)[np.arange(len(states)), states]
    marginals = certain(states, weights, emissions.n_states)
    return ShardCounts(float((weights * scores).sum()), 0.0, emissions.accumulate(tokens, marginals))


def _hidden_part(chain: Chain, emissions: Emissions, shard: HiddenShard) -> ShardCounts:
    batch = chain.batch(emissions.score(shard.tokens), shard.offsets)
    if shard.forbidden is not None:
        np.copyto(batch.scores, -np.inf, where=shard.forbidden)
    marginals = kernels.empty(*batch.emissions.shape)
    transitions = batch.no_counts()
    log_z = batch.forward_backward(shard.weights, marginals, transitions)
    steps = np.vstack([transitions[0], marginals[firsts(shard.offsets)].sum(axis=0)])
    total = (log_z if shard.weights is None else log_z * shard.weights).sum()
    return ShardCounts(
        float(total), steps[:, : emissions.n_states], emissions.accumulate(shard.tokens, marginals)
    )
