"""Categorical emissions: each state has a probability for each symbol."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._kernels import float64 as kernels
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.inputs import Input, Symbols, Tokens
from crfcore.features.strings import StringTable
from crfcore.models.base import Scores
from crfcore.models.hmm.distributions import draw, log, read_only, saved_distributions
from crfcore.models.hmm.emissions import Emissions, Sums
from crfcore.models.hmm.loops import renumber, sum_rows
from crfcore.models.hmm.symbols import Alphabet, Integers, Strings, Symbol
from crfcore.models.hmm.unseen import Unseen


class Categorical(Emissions):
    """`probabilities` has a column for each symbol, and a last one for all the symbols that were never seen.

    That share is divided between their forms by `unseen`. Where it is 0, an unseen symbol makes the
    likelihood 0, and in tagging it favours no state. A token is its symbol's number.
    """

    kind = "categorical"

    def __init__(self, alphabet: Alphabet, probabilities: Floats, unseen: Unseen | None = None) -> None:
        self.input = alphabet.input
        self.n_states = len(probabilities)
        self.alphabet = alphabet
        self.probabilities = read_only(probabilities)
        self.expects_unseen = bool(probabilities[:, -1].any())
        self.unseen = unseen or Unseen.formless(self.n_states)

    @cached_property
    def logs(self) -> Floats:
        return log(self.probabilities)

    @cached_property
    def _rows(self) -> Floats:
        """A padded row of scores for each symbol, and then for each form."""
        forms = log(self.probabilities[:, -1:] * self.unseen.probabilities)
        rows = kernels.empty(len(self.alphabet) + forms.shape[1], kernels.padded(self.n_states))
        rows[:, self.n_states :] = 0
        rows[: len(self.alphabet), : self.n_states] = self.logs[:, :-1].T
        rows[len(self.alphabet) :, : self.n_states] = forms.T
        return rows

    def scores(self, sequences: list[Any], first: int, *, exact: bool) -> Scores:
        ids, offsets = self.alphabet.encode(sequences, first)
        if ids.max(initial=0) < len(self.alphabet):
            return Scores(self.score(ids), offsets)
        unknown = np.flatnonzero(ids == len(self.alphabet))
        ids[unknown] += self.unseen.forms(sequences, unknown)
        scores = self.score(ids)
        if not (exact or self.expects_unseen):
            scores[unknown] = 0
        return Scores(scores, offsets)

    def score(self, tokens: Ints) -> Floats:
        return self._rows.take(
            tokens, axis=0, out=kernels.empty(len(tokens), self._rows.shape[1]), mode="clip"
        )

    def no_statistics(self) -> Floats:
        """Counts by (symbol, padded state)."""
        return np.zeros((len(self.alphabet) + 1, kernels.padded(self.n_states)))

    def accumulate(self, tokens: Ints, marginals: Floats) -> Sums:
        n_rows = len(self.alphabet) + 1
        if n_rows <= 2 * len(tokens):
            return Sums(sum_rows(marginals, tokens, n_rows))
        symbols, places = renumber(tokens, n_rows)
        return Sums(sum_rows(marginals, places, len(symbols)), symbols)

    def sample(self, states: Ints, uniforms: Floats, random: "np.random.Generator") -> Ints:
        known = self.probabilities[:, :-1]
        if not known.any(axis=1).all():
            raise ValueError("cannot sample: a state emits no known symbol")
        return draw(known, states, uniforms)

    def values(self, tokens: Ints) -> list[Symbol]:
        return np.array(self.alphabet.symbols, object)[tokens].tolist()

    @property
    def n_parameters(self) -> int:
        return self.n_states * (len(self.alphabet) + self.expects_unseen - 1)

    def state(self) -> tuple[Values, Arrays]:
        return {}, {
            "symbols": self.alphabet.pack(),
            "emissions": self.probabilities,
            "forms": self.unseen.names.pack(),
            "form_probabilities": self.unseen.probabilities,
        }

    @classmethod
    def from_state(cls, input: Input, n_states: int, values: Values, arrays: Arrays) -> Self:
        alphabet: Alphabet
        if isinstance(input, Symbols):
            alphabet = Integers(checked_array(arrays, "symbols", np.int64, None))
        elif isinstance(input, Tokens) and not input.n_columns:
            alphabet = Strings(input, StringTable(checked_array(arrays, "symbols", np.uint8, None)))
        else:
            raise ValueError(f"an HMM of symbols does not take {input.name}")
        if not 0 < len(alphabet) == len(alphabet.symbols):
            raise ValueError("the symbols are missing or ill formed")
        forms = StringTable(checked_array(arrays, "forms", np.uint8, None))
        unseen = Unseen(forms, saved_distributions(arrays, "form_probabilities", n_states, len(forms) + 1))
        return cls(alphabet, saved_distributions(arrays, "emissions", n_states, len(alphabet) + 1), unseen)
