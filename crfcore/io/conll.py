"""CoNLL columns: one token a line, and a blank line after each sequence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from crfcore.io.columns import LABEL_NAMES, TOKEN_NAMES, corpora, find_named
from crfcore.io.conllu import FIELDS, NOT_A_WORD
from crfcore.io.corpus import Blocks, Column, Corpus, Options, Sequences, whole
from crfcore.io.table import DOCUMENT_START, Table, fill
from crfcore.io.text import Block, StrPath, excerpt, fault, name_of, write_text
from crfcore.io.writable import line_rows, unwritable
from crfcore.schemes.grammar import split_tag

_METADATA = re.compile(r"# +[^\s=]+(?: [^\s=]+)? += ")
_SPACED = re.compile(r"[^ \t]+")
_SEQUENCE_END = re.compile(r"\S[ \t]*\n[ \t]*\n")
_SAMPLE_CHARACTERS = 1 << 16
_FEW_LINES = 20


def read_conll(
    path: StrPath,
    *,
    encoding: str = "utf-8",
    token_column: Column | None = None,
    label_column: Column | None = None,
    feature_columns: Sequence[Column] | None = None,
    label_names: Sequence[str] | None = None,
) -> tuple[Sequences, Sequences]:
    """Read columns that tabs or spaces divide.

    Columns count from 0, or go by their names if the file has a header. By default the token is the first
    column after any row numbers, the labels are the one column of scheme tags (else the last of up to
    three), and the columns between the two are features. An item of ``X`` is the token or, if there are
    features, the list ``[token, *features]``.
    """
    options = Options(encoding, token_column, label_column, feature_columns, label_names=label_names)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    return corpus.X, corpus.y


def write_conll(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8") -> None:
    """Write tokens or column rows with their labels, tab-separated."""

    def pieces() -> Iterator[str]:
        for number, rows in line_rows(X, y):
            for position, row in enumerate(rows):
                marked = row[0][0] == "\ufeff" and (len(row[0]) > 1 or number == position == 0)
                if marked or row[0].split()[:1] == [DOCUMENT_START]:
                    raise unwritable(number, position, f"{excerpt(row[0])} would be read as a marker")
            yield "".join("\t".join(row) + "\n" for row in rows) + "\n"

    write_text(path, pieces(), encoding)


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    blocks = iter(blocks)
    head, sample = [], ""
    for block in blocks:
        head.append(block)
        sample += block[1]
        # A pipe may hold no more than one sequence until that has been answered.
        if len(sample) >= _SAMPLE_CHARACTERS or (not options.labelled and _SEQUENCE_END.search(sample)):
            break
    layout = Layout(sample[:_SAMPLE_CHARACTERS], options)
    table = Table(name, layout.width, separator=layout.separator)
    tables = fill(table, chain(head, blocks), layout.parse, options.stream_limit)
    yield from corpora(tables, options)


class Layout:
    """Parses lines by the separator and the number of columns that most lines of a sample agree on."""

    def __init__(self, sample: str, options: Options) -> None:
        lines = [line for line in sample.split("\n")[:-1] if line.strip()]
        data = [line for line in lines if not line.startswith(("#", DOCUMENT_START))]
        lines = data or [line for line in lines if "\t" in line or not _METADATA.match(line)] or ["-"]
        by_tabs, by_spaces = [_tabbed(line) for line in lines], [_SPACED.findall(line) for line in lines]
        (tab_width, tab_votes), (space_width, space_votes) = _usual_width(by_tabs), _usual_width(by_spaces)
        if tab_votes != space_votes:
            self.tabs = tab_width > 1 and (tab_votes > space_votes or tab_width == space_width)
        else:  # either would do, unless tabs pad the columns or only join some of them
            padded = all("" in row for row in by_tabs)
            self.tabs = tab_width > 1 and not padded and (tab_width >= space_width or len(lines) < _FEW_LINES)
        self.width = tab_width if self.tabs else space_width
        rows = [row for row in (by_tabs if self.tabs else by_spaces) if len(row) == self.width]
        self.last_values = {row[-1] for row in rows}.union(options.known_labels)
        self.repeated_last_values = {row[-1] for row in rows if row != rows[0]}
        self.quoted = all(_in_quotes(row[0]) and _in_quotes(row[-1]) for row in rows[:100]) and bool(rows)
        self.started = False

        # Runs of plain rows (no comment, quote, marker or header) are matched and split whole, for speed.
        self.separator = "\t" if self.tabs else " "
        odd = rf'#|"|\ufeff|{DOCUMENT_START}'
        if rows and _is_header(rows[0]):  # it recurs in files joined end to end
            odd += f"|{re.escape(rows[0][0])}"
        row = self.separator.join([r"[^ \t\n]++"] * min(self.width, 1000))
        self.regular = re.compile(rf"(?:(?!{odd}){row}\n)++").match

    def parse(self, table: Table, block: Block) -> None:
        """Add the lines of a block to a table."""
        number, text = block
        position = 0
        while position < len(text):
            run = self.regular(text, position) if self.started and self.width <= len(FIELDS) else None
            if run:
                cells = run[0][:-1].replace(self.separator, "\n").split("\n")
                table.add(cells, number)
                number += len(cells) // self.width
                position = run.end()
                if position == len(text):
                    break
            end = text.index("\n", position)
            if end == position:
                table.end_sequence()
            else:
                self._parse_line(table, number, text[position:end])
            number += 1
            position = end + 1

    def _parse_line(self, table: Table, number: int, line: str) -> None:
        if line[0] == "\ufeff" and line[1:2] != self.separator:  # files joined end to end
            line = line[1:]
        blank = not (line.strip() if self.width > 1 else line.strip(" \t"))
        if blank or line.split(None, 1)[:1] == [DOCUMENT_START]:
            table.end_sequence()
            if not blank:
                table.note(line)
            return
        row = self._split(line)
        if line[0] == "#" and self._is_comment(line, row, inside=table.unfinished > 0):
            table.note(line)
            return
        if self.width > len(FIELDS) and row and NOT_A_WORD.fullmatch(row[0]):  # CoNLL-U with more columns
            table.note(line)
            return
        if row is None:
            found = len(self._cells(line))
            if found == self.width:
                raise fault(table.name, number, "the token is missing")
            hint = "; for another layout use --format" if self.width > 4 and not self.tabs else ""
            problem = f"{found} column{'s' * (found != 1)} where most lines have {self.width}"
            raise fault(table.name, number, f"{problem}: {excerpt(line)}{hint}")
        if self.quoted or (self.tabs and row[0] == '""""'):  # as a spreadsheet saves it
            row = [cell[1:-1].replace('""', '"') if _in_quotes(cell) else cell for cell in row]
        if not self.started and _is_header(row) and row[-1] not in self.repeated_last_values:
            table.header = row
            table.note(self.separator.join(row))
        elif row != table.header:
            table.add(row, number)
        self.started = True

    def _cells(self, line: str) -> list[str]:
        return _tabbed(line) if self.tabs else _SPACED.findall(line)

    def _split(self, line: str) -> list[str] | None:
        """A row of the usual width, even from a line with the other separator or a space as its token."""
        row = self._cells(line)
        if len(row) == self.width and row[0]:
            return row
        # Another reading could as well be a row with a value missing, so it must end as the others do.
        spaced = _SPACED.findall(line)
        readings = [spaced, _tabbed(line), line.split()]
        if line[0] == " " or (line[0] == "\t" and self.width == 2):
            readings.append([" ", *spaced])
        for row in readings:
            if len(row) == self.width > 1 and row[0] and self._ends_row(row[-1]):
                return row
        return None

    def _ends_row(self, cell: str) -> bool:
        return cell in self.last_values or split_tag(cell) is not None

    def _is_comment(self, line: str, row: list[str] | None, inside: bool) -> bool:
        """``#`` starts comments, but it is also a token, and starts hashtags."""
        if row is None:
            return not inside or (line.startswith("# ") and len(line.strip()) > 1)
        if "\t" in line.rstrip():
            return False
        if _METADATA.match(line):
            return True
        if inside or row[0] != "#" or self.width == 1:
            return False
        return not self._ends_row(row[-1]) and row[-1] != "#" and not row[-1].isupper()


def _tabbed(line: str) -> list[str]:
    """Cells between tabs, less their padding. A cell of spaces is the token for a space."""
    return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t")]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, the first seen on a tie, and how many rows have it."""
    return Counter(map(len, rows)).most_common(1)[0]


def _in_quotes(cell: str) -> bool:
    return len(cell) > 2 and cell[0] == cell[-1] == '"'


def _is_header(row: list[str]) -> bool:
    """Whether a first row names columns. ``word POS`` could be a tagged token, so that name is no proof."""
    labels = [name for name in LABEL_NAMES if name != "pos"] + ["gold", "pred", "predicted"]
    return find_named(row, TOKEN_NAMES) is not None and find_named(row, labels) is not None
