"""Which columns of a table of measurements say when they were made."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from crfcore.io.columns import find_named

TIME_NAMES = ["time", "timestamp", "date", "datetime"]
SAMPLE_TIMES = 20
_is_time = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d|\d{4}-(?:[01]\d|W\d\d|Q\d)$|\d\d?/\d\d?/\d\d|\d\d?[-.]\d\d?[-.]\d{4}|\d\d?:\d\d"
).match
# From 2001 to 2065, in seconds or in thousandths, millionths or billionths of one.
_is_unix_time = re.compile(r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?").fullmatch
_hints_at_time = re.compile(r"(?i)time|date|epoch|unix|(?:^|[\W_])(?:ts?|dt|at)(?:$|[\W_])").search


def time_columns(header: Sequence[str] | None, columns: Sequence[Sequence[str]]) -> set[int]:
    """By their names, or by their first values."""
    found = {index for name in TIME_NAMES if (index := find_named(header, [name])) is not None}
    for index, cells in enumerate(columns):
        name = header[index] if header and index < len(header) else ""
        if cells and (all(map(_is_time, cells)) or _are_unix_times(name, cells)):
            found.add(index)
    return found


def _are_unix_times(name: str, cells: Sequence[str]) -> bool:
    """An amount can be as large, and grow too. So the name must hint at time, or most steps be the same."""
    if not all(map(_is_unix_time, cells)):
        return False
    steps = Counter(round(float(b) - float(a), 3) for a, b in pairwise(cells))
    steady = any(step and count > max(2, steps.total() / 2) for step, count in steps.items())
    return steady or bool(_hints_at_time(name))
