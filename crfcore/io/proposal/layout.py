"""The format of a text, and how its lines divide into cells."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import Any

from crfcore.io.checks import is_unsegmented
from crfcore.io.columns import LABEL_NAMES, SENTENCE_NAMES, TOKEN_NAMES, find_named
from crfcore.io.conll import EVERY, METADATA, cells_of, in_quotes, is_spaced_label
from crfcore.io.corpus import Options
from crfcore.io.dialect import NONE, Column, advice
from crfcore.io.numbers import is_number, kind_of
from crfcore.io.proposal.times import SAMPLE_TIMES, time_columns
from crfcore.io.table import DOCUMENT_START
from crfcore.io.text import excerpt
from crfcore.schemes.spelling import split_tag

SAMPLE_CHARACTERS = 1 << 14
_FEW_LINES = 20
_DELIMITERS = ",;\t|"
# `word POS` is a row of data.
_ABOVE_LABELS = [*(name for name in LABEL_NAMES if name != "pos"), "gold", "pred", "predicted"]
_RECORDINGS = ["id", "series", "recording", "session", "trial", "subject", "group"]
_JSON = re.compile(r'[\s\[]*+(?:\{\s*"[^"\n]*"\s*:|(?<=\[)"[^\n]*",\s*\{)')
_CONLLU_ROW = re.compile(r"^1(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}$", re.MULTILINE)
_is_chunk = re.compile(r"\[ [^\[]+ \] *").fullmatch
_REMARK = re.compile(rf"\n(?!{METADATA})(# +\S.*)", re.MULTILINE)


def propose_layout(name: str, text: str, given: Options) -> Options:
    lines = text[: text.find("\n", SAMPLE_CHARACTERS) + 1 or None].split("\n")[:-1]
    lines[: given.skip_lines or 0] = [""] * (given.skip_lines or 0)
    filled = [line for line in lines if line.strip()]
    tagged = _tagged(filled, given)
    format = given.format or _format(text, filled, given) or ("tagged" if tagged else "conll")
    if format in ("conll", "segmented") and tagged and given.separator is None:
        raise _not_in(name, format, "its words carry tags; read it with --format tagged (read_tagged)")
    parts: dict[str, Any] = {}
    if format == "segmented" and given.labelled and filled:
        if is_unsegmented(filled):
            raise _not_in(name, format, "no line has spaces between words")
        if all(len(line.split()) > 1 and split_tag(line.split()[-1]) for line in filled):
            raise _not_in(name, format, "each line ends in a tag; use --format conll (read_conll)")
    elif format == "conll":
        parts = _conll(filled, text, given)
    elif format == "csv":
        parts = _csv(name, lines, given)
    elif format == "tagged":
        parts = tagged or {"separator": "/"}
        if any(map(_is_chunk, filled)) and len(filled) < len(lines):  # the Penn Treebank gives each a line
            parts["sentence_column"] = NONE
    parts = {part: value for part, value in parts.items() if getattr(given, part) is None}
    return replace(given, format=format, **parts)


def _format(text: str, lines: list[str], given: Options) -> str | None:
    if _JSON.match(text):
        return "jsonl"
    if _CONLLU_ROW.search(text, 0, 10_000):
        return "conllu"
    return "csv" if given.sentence_column is not None or _with_ids(lines[:1], given) else None


def _not_in(name: str, format: str, reason: str) -> ValueError:
    return ValueError(f"{name} is not {format} text: {reason}")


def _tagged(lines: list[str], given: Options) -> dict[str, Any]:
    items = [item for line in lines[:200] for item in line.split() if item.strip("[]=")][:1000]
    for separator in [given.delimiter] if given.separator else "/|_":
        found = [item for item in items if 0 < item.rfind(separator) < len(item) - 1]
        if len(found) > 0.8 * len(items):
            fields = Counter(item.count(separator) + 1 for item in found).most_common(1)[0][0]
            return {"separator": separator, "width": fields if separator == "|" else 2}
    return {}


def _conll(lines: list[str], text: str, given: Options) -> dict[str, Any]:
    """The separator and the number of columns are those that most lines agree on."""
    data = [line for line in lines if not line.startswith(("#", DOCUMENT_START))]
    lines = data or [line for line in lines if not re.match(METADATA, line)] or ["-"]
    tabbed, spaced = ([cells_of(line, delimiter) for line in lines] for delimiter in "\t ")
    (tab_width, tab_votes), (space_width, space_votes) = _usual_width(tabbed), _usual_width(spaced)
    if tab_votes != space_votes:
        tabs = tab_votes > space_votes or tab_width == space_width
    else:  # either would do, unless tabs pad the columns or only join some of them
        tabs = not all("" in row for row in tabbed) and (tab_width >= space_width or len(lines) < _FEW_LINES)
    chosen = replace(given, separator=given.separator or ("tab" if tabs and tab_width > 1 else "space"))
    rows = {"\t": tabbed, " ": spaced}.get(chosen.delimiter)
    rows = rows or [cells_of(line, chosen.delimiter) for line in lines]
    width = given.width or _usual_width(rows)[0]

    # A type with spaces shows in its first word, which ends no row. Label Studio's may always have one.
    outside = [row for row in rows if row[-1:] == ["O"]]
    short = _usual_width(outside)[0] if outside and not given.width else width
    longer = [row[short - 1 :] for row in rows if len(row) > short]
    ends = {row[-1] for row in rows if len(row) == short}
    exported = short == 4 and all(row[1:3] == ["-X-", "_"] for row in rows)
    with_spaces = len(longer) > 1 and all(is_spaced_label(words) and words[0] not in ends for words in longer)
    spaced_labels = chosen.delimiter == " " and bool(exported or with_spaces or given.spaced_labels)
    width = short if spaced_labels else width

    rows = [row for row in rows if len(row) == width] or [[""]]
    ends = {row[-1] for row in rows if row != rows[0]}
    labels = ends | {rows[0][-1], "#", *given.known_labels}
    remarks = [
        line for line in _REMARK.findall("\n" + text) if len(cells_of(line, chosen.delimiter)) == width
    ]
    comments = {
        words[1]
        for words in map(str.split, remarks)
        if len(words) > 1 and not (words[-1] in labels or words[-1].isupper() or split_tag(words[-1]))
    }
    if len(rows) > 1 and all(row[0].isdecimal() for row in rows) and width > 2 and "\n#" in "\n" + text:
        comments = {EVERY}  # where rows are numbered, no row starts with `#`
    known = [name for name in given.input_names if find_named(rows[0], [name]) is not None]
    header = len(known) > 1 or _has_names(rows[0], _ABOVE_LABELS) or _is_above_numbers(rows)
    return {
        "separator": chosen.separator,
        "width": width,
        "spaced_labels": spaced_labels,
        "header": header and rows[0][-1] not in ends and not split_tag(rows[0][-1]),
        "quoted": all(in_quotes(row[0]) and in_quotes(row[-1]) for row in rows[:100]),
        "comments": sorted(comments),
    }


def _has_names(row: list[str], others: list[str]) -> bool:
    """Whether a row names the tokens and one of these other columns."""
    return find_named(row, TOKEN_NAMES) is not None and find_named(row, others) is not None


def _is_above_numbers(rows: list[list[str]]) -> bool:
    columns = zip(*rows[1:], strict=True)
    return len(rows) > 2 and not _has_number(rows[0]) and any(all(map(is_number, cells)) for cells in columns)


def _has_number(row: list[str]) -> bool:
    return any(map(is_number, row))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, the first seen on a tie, and how many rows have it."""
    return Counter(map(len, rows)).most_common(1)[0]


def _csv(name: str, lines: list[str], given: Options) -> dict[str, Any]:
    first = next((line.strip() for line in lines if re.search(rf"[^\s{_DELIMITERS}]", line)), None)
    if first is None:
        return {"separator": ","}
    ways = [_numbers_csv, _with_ids] if given.sentence_column == NONE else [_with_ids, _numbers_csv]
    for way in ways:
        if parts := way(lines, given):
            return parts
    starts_with_tokens = find_named(re.split(f"[{_DELIMITERS}]", first)[:1], TOKEN_NAMES) == 0
    raise ValueError(
        f"{name}: no header has a {given.sentence_column or 'sentence_id'!r} column; the file starts "
        f"{excerpt(first)}. Give the name or number of the sentence ids, or {NONE} if blank lines divide "
        f"the sentences, as in {advice('sentence_column', NONE if starts_with_tokens else 0)}"
    )


def _with_ids(lines: list[str], given: Options) -> dict[str, Any]:
    """The table starts at the first line that has the column of the sentence ids, or else enough cells."""
    ids = given.sentence_column
    for skip, line in enumerate(lines[: _FEW_LINES + (given.skip_lines or 0)]):
        for separator in given.delimiter or sorted(_DELIMITERS, key=line.count, reverse=True):
            row = _csv_cells(line, separator)
            if not isinstance(ids, int) and ids != NONE:
                column = find_named(row, SENTENCE_NAMES if ids is None else [ids])
                if column is not None and len(row) > 1:
                    return _table(skip, separator, row, True, column)
            elif len(row) > given.labelled + (ids != NONE):
                lacks_id = ids != NONE and not re.search(r"\d", line)  # a row of data has its number
                header = lacks_id or _has_names(row, SENTENCE_NAMES + LABEL_NAMES)
                return _table(skip, separator, row, header, ids)
    return {}


def _numbers_csv(lines: list[str], given: Options) -> dict[str, Any]:
    """A table of measurements needs no sentence ids."""
    last = next(line for line in reversed(lines) if line.strip(_DELIMITERS + " "))
    separator = given.delimiter or next((mark for mark in "\t;|" if mark in last), ",")
    rows = [_csv_cells(line, separator) for line in lines[:100]]
    skip, first = max(enumerate(rows), key=lambda pair: len(pair[1]))
    columns = list(zip_longest(*filter(None, rows[skip + 1 :]), fillvalue=""))
    kinds = [kind_of(list(cells)) for cells in columns]
    counts = kinds.count(int) > kinds.count(str) < 2  # but for one column of labels
    if times := time_columns(first, [cells[:SAMPLE_TIMES] for cells in columns]):
        others = [kind for index, kind in enumerate(kinds) if index not in times]
        counts |= int in others and others.count(str) < 2 and find_named(first, TOKEN_NAMES) is None
    if given.sentence_column not in (None, NONE) or not (float in kinds or counts):
        return {}
    while len(first) == 1 and len(rows) > skip + 1 and not _has_number(rows[skip] + rows[skip + 1]):
        skip += 1  # a title above a single column
    header = not _has_number(rows[skip])
    if header and given.sentence_column is None and (ids := find_named(first, _RECORDINGS)) is not None:
        runs = [key for key, _ in groupby(row[ids] for row in rows[skip + 1 :] if len(row) > ids)]
        if len(set(runs)) == len(runs) and 0 < 2 * len(runs) <= len(rows) - skip:
            return _table(skip, separator, first, header, ids)
    return _table(skip, separator, first, header, NONE)


def _table(skip: int, separator: str, row: list[str], header: bool, ids: Column) -> dict[str, Any]:
    mark = "tab" if separator == "\t" else separator
    return {
        "skip_lines": skip,
        "separator": mark,
        "width": len(row),
        "header": header,
        "sentence_column": ids,
    }


def _csv_cells(line: str, separator: str) -> list[str]:
    cells = []
    with suppress(csv.Error):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells
