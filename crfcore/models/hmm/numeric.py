"""What emissions of real values and counts share. A token is a row of float64, and NaN is missing."""

from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, TypeVar

import numpy as np

from crfcore._arrays import Floats, Ints, locate, offsets_of
from crfcore._threads import Pool
from crfcore.features.inputs import Matrices
from crfcore.features.sequences import is_sparse
from crfcore.models.base import Scores
from crfcore.models.hmm.chain import Chain
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.emissions import Emissions, EmissionTrainer
from crfcore.models.hmm.expectation import EStep
from crfcore.models.hmm.loops import first_fault, lift_rows

MAX_VALUE = 1e100  # sums of squares must not overflow
MAX_COUNT = 2.0**53
MOST_OUTLIERS = 3  # at each end of a column
TOKENS_PER_OUTLIER = 30
OUTLIER_DISTANCE = 4  # times the range of the other values


def read_numbers(sequences: list[Any], input: Matrices, first: int, *, counts: bool) -> tuple[Floats, Ints]:
    parts = [_as_matrix(sequence, input, index) for index, sequence in enumerate(sequences, first)]
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
    tokens = np.ascontiguousarray(joined, np.float64)
    offsets = offsets_of(map(len, parts))
    check_numbers(tokens, offsets, first, counts=counts)
    return tokens, offsets


def check_numbers(tokens: Floats, offsets: Ints, first: int, *, counts: bool) -> None:
    if not counts and tokens.min(initial=0) >= -MAX_VALUE and tokens.max(initial=0) <= MAX_VALUE:
        return  # the quick way, where no value is missing
    fault = first_fault(tokens.reshape(-1), MAX_COUNT if counts else MAX_VALUE, counts)
    if fault >= 0:
        token, column = divmod(fault, tokens.shape[1])
        due = "a count is a whole number from 0 to 2^53" if counts else f"the limit is ±{MAX_VALUE:g}"
        raise ValueError(
            f"{locate(offsets, token, first)}, column {column}: the value is {tokens[token, column]}, "
            f"but {due}; NaN marks a missing value"
        )


def _as_matrix(sequence: Any, input: Matrices, index: int) -> np.ndarray:
    if (
        type(sequence) is np.ndarray
        and sequence.shape[1:] == (input.n_columns,)
        and sequence.dtype.kind == "f"
    ):
        return sequence
    try:
        array = sequence.toarray() if is_sparse(sequence) else np.asarray(sequence)
    except ValueError:  # the rows differ in length
        return _row_by_row(sequence, input, index)
    if isinstance(sequence, np.ma.MaskedArray):
        array = np.ma.filled(sequence.astype(np.float64), np.nan)
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype.kind in "biuf" and array.shape[1:] == (input.n_columns,):
        return array
    return _row_by_row(array if is_sparse(sequence) else sequence, input, index)


def _row_by_row(sequence: Any, input: Matrices, index: int) -> Floats:
    """The slow way, which reads None as missing and says where a fault is."""
    matrix = np.full((len(sequence), input.n_columns), np.nan)
    for position, token in enumerate(sequence):
        if token is None:
            continue
        row = token if isinstance(token, tuple | list | np.ndarray) else [token]
        place = f"sequence {index}, position {position}"
        if len(row) != input.n_columns or not all(v is None or isinstance(v, Real | np.bool_) for v in row):
            raise input.refusal(f"{place}: {token!r:.60} is not a row of {input.n_columns} numbers")
        try:
            matrix[position] = row
        except OverflowError:
            raise ValueError(f"{place}: a value is over the limit of ±{MAX_VALUE:g}") from None
    return matrix


class NumericEmissions(Emissions):
    takes_counts: ClassVar[bool]
    input: Matrices

    def scores(self, sequences: list[Any], first: int, *, exact: bool) -> Scores:
        tokens, offsets = read_numbers(sequences, self.input, first, counts=self.takes_counts)
        scores = self.score(tokens)
        if not exact:
            lift_rows(scores, self.n_states)
        return Scores(scores, offsets)


N = TypeVar("N", bound=NumericEmissions)


class NumericTrainer(EmissionTrainer[N]):
    input: Matrices

    def __init__(
        self, data: HMMData, smoothing: float, input: Matrices, previous: N | None, *, counts: bool
    ) -> None:
        self.input = input
        self.tokens = read_numbers(data.sequences, input, 0, counts=counts)[0]
        if smoothing:
            self.tokens = without_outliers(self.tokens, data.targets.ids)
        self._data = data
        self._smoothing = smoothing
        self._previous = previous

    @cached_property
    def _has_missing(self) -> bool:
        return bool(np.isnan(self.tokens.min()))

    def _labelled_statistics(self, emissions: N) -> Floats:
        n_states = emissions.n_states
        any_chain = Chain(np.full((n_states + 1, n_states), 1 / n_states))
        return EStep(self.tokens, self._data, Pool(1))(any_chain, emissions).statistics


def without_outliers(tokens: Floats, states: Ints) -> Floats:
    """Tokens in which a value that lies far from nearly all others of its column and label is missing.

    The likelihood would rather give such a value a state of its own than tell the real states apart.
    """
    cleaned = tokens
    order = np.argsort(states, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(states[order])) + 1):
        for column in range(tokens.shape[1] if len(members) >= TOKENS_PER_OUTLIER else 0):
            values = tokens[:, column].copy() if len(members) == len(tokens) else tokens[members, column]
            far = _outliers(values)
            if len(far):
                cleaned = tokens.copy() if cleaned is tokens else cleaned
                cleaned[members[far], column] = np.nan
    return cleaned


def _outliers(values: Floats) -> Ints:
    n_present = len(values) - int(np.isnan(values).sum())
    most = min(MOST_OUTLIERS, n_present // TOKENS_PER_OUTLIER)
    if not most:
        return np.arange(0)
    ends = [most, n_present - 1 - most]
    low, high = (np.partition(values, end)[end] for end in ends)
    reach = OUTLIER_DISTANCE * (high - low) or np.inf
    return np.flatnonzero((values < low - reach) | (values > high + reach))
