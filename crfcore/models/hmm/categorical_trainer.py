"""Learning categorical emissions. Smoothing adds pseudo-counts to the counts before they become ratios.

Their sizes follow Good and Turing: what was never seen is about as frequent as what was seen once. They come
from the labelled tokens and the symbols' frequencies alone, so they are a fixed Dirichlet prior, under which
Baum-Welch still never lowers its objective.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from crfcore._arrays import Bools, Floats, followers, tally
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.chain import state_shares
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import Dirichlet, normalised, seen_once
from crfcore.models.hmm.emissions import EmissionTrainer, LabelledTokens, check_size
from crfcore.models.hmm.symbols import Alphabet
from crfcore.models.hmm.unseen import FormTree
from crfcore.schemes.flat import UNLABELLED

# These were chosen on the development sets of Resume and AfriBooms.
NEW_STATE_WEIGHT = 2.0
NEW_STATE_RATE = 0.3  # where no labels show it
NOISE = 0.7  # the standard deviation that a random start adds to the logs of the probabilities
MISSING = -1  # as a token


class CategoricalTrainer(EmissionTrainer[Categorical]):
    """`alphabet` has the symbols to number first: none, or those of the warm start `previous`."""

    def __init__(
        self,
        data: HMMData,
        smoothing: float,
        alphabet: Alphabet,
        previous: Categorical | None = None,
        missing: Bools | None = None,
    ) -> None:
        extended, ids, _ = alphabet.extended(data.sequences)
        self._alphabet: Alphabet = extended
        check_size(len(data.labels), len(self._alphabet), "symbols")
        self.input = alphabet.input
        self.tokens = ids.astype(np.int32, copy=False)
        self._data = data
        self._smoothing = smoothing
        self._previous = previous
        self._weights = data.token_weights()
        if missing is not None:
            self._weights = np.where(missing, 0, 1.0 if self._weights is None else self._weights)
            self.tokens = np.where(missing, MISSING, self.tokens)

    def for_part(self, data: HMMData, smoothing: float) -> Self:
        return type(self)(data, smoothing, self._alphabet.emptied())

    @cached_property
    def _frequencies(self) -> Floats:
        return np.bincount(self.tokens + 1, self._weights, len(self._alphabet) + 1)[1:].astype(np.float64)

    @cached_property
    def _labelled(self) -> Floats:
        """The labelled tokens' counts by (state, symbol), laid out in memory as statistics are."""
        states = self._data.targets.ids
        n_states = len(self._data.labels)
        keys = np.where(states == UNLABELLED, -1, self.tokens.astype(np.int64) * n_states + states)
        counts = np.bincount(np.maximum(keys + 1, 0), self._weights, (len(self._alphabet) + 1) * n_states + 1)
        return counts[1:].reshape(-1, n_states).astype(np.float64).T

    @cached_property
    def _tree(self) -> FormTree:
        return FormTree.of(self._alphabet)

    def _guesses(self, counts: Floats) -> Floats:
        return self._tree.guesses(counts[:, :-1], self._frequencies, state_shares(counts.sum(axis=1)))

    @cached_property
    def _labelled_guesses(self) -> Floats:
        return self._guesses(self._labelled)

    @cached_property
    def _pseudo_counts(self) -> Floats:
        """At `smoothing=1`."""
        counts = self._labelled[:, :-1]
        pseudo = np.empty_like(self._labelled)

        # A known symbol turns up in a new state the more often, the more states it has had.
        n_states = np.count_nonzero(counts, axis=0)
        repeated = counts.sum(axis=0) > 1
        n_new = np.count_nonzero(seen_once(counts) & repeated)
        rate = (NEW_STATE_WEIGHT * n_new + NEW_STATE_RATE) / (n_states[repeated].sum() + 1)
        guesses = self._labelled_guesses[self._tree.paths[-1]]
        np.multiply(guesses.T, rate * np.maximum(n_states, 1), out=pseudo[:, :-1])

        # Unseen symbols come from the states of the symbols that were seen once.
        single = np.flatnonzero(seen_once(self._frequencies))
        by_state = counts[:, single].sum(axis=1) + state_shares(counts.sum(axis=1))
        pseudo[:, -1] = (self._frequencies[single].sum() + 1) * by_state / by_state.sum()
        return pseudo

    @cached_property
    def _prior(self) -> Dirichlet:
        start = None if self._previous is None else self._continued(self._previous).probabilities
        return Dirichlet(self._smoothing * self._pseudo_counts, start)

    def _with_forms(self, probabilities: Floats, guesses: Floats) -> Categorical:
        unseen = self._tree.unseen(guesses, self._frequencies) if probabilities[:, -1].any() else None
        return Categorical(self._alphabet, probabilities, unseen)

    def counted(self) -> Categorical:
        even = normalised(np.append(np.ones(len(self._alphabet)), 0))
        probabilities = normalised(self._labelled + self._smoothing * self._pseudo_counts, even)
        return self._with_forms(probabilities, self._labelled_guesses)

    def starts(self, random: "np.random.Generator") -> Iterator[Categorical]:
        """States that start alike stay alike, so those with no labels are shaken."""
        if self._previous is not None:
            yield self._continued(self._previous)
            return
        smoothed = self._labelled + self._pseudo_counts
        if not self._smoothing:
            smoothed[:, -1] = 0  # no share for unseen symbols
        usual = normalised(smoothed)
        free = self._data.state_totals() == 0
        usual[free, :-1] = normalised(self._frequencies) * (1 - usual[free, -1:])
        for number in count():
            shaken = np.flatnonzero(free | (number > 0))  # restarts shake the labelled states too
            table = usual.copy(order="K")
            table[shaken, :-1] *= random.lognormal(0, NOISE, (len(shaken), len(self._alphabet)))
            yield Categorical(self._alphabet, normalised(table))

    def _continued(self, previous: Categorical) -> Categorical:
        """A model's probabilities over the data's alphabet. New symbols start out as its unseen ones."""
        if len(previous.alphabet) == len(self._alphabet):
            return previous
        new = self._alphabet.symbols[len(previous.alphabet) :]
        known, share = np.hsplit(previous.probabilities, [-1])
        guessed = previous.unseen.probabilities[:, previous.unseen.forms([new], np.arange(len(new)))]
        guessed = guessed / np.maximum(guessed.sum(axis=1, keepdims=True), 1)
        return Categorical(self._alphabet, normalised(np.hstack([known, share * guessed, share])))

    def stickiness(self) -> float:
        """From how far symbols repeat beyond chance.

        A start without it often misses long-lived states, and one with it misses the alternation in text.
        """
        later = followers(self._data.offsets)
        weights = np.ones(len(later)) if self._weights is None else self._weights[later]
        if not weights.any():
            return 0.0
        rate = np.average(self.tokens[later] == self.tokens[later - 1], weights=weights)
        chance = (normalised(self._frequencies) ** 2).sum()
        return float(min(0.5, 1 - chance / max(rate, chance)))

    def maximise(self, emissions: Categorical, statistics: Floats) -> Categorical:
        counts = statistics[:, : emissions.n_states].T
        estimate = self._prior.maximise if self._smoothing else normalised
        return Categorical(self._alphabet, estimate(counts, emissions.probabilities))

    def log_prior(self, emissions: Categorical) -> float:
        return self._prior.log_density(emissions.logs) if self._smoothing else 0.0

    def finished(self, emissions: Categorical, statistics: Floats) -> Categorical:
        if not emissions.expects_unseen:
            return emissions
        return self._with_forms(emissions.probabilities, self._guesses(statistics[:, : emissions.n_states].T))

    def condensed(self, labelled: LabelledTokens) -> LabelledTokens:
        n_states = len(self._data.labels)
        keys, weights = tally(labelled.tokens.astype(np.int64) * n_states + labelled.states, labelled.weights)
        return LabelledTokens((keys // n_states).astype(np.int32), keys % n_states, weights)
