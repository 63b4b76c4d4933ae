"""An HMM's alphabet: strings or integers in, column numbers out."""

from array import array
from functools import cached_property
from typing import Any, Self

import numpy as np

from crfcore._arrays import Ints, offsets_of
from crfcore.features.inputs import Symbols, Tokens
from crfcore.features.sequences import is_sparse
from crfcore.features.strings import StringTable
from crfcore.features.vocabulary import token_ids
from crfcore.models.hmm.loops import plain_integers
from crfcore.models.tokens import read_tokens

Symbol = Any  # str or int
INTEGERS = Symbols()
MAX_TABLE = 2**20  # integers under this are looked up by index, and others by search


class Strings:
    """Strings, numbered as they first appear."""

    def __init__(self, input: Tokens, names: StringTable) -> None:
        self.input, self._names = input, names

    def __len__(self) -> int:
        return len(self._names)

    def pack(self) -> np.ndarray:
        return self._names.pack()

    @cached_property
    def symbols(self) -> list[Symbol]:
        return str(self.pack().data, "utf-8").split("\0")[:-1]

    def encode(self, sequences: list[Any], first: int = 0) -> tuple[Ints, Ints]:
        """Each token's number, which is len(self) for an unknown one, and the sequences' offsets."""
        tokens = self.input.read(sequences, first)
        ids = token_ids(tokens, self._names, add=False)
        ids[ids < 0] = len(self)
        return ids, tokens.sequence_offsets()

    def extended(self, sequences: list[Any]) -> "tuple[Strings, Ints, Ints]":
        """This alphabet followed by the sequences' new symbols, and what its `encode` makes of them."""
        tokens, names = self.input.read(sequences), StringTable(self.pack())
        return Strings(self.input, names), token_ids(tokens, names, add=True), tokens.sequence_offsets()

    def emptied(self) -> "Strings":
        return Strings(self.input, StringTable())


class Integers:
    """Distinct integers, numbered in the order given. The methods are those of `Strings`."""

    input = INTEGERS

    def __init__(self, values: Ints) -> None:
        self._values = values
        self._order = np.append(np.argsort(values), len(values))
        self._ascending = values[self._order[:-1]]
        if (self._ascending[1:] == self._ascending[:-1]).any():
            raise ValueError("a symbol occurs twice")

    def __len__(self) -> int:
        return len(self._values)

    def pack(self) -> np.ndarray:
        return self._values

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self._values.tolist()

    def encode(self, sequences: list[Any], first: int = 0) -> tuple[Ints, Ints]:
        values, offsets = _read_integers(sequences, first)
        return self._numbers(values), offsets

    def extended(self, sequences: list[Any]) -> tuple[Self, Ints, Ints]:
        values, offsets = _read_integers(sequences, 0)
        present = np.flatnonzero(np.bincount(values)) if _are_small(values) else np.unique(values)
        alphabet = type(self)(np.append(self._values, np.setdiff1d(present, self._values)))
        return alphabet, alphabet._numbers(values), offsets

    def emptied(self) -> "Integers":
        return Integers(self._values[:0])

    def _numbers(self, values: Ints) -> Ints:
        if self._table is not None and values.min(initial=0) >= 0:
            return self._table.take(values, mode="clip")
        places = np.searchsorted(self._ascending, values)
        places[self._ascending.take(places, mode="clip") != values] = len(self)
        return self._order[places]

    @cached_property
    def _table(self) -> Ints | None:
        """The number of each small integer. The last entry, for all larger ones, is unknown."""
        if not _are_small(self._values):
            return None
        table = np.full(self._values.max() + 2, len(self))
        table[self._values] = np.arange(len(self))
        return table


Alphabet = Strings | Integers


def alphabet_for(symbol: Symbol, input: Tokens | None = None) -> Alphabet:
    """An empty alphabet for symbols like this one. Strings are words unless `input` says otherwise."""
    if not isinstance(symbol, str):
        return Integers(np.empty(0, np.int64))
    return Strings(input or Tokens(), StringTable())


def alphabet_of(symbols: list[Symbol]) -> Alphabet:
    """The alphabet that has these symbols in this order."""
    if not symbols:
        raise ValueError("there must be a symbol other than None")
    try:
        input = read_tokens(Tokens(), [symbols], [], None).input if isinstance(symbols[0], str) else None
        alphabet = alphabet_for(symbols[0], input).extended([symbols])[0]
    except ValueError as error:
        raise ValueError(f"symbols must be all str or all integers: {error}") from None
    if len(alphabet) < len(symbols):
        raise ValueError("symbols has the same symbol twice")
    return alphabet if isinstance(alphabet, Strings) else Integers(np.array(symbols, np.int64))


def _are_small(values: Ints) -> bool:
    return bool(len(values)) and values.min() >= 0 and values.max() < MAX_TABLE


def _is_column(sequence: Any) -> bool:
    return isinstance(sequence, np.ndarray) and sequence.shape[1:] == (1,)


def _read_integers(sequences: list[Any], first: int) -> tuple[Ints, Ints]:
    if sequences and all(type(sequence) is list for sequence in sequences):
        offsets = offsets_of(map(len, sequences))
        values = plain_integers(sequences, int(offsets[-1]))
        if values is not None:
            return values, offsets
    parts = [_as_integers(sequence, index) for index, sequence in enumerate(sequences, first)]
    values = (
        parts[0].astype(np.int64, copy=False)
        if len(parts) == 1
        else np.concatenate([np.empty(0, np.int64), *parts])
    )
    return values, offsets_of(map(len, parts))


def _as_integers(sequence: Any, index: int) -> Ints:
    if isinstance(sequence, np.ndarray):
        if sequence.ndim == 1 and sequence.dtype.kind == "i":
            return sequence
        sequence = sequence[:, 0] if _is_column(sequence) else sequence
        if sequence.ndim == 1 and np.can_cast(sequence.dtype, np.int64):
            return sequence.astype(np.int64, copy=False)
        sequence = sequence.tolist()
    elif is_sparse(sequence):
        raise INTEGERS.refusal(f"sequence {index} is a sparse matrix")
    try:
        return np.frombuffer(array("q", sequence), np.int64)
    except (TypeError, OverflowError):
        for position, item in enumerate(sequence):
            if not isinstance(item, int | np.integer | np.bool_) or not -(2**63) <= int(item) < 2**63:
                problem = f"sequence {index}, position {position}: {item!r:.60} is not a 64-bit integer"
                raise INTEGERS.refusal(problem) from None
    return np.array(sequence, np.int64)  # NumPy's booleans, which `array` refuses
