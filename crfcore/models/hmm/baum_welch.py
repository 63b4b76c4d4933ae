"""Baum-Welch: expectation-maximisation for an HMM.

    E: forward-backward gives the expected count of each start, transition and emission
    M: each probability becomes (its count + its pseudo-count) / the total of its row

Neither step lowers the objective, which is log P(x, the labels that are given) + the log of the prior.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, firsts, locate, offsets_of, owners, partition, spread
from crfcore._kernels import float64 as kernels
from crfcore._threads import Pool
from crfcore.lattice.batch import Batch, pad, prepare
from crfcore.models.hmm.data import TrainingData
from crfcore.models.hmm.loops import sum_rows
from crfcore.models.hmm.model import gather
from crfcore.models.hmm.tables import Tables
from crfcore.models.log import Entry
from crfcore.schemes.flat import UNLABELLED

SHARD_CELLS = 2**17  # tokens times states; no size here depends on the number of threads, so no sum does
WAVE = 64  # shards whose counts are held at a time


class HiddenShard(NamedTuple):
    """Some sequences, with their own numbering of the symbols that they hold."""

    sequences: Ints
    offsets: Ints
    alphabet: Ints
    symbols: Ints  # indices into `alphabet`
    forbidden: Bools | None  # by (token, state)
    weights: Floats | None


class Expectation:
    """The E step. Sequences whose tokens all have labels are counted once, and the rest go to the lattice."""

    def __init__(self, data: TrainingData, pool: Pool) -> None:
        self._data, self._pool = data, pool
        self._shape = len(data.labels), len(data.alphabet)
        hidden = np.diff(data.offsets) > 0
        self._counted = None
        if data.targets is not None:
            owner = owners(data.offsets)
            hidden = np.bincount(owner[data.targets.ids == UNLABELLED], minlength=len(hidden)) > 0
            states = np.where(hidden[owner], UNLABELLED, data.targets.ids)
            self._counted = data.counts(states)
        self._shards = self._shard(np.flatnonzero(hidden), max(512, SHARD_CELLS // len(data.labels)))

    def _shard(self, sequences: Ints, n_tokens: int) -> list[HiddenShard]:
        data, (n_states, n_symbols) = self._data, self._shape
        lengths = np.diff(data.offsets)
        sequences = sequences[np.argsort(-lengths[sequences], kind="stable")]  # like lengths step together
        bounds = offsets_of(lengths[sequences])
        mask = None if data.targets is None else data.targets.mask(n_states)
        shards, numbers = [], np.empty(n_symbols, np.int32)
        for first, last in partition(bounds, 1 + int(bounds[-1]) // n_tokens):
            members, offsets = sequences[first:last], bounds[first : last + 1] - bounds[first]
            tokens = spread(data.offsets[members], lengths[members])
            symbols = data.symbols[tokens]
            few = n_symbols <= len(symbols)  # then counting is quicker than sorting
            alphabet = np.flatnonzero(np.bincount(symbols)) if few else np.unique(symbols)
            numbers[alphabet] = np.arange(len(alphabet))
            forbidden = None if mask is None or mask[tokens].all() else ~mask[tokens]
            weights = None if data.weights is None else data.weights[members]
            shards.append(HiddenShard(members, offsets, alphabet, numbers[symbols], forbidden, weights))
        return shards

    def __call__(self, logs: Tables) -> tuple[float, Tables]:
        """The log-likelihood and the expected counts, under the given log-probabilities."""
        n_states, n_symbols = self._shape
        work = partial(_expect, logs.start, prepare(logs.transitions), pad(logs.emissions.T))
        start, transitions = np.zeros(n_states), np.zeros((n_states, n_states))
        emissions = np.zeros((n_symbols + 1, kernels.padded(n_states)))
        by_sequence = np.zeros(len(self._data.offsets) - 1)
        for done in range(0, len(self._shards), WAVE):
            wave = self._shards[done : done + WAVE]
            for shard, (log_z, starts, steps, emitted) in zip(wave, self._pool.map(work, wave), strict=True):
                by_sequence[shard.sequences] = log_z
                start += starts
                transitions += steps
                emissions[shard.alphabet] += emitted
        counts = Tables(start, transitions, np.ascontiguousarray(emissions[:, :n_states].T))
        total = float((by_sequence if self._data.weights is None else by_sequence * self._data.weights).sum())
        if self._counted is not None:
            total, counts = total + self._counted.log_probability(logs), counts.plus(self._counted)
        if total == -np.inf:
            raise _impossible(self._data, logs)
        return total, counts


def _expect(
    start: Floats, transitions: Any, scores: Floats, shard: HiddenShard
) -> tuple[Floats, Floats, Floats, Floats]:
    """A shard's log-likelihoods, and its expected starts, transitions and emissions by (symbol, state)."""
    batch = Batch(gather(scores[shard.alphabet], shard.symbols), shard.offsets, transitions)
    batch.add_ends(start, None)
    if shard.forbidden is not None:
        np.copyto(batch.scores, -np.inf, where=shard.forbidden)
    marginals, steps = kernels.empty(*batch.emissions.shape), batch.no_counts()
    log_z = batch.forward_backward(shard.weights, marginals, steps)
    starts = marginals[firsts(shard.offsets), : len(start)].sum(axis=0)
    return log_z, starts, steps[0, :, : len(start)], sum_rows(marginals, shard.symbols, len(shard.alphabet))


def _impossible(data: TrainingData, logs: Tables) -> ValueError:
    """The error for data that the parameters cannot produce."""
    mute = logs.emissions.max(axis=0)[data.symbols] == -np.inf
    if mute.any():
        token = int(mute.argmax())
        symbol = data.alphabet.symbols[data.symbols[token]]
        return ValueError(f"{locate(data.offsets, token)}: no state of the model can emit {symbol!r:.60}")
    batch = Batch(gather(pad(logs.emissions.T), data.symbols), data.offsets, prepare(logs.transitions))
    batch.add_ends(logs.start, None)
    if data.targets is not None:
        batch = batch.restricted(data.targets.mask(len(data.labels)))
    return ValueError(
        f"sequence {batch.viterbi()[1].argmin()} has probability 0: the zeros of the model leave no path "
        f"that emits it{'' if data.targets is None else ' and agrees with its labels'}"
    )


class BaumWelch:
    """Iterating runs it, and yields for each pass the scores of the parameters that the pass started from.

    It has converged when a pass gains less than `tolerance`, and no more than the pass before: near a saddle
    point the gains are small too, but they grow. Probabilities that start at 0 stay 0.
    `tables` are the parameters so far, and `counts` the expected counts that gave them. `value` is minus
    the objective, and `start` numbers the run in the log.
    """

    def __init__(
        self,
        expectation: Expectation,
        tables: Tables,
        prior: Tables,
        max_iterations: int,
        tolerance: float,
        start: int,
    ) -> None:
        self.tables, self.value, self._start = tables, np.inf, start
        self.stop_reason: str | None = None
        self._expectation, self._max_iterations, self._tolerance = expectation, max_iterations, tolerance
        self._prior = Tables(*(np.where(table > 0, p, 0) for table, p in zip(tables, prior, strict=True)))
        self._peak = self._prior.log_probability(self._prior.normalised().logs())  # so that log prior <= 0

    def __iter__(self) -> Iterator[Entry]:
        last_gain = np.inf
        for _ in range(self._max_iterations):
            logs = self.tables.logs()
            log_likelihood, self.counts = self._expectation(logs)
            self.tables = self.counts.plus(self._prior).normalised(self.tables)
            objective = log_likelihood + (self._prior.log_probability(logs) - self._peak)
            gain, self.value = abs(objective + self.value), -objective
            settled = gain <= 1e-13 * abs(objective) or gain <= last_gain < np.inf
            yield {"start": self._start, "loss": self.value, "log_likelihood": log_likelihood}
            if gain < self._tolerance and settled:
                self.stop_reason = "converged"
                return
            last_gain = gain
        self.stop_reason = "max_iterations"
