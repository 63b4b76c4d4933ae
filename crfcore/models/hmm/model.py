"""A categorical hidden Markov model. Its scores are log-probabilities, so log Z is the log-likelihood."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, split
from crfcore._kernels import float64 as kernels
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.inputs import Input, Symbols, Tokens
from crfcore.features.strings import StringTable
from crfcore.lattice.batch import pad
from crfcore.models.base import Model, Scores
from crfcore.models.hmm.loops import walk
from crfcore.models.hmm.symbols import Alphabet, Integers, Strings, Symbol, refuse_one_column
from crfcore.models.hmm.tables import Tables, check_distributions, log
from crfcore.models.hmm.unseen import Unseen
from crfcore.models.labelled import Sequences
from crfcore.models.labels import Label


class HMMModel(Model):
    """`tables` holds probabilities. The unseen symbols' share is divided between their forms by `unseen`.

    Where that share is 0, an unseen symbol makes the likelihood 0, and in tagging it favours no state.
    """

    kind = "hmm"

    def __init__(self, labels: list[Label], alphabet: Alphabet, tables: Tables, unseen: Unseen) -> None:
        super().__init__(labels, alphabet.input, log(tables.transitions), log(tables.start))
        self.alphabet, self.tables, self.unseen = alphabet, tables, unseen
        self.expects_unseen = bool(tables.emissions[:, -1].any())
        for table in tables:
            table.flags.writeable = False

    def scores(self, sequences: list[Any], first: int) -> Scores:
        ids, offsets = self.alphabet.encode(sequences, first)
        if ids.max(initial=0) == len(self.alphabet):
            unknown = np.flatnonzero(ids == len(self.alphabet))
            ids[unknown] += self.unseen.forms(sequences, unknown)
        return Scores(gather(self._scores, ids), offsets)

    @cached_property
    def _scores(self) -> Floats:
        """A padded row of emission scores for each symbol, and then for each form."""
        known, share = np.hsplit(self.tables.emissions, [-1])
        unknown = (share if self.expects_unseen else 1) * self.unseen.probabilities
        return pad(log(np.hstack([known, unknown])).T)

    def _read(self, X: Sequences) -> tuple[list[Any], Ints]:
        refuse_one_column(X)
        return super()._read(X)

    def log_likelihood(self, X: Sequences, *, n_jobs: int | None = None) -> Floats:
        """log P(x) for each sequence, summed over all paths whatever the scheme."""
        return np.array(self._generative.map(lambda c: c.batch.log_partition(), X, None, n_jobs), np.float64)

    @cached_property
    def _generative(self) -> "HMMModel":
        """This model with no scheme, and with no lenience for the symbols that it cannot emit."""
        model = HMMModel(self.labels, self.alphabet, self.tables, self.unseen)
        if self.expects_unseen:
            model._scores = self._scores
        else:
            model._scores[len(self.alphabet) :, : len(self.labels)] = -np.inf
        return model

    def sample(
        self, lengths: Ints, random: np.random.Generator
    ) -> tuple[list[list[Symbol]], list[list[Label]]]:
        """Sequences of known symbols, and the states that emitted them."""
        start, transitions, emissions = self.tables
        offsets = offsets_of(lengths)
        sums = [np.ascontiguousarray(t.cumsum(axis=-1)) for t in (start, transitions, emissions[:, :-1])]
        if not sums[-1][:, -1].all():
            raise ValueError("cannot sample: a state emits no known symbol")
        start, transitions, emissions = (table / table[..., -1:] for table in sums)
        states, ids = walk(start, transitions, emissions, offsets, random.random((offsets[-1], 2)))
        symbols = np.array(self.alphabet.symbols, object)[ids]
        return split(symbols.tolist(), offsets), split(self._names[states].tolist(), offsets)

    def state(self) -> tuple[Values, Arrays]:
        return {"input": self.input.state()}, {
            "symbols": self.alphabet.pack(),
            **self.tables._asdict(),
            "forms": self.unseen.names.pack(),
            "form_probabilities": self.unseen.probabilities,
        }

    @classmethod
    def from_state(cls, labels: list[Label], values: Values, arrays: Arrays) -> Self:
        input, n_states = Input.from_state(values["input"]), len(labels)
        alphabet: Alphabet
        if isinstance(input, Symbols):
            alphabet = Integers(checked_array(arrays, "symbols", np.int64, None))
        elif isinstance(input, Tokens) and not input.n_columns:
            alphabet = Strings(input, StringTable(checked_array(arrays, "symbols", np.uint8, None)))
        else:
            raise ValueError(f"an HMM does not take {input.name}")
        if not 0 < len(alphabet) == len(alphabet.symbols):
            raise ValueError("the symbols are missing or ill formed")

        def rows(name: str, *shape: int) -> Floats:
            return check_distributions(checked_array(arrays, name, np.float64, *shape), name)

        tables = Tables(
            rows("start", n_states),
            rows("transitions", n_states, n_states),
            rows("emissions", n_states, len(alphabet) + 1),
        )
        forms = StringTable(checked_array(arrays, "forms", np.uint8, None))
        unseen = Unseen(forms, rows("form_probabilities", n_states, len(forms) + 1))
        return cls(labels, alphabet, tables, unseen)


def gather(table: Floats, ids: Ints) -> Floats:
    """The rows of a padded table, as a batch's emissions."""
    return table.take(ids, axis=0, out=kernels.empty(len(ids), table.shape[1]), mode="clip")
