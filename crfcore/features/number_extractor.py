"""Rows in which some cells are numbers. Those are real-valued features; the others get the built-in ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats, Ints, locate, offsets_of, split
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.builtin import BIAS
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Input, Lengths, Tokens
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.features.template_extractor import TemplateExtractor


@dataclass(frozen=True)
class Measurements(Input):
    n_columns: int
    numeric: tuple[int, ...]  # the columns of numbers

    saved_as = "numbers"

    @property
    def description(self) -> str:
        cells = ", ".join("a number" if n in self.numeric else "a str" for n in range(min(self.n_columns, 8)))
        row = f"a row of {self.n_columns} cells for each token ({cells}{', ...' * (self.n_columns > 8)})"
        return f"rows with numbers: each sequence is a list with {row}"


def numeric_cells(row: Iterable[object]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(row) if isinstance(cell, float))


class NumberExtractor(Extractor):
    """Numbers are standardised, so the penalty treats every unit alike. A NaN is a feature of its own."""

    input: Measurements

    def __init__(self, input: Measurements, names: StringTable) -> None:
        self.input = input
        self.names = names
        self.text_columns = sorted(set(range(input.n_columns)) - set(input.numeric))
        self.is_built_in = bool(self.text_columns)  # numbers alone train best as matrices do
        # The first training data settles these.
        self.moments: Floats | None = None  # each column's median and spread
        self.gaps: list[int] = []  # the numeric columns in which values were missing
        self.text_input = Tokens(n_columns=len(self.text_columns), fold=True)
        self.template: Template | None = None

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        sequences = list(sequences)
        offsets = offsets_of(map(len, sequences))
        numbers, cells = self._read(list(chain.from_iterable(sequences)), offsets, first)
        texts = split(cells, offsets)
        if self.moments is None:
            self._learn(numbers, texts)
        assert self.moments is not None
        missing = np.isnan(numbers)
        scaled = np.where(missing, 0.0, (numbers - self.moments[0]) / self.moments[1])
        dense = np.column_stack([scaled, missing[:, self.gaps]])
        if self.text_columns:
            sparse = self._text.encode(texts, first, grow=grow).sparse
        else:  # the built-in templates have a bias already
            ids = self.names.ids([BIAS], add=grow).repeat(len(dense))
            sparse = SparseRows(np.arange(len(dense) + 1, dtype=np.int64), ids, None).select(ids >= 0)
        if grow:
            self.dense_ids = self.names.ids(self.dense_names(), add=True)
        return Rows(offsets, sparse, dense)

    def dense_names(self) -> Iterable[str]:
        numeric = self.input.numeric
        return [*(f"number:{n}" for n in numeric), *(f"missing:{numeric[n]}" for n in self.gaps)]

    @cached_property
    def _text(self) -> TemplateExtractor:
        assert self.template is not None
        return TemplateExtractor(self.text_input, self.names, self.template)

    def _read(self, rows: list[Any], offsets: Ints, first: int) -> tuple[Floats, list[list[str]]]:
        numbers = np.empty((len(rows), len(self.input.numeric)))
        cells = []
        for token, row in enumerate(rows):
            try:
                if isinstance(row, str) or len(row) != self.input.n_columns:
                    raise TypeError
                numbers[token] = [row[n] for n in self.input.numeric]
                cells.append([row[n] for n in self.text_columns])
            except (TypeError, ValueError, LookupError, OverflowError):
                raise self.input.refusal(f"{locate(offsets, token, first)} is {row!r:.60}") from None
        if np.isinf(numbers).any():
            token, column = np.argwhere(np.isinf(numbers))[0]
            raise ValueError(
                f"{locate(offsets, token, first)}: column {self.input.numeric[column]} is infinite"
            )
        return numbers, cells

    def _learn(self, numbers: Floats, texts: list[list[list[str]]]) -> None:
        self.gaps = np.flatnonzero(np.isnan(numbers).any(axis=0)).tolist()
        self.moments = np.array(
            [_centre_and_spread(column[~np.isnan(column)]) for column in numbers.T]
        ).T.copy()
        if self.text_columns:
            self.text_input = self.text_input.suited_to(Lengths.of(self.text_input.read(texts)))
            built_in = Template.default(len(self.text_columns))
            self.template = built_in.suited_to(characters=self.text_input.characters)

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = super().state()
        assert self.moments is not None
        values |= {"gaps": self.gaps, "text_input": self.text_input.state()}
        return values | {"template": self.template and self.template.text}, arrays | {"moments": self.moments}

    @classmethod
    def from_state(cls, names: StringTable, values: Values, arrays: Arrays) -> Self:
        n_columns, numeric = values["input"]["n_columns"], tuple(values["input"]["numeric"])
        text_input, gaps = Input.from_state(values["text_input"]), list(values["gaps"])
        moments = checked_array(arrays, "moments", np.float64, 2, len(numeric))
        fits = isinstance(text_input, Tokens) and n_columns == len(set(numeric)) + text_input.n_columns
        if not fits or not _are_indices(numeric, n_columns) or not _are_indices(gaps, len(numeric)):
            raise ValueError("the columns of numbers do not fit the row")
        if not np.isfinite(moments).all() or not (moments[1] > 0).all():
            raise ValueError("the columns of numbers have no scale")
        assert isinstance(text_input, Tokens)
        template = Template(values["template"]) if text_input.n_columns else None
        if template is not None:
            template.check_columns(text_input.n_columns)
        extractor = cls(Measurements(n_columns, numeric), names)
        extractor.moments, extractor.gaps = moments, gaps
        extractor.text_input, extractor.template = text_input, template
        return extractor


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and a deviation that a few outliers do not blow up."""
    if not len(values):
        return 0.0, 1.0
    low, median, high = np.percentile(values, [1, 50, 99], method="nearest")
    return median, np.clip(values, low, high).std() or values.std() or 1.0


def _are_indices(values: Iterable[object], size: int) -> bool:
    return all(type(value) is int and 0 <= value < size for value in values)
