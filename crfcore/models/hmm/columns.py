"""Several categorical columns a token, independent given the state. None or NaN is a missing cell."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, locate, offsets_of, split
from crfcore._state import Arrays, Values, prefixed, unprefixed
from crfcore.features.inputs import Input, Matrices, Tokens
from crfcore.features.sequences import length_of
from crfcore.models.base import Scores
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.categorical_trainer import MISSING, CategoricalTrainer
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.emissions import Emissions, EmissionTrainer, Sums
from crfcore.models.hmm.symbols import Alphabet, Strings, Symbol, alphabet_for

ROW_TYPES = (tuple, list, np.ndarray)


class Cells(NamedTuple):
    """One column, as sequences of symbols. A missing cell holds some symbol that the column has anyway."""

    sequences: list[Any]
    missing: Bools | None


def read_cells(sequences: list[Any], first: int, fillers: list[Symbol]) -> list[Cells]:
    """`fillers` stand in for missing cells, in a column that has no others."""
    n_columns = len(fillers)
    if all(_is_integer_matrix(sequence, n_columns) for sequence in sequences):
        return [Cells([sequence[:, c] for sequence in sequences], None) for c in range(n_columns)]
    offsets = offsets_of(map(length_of, sequences))
    lists = (sequence.tolist() if isinstance(sequence, np.ndarray) else sequence for sequence in sequences)
    rows = [row if isinstance(row, ROW_TYPES) else (row,) for row in chain.from_iterable(lists)]
    for token, row in enumerate(rows):
        if len(row) != n_columns:
            problem = f"{row!r:.60} is not a row of {n_columns} symbols"
            raise ValueError(f"{locate(offsets, token, first)}: {problem}")
    return [_cells([row[c] for row in rows], offsets, filler) for c, filler in enumerate(fillers)]


def _is_integer_matrix(sequence: Any, n_columns: int) -> bool:
    return (
        isinstance(sequence, np.ndarray)
        and sequence.shape[1:] == (n_columns,)
        and sequence.dtype.kind in "biu"
    )


def _cells(values: list[Any], offsets: Ints, filler: Symbol) -> Cells:
    if set(map(type, values)) <= {str, int}:
        return Cells(split(values, offsets), None)
    values = list(map(_symbol, values))
    filler = next((value for value in values if value is not None), filler)
    missing = np.array([value is None for value in values])
    return Cells(split([filler if value is None else value for value in values], offsets), missing)


def _symbol(value: Any) -> Any:
    """Arrays that can hold NaN hold their integers as floats."""
    if not isinstance(value, float | np.floating):
        return value
    if np.isnan(value):
        return None
    return int(value) if float(value).is_integer() else value


def _input_of(alphabets: list[Alphabet]) -> Input:
    has_strings = any(isinstance(alphabet, Strings) for alphabet in alphabets)
    return Tokens(n_columns=len(alphabets)) if has_strings else Matrices(len(alphabets))


class CategoricalColumns(Emissions):
    """A token is a row of its symbols' numbers. The columns' statistics lie one below the other."""

    kind = "categorical"

    def __init__(self, columns: list[Categorical]) -> None:
        self.columns = columns
        self.input = _input_of([column.alphabet for column in columns])
        self.n_states = columns[0].n_states
        self.fillers = [column.alphabet.symbols[0] for column in columns]
        self.bounds = offsets_of(len(column.alphabet) + 1 for column in columns)

    def scores(self, sequences: list[Any], first: int, *, exact: bool) -> Scores:
        total: Any = 0
        for column, cells in zip(self.columns, read_cells(sequences, first, self.fillers), strict=True):
            scores = column.scores(cells.sequences, first, exact=exact)
            if cells.missing is not None:
                scores.emissions[cells.missing] = 0
            total += scores.emissions
        return Scores(total, scores.offsets)

    def score(self, tokens: Ints) -> Floats:
        total: Any = 0
        for column, ids in zip(self.columns, tokens.T, strict=True):
            scores = column.score(ids)
            scores[ids == MISSING] = 0
            total += scores
        return total

    def no_statistics(self) -> Floats:
        return np.vstack([column.no_statistics() for column in self.columns])

    def accumulate(self, tokens: Ints, marginals: Floats) -> Sums:
        values, rows = [], []
        for column, ids, first_row in zip(self.columns, tokens.T, self.bounds, strict=False):
            sums = column.accumulate(np.ascontiguousarray(ids), marginals)
            values.append(sums.values)
            rows.append(first_row + (np.arange(len(sums.values)) if sums.rows is ... else sums.rows))
        return Sums(np.vstack(values), np.concatenate(rows))

    def sample(self, states: Ints, uniforms: Floats, random: "np.random.Generator") -> Ints:
        return np.column_stack([c.sample(states, random.random(len(states)), random) for c in self.columns])

    def values(self, tokens: Ints) -> list[tuple[Symbol, ...]]:
        cells = [
            np.array([*column.alphabet.symbols, None], object)[ids].tolist()
            for column, ids in zip(self.columns, tokens.T, strict=True)
        ]
        return list(zip(*cells, strict=True))

    @property
    def n_parameters(self) -> int:
        return sum(column.n_parameters for column in self.columns)

    def state(self) -> tuple[Values, Arrays]:
        arrays: Arrays = {}
        for number, column in enumerate(self.columns):
            arrays |= prefixed(str(number), column.state()[1])
        return {"columns": [column.input.state() for column in self.columns]}, arrays

    @classmethod
    def from_state(cls, input: Input, n_states: int, values: Values, arrays: Arrays) -> Self:
        columns = [
            Categorical.from_state(Input.from_state(kind), n_states, {}, unprefixed(str(number), arrays))
            for number, kind in enumerate(values["columns"])
        ]
        return cls(columns)


class ColumnsTrainer(EmissionTrainer[CategoricalColumns]):
    def __init__(
        self, data: HMMData, smoothing: float, fillers: list[Symbol], previous: CategoricalColumns | None
    ) -> None:
        """`fillers` has for each column one of its symbols, or None if none is known yet."""
        self._fillers = list(fillers)
        self._trainers = []
        alphabets = []
        for number, cells in enumerate(read_cells(data.sequences, 0, fillers)):
            self._fillers[number] = symbol = next(chain.from_iterable(cells.sequences))
            if symbol is None:
                raise ValueError(f"column {number} of X has only missing values")
            start = None if previous is None else previous.columns[number]
            alphabets.append(alphabet_for(symbol) if start is None else start.alphabet)
            column = data._replace(sequences=cells.sequences)
            self._trainers.append(CategoricalTrainer(column, smoothing, alphabets[-1], start, cells.missing))
        self.input = _input_of(alphabets)
        self.tokens = np.column_stack([trainer.tokens for trainer in self._trainers])

    def for_part(self, data: HMMData, smoothing: float) -> Self:
        return type(self)(data, smoothing, self._fillers, None)

    def counted(self) -> CategoricalColumns:
        return CategoricalColumns([trainer.counted() for trainer in self._trainers])

    def starts(self, random: "np.random.Generator") -> Iterator[CategoricalColumns]:
        for columns in zip(*(trainer.starts(random) for trainer in self._trainers), strict=True):
            yield CategoricalColumns(list(columns))

    def stickiness(self) -> float:
        return float(np.mean([trainer.stickiness() for trainer in self._trainers]))

    def maximise(self, emissions: CategoricalColumns, statistics: Floats) -> CategoricalColumns:
        parts = self._by_column(emissions, statistics)
        return CategoricalColumns([trainer.maximise(column, counts) for trainer, column, counts in parts])

    def log_prior(self, emissions: CategoricalColumns) -> float:
        return sum(map(CategoricalTrainer.log_prior, self._trainers, emissions.columns))

    def finished(self, emissions: CategoricalColumns, statistics: Floats) -> CategoricalColumns:
        parts = self._by_column(emissions, statistics)
        return CategoricalColumns([trainer.finished(column, counts) for trainer, column, counts in parts])

    def _by_column(
        self, emissions: CategoricalColumns, statistics: Floats
    ) -> Iterator[tuple[CategoricalTrainer, Categorical, Floats]]:
        return zip(
            self._trainers, emissions.columns, np.split(statistics, emissions.bounds[1:-1]), strict=True
        )
