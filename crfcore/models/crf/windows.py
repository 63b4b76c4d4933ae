"""Which rows of scores a template needs for each token, and where row_cache.pyx notes them.

A window has a row of scores for each token whose lines read one thing. That thing is either a cell, for all
the patterns that read nothing else, or a gram of a pattern that joins several cells. Each position of a
batch has a row of slots: for each column, the place of its cell's window and the numbers of its readings,
which are the texts that macros make of the cell; then the place of each joined pattern's window.
"""

from collections import defaultdict
from typing import NamedTuple

from crfcore.features.grams import Grams
from crfcore.features.template import Macro

Reading = tuple[int, str, int]  # a macro's column, function and size


class Cell(NamedTuple):
    slot: int
    column: int
    patterns: list[int]
    readings: list[tuple[int, int]]  # a pattern, and one of its macros, for each of the slots that follow


class Joined(NamedTuple):
    slot: int
    pattern: int
    parts: list[tuple[int, int]]  # for each macro, its row and its reading's slot


class Windows:
    def __init__(self, grams: Grams) -> None:
        self.cells: list[Cell] = []
        self.joined: list[Joined] = []
        self.n_slots = 0
        self._pattern_slots: dict[int, int] = {}
        self._reading_slots: dict[Reading, int] = {}
        alone: dict[int, list[int]] = defaultdict(list)
        readings: dict[Reading, tuple[int, int]] = {}
        for pattern, macros in enumerate(grams.macros):
            if len({(macro.row, macro.column) for macro in macros}) <= 1:
                alone[macros[0].column if macros else 0].append(pattern)
            else:
                readings |= {_reading(macro): (pattern, place) for place, macro in enumerate(macros)}
        for column in sorted({*alone, *(reading[0] for reading in readings)}):
            self._add_cell(
                column, alone[column], {key: readings[key] for key in readings if key[0] == column}
            )
        for pattern, macros in enumerate(grams.macros):
            if pattern not in self._pattern_slots:
                self._add_joined(pattern, macros)

        lines = [(self._pattern_slots[pattern], shift) for pattern, shift in grams.places]
        #: Each slot's number of rows.
        self.sizes = [0] * self.n_slots
        #: For each (slot, shift), the row of that slot's window that scores the token so far before.
        self.terms: dict[tuple[int, int], int] = {}
        for slot, shift in sorted(set(lines)):
            self.terms[slot, shift] = self.sizes[slot]
            self.sizes[slot] += 1
        #: For each pattern, its lines and the row that each adds to.
        self.lines: list[list[tuple[int, int]]] = [[] for _ in grams.macros]
        for line, (pattern, _) in enumerate(grams.places):
            self.lines[pattern].append((line, self.terms[lines[line]]))
        rows = [shift + macro.row for pattern, shift in grams.places for macro in grams.macros[pattern]]
        self.reach = max(map(abs, rows), default=0)

    def _add_cell(self, column: int, patterns: list[int], readings: dict[Reading, tuple[int, int]]) -> None:
        self.cells.append(Cell(self.n_slots, column, patterns, list(readings.values())))
        self._pattern_slots |= dict.fromkeys(patterns, self.n_slots)
        self._reading_slots |= {reading: slot for slot, reading in enumerate(readings, self.n_slots + 1)}
        self.n_slots += 1 + len(readings)

    def _add_joined(self, pattern: int, macros: tuple[Macro, ...]) -> None:
        parts = [(macro.row, self._reading_slots[_reading(macro)]) for macro in macros]
        self.joined.append(Joined(self.n_slots, pattern, parts))
        self._pattern_slots[pattern] = self.n_slots
        self.n_slots += 1


def _reading(macro: Macro) -> Reading:
    return macro.column, macro.function, macro.size
