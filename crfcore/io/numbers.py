"""Columns of numbers."""

import math
import re

from crfcore.io.dialect import advice
from crfcore.io.table import Table
from crfcore.io.text import excerpt, fault

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-", "_"}
is_number = re.compile(r"[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d++)?", re.ASCII).fullmatch
_is_grouped = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}").fullmatch
# Also as spreadsheets and accounts write one, which `numbers` refuses by name.
_is_fraction = re.compile(
    r"[^\w\s]{0,2}(?:\d{1,3}(?:[.,\s]\d{3})+|\d*)[.,．]\d+(?:[eE][+-]?\d+)?[)%-]?"
).fullmatch


def kind_of(cells: list[str]) -> type:
    """`float` or `int`, by how the numbers are written, or `str`. `numbers` points out a few strays."""
    given = [cell for cell in cells if cell.strip().lower() not in _MISSING]
    if given and all(map(is_number, given)):
        return int if all(cell.lstrip("+-").isdecimal() for cell in given) else float
    fractions = sum(bool(_is_fraction(cell)) for cell in given)
    whole = sum(cell.lstrip("+-").isdecimal() for cell in given)
    return float if 4 * fractions > len(given) and 3 * (fractions + whole) > 2 * len(given) else str


def numbers(table: Table, index: int) -> list[float]:
    """A column as floats, with NaN where a value is missing. A comma is a decimal mark."""
    cells = table.column(index)
    decimal_commas = any("," in cell and not _is_grouped(cell) for cell in cells)
    values = []
    for row, cell in enumerate(cells):
        value = float(cell.replace(",", ".")) if is_number(cell) else math.nan
        if "," in cell and is_number(cell) and not decimal_commas:
            problem = f"is the comma in {cell} a decimal mark? Write it with a point, or none"
            raise fault(table.name, table.line(row), problem)
        if not math.isfinite(value) and cell.strip().lower() not in _MISSING:
            problem = f"{excerpt(cell)} is not a plain number such as -1250.5"
            remedy = f"if the column is text, add {advice('numeric_columns', [])}"
            raise fault(table.name, table.line(row), f"{problem}; {remedy}")
        values.append(value)
    return values
