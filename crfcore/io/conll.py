"""CoNLL columns: one token a line, and a blank line after each sequence."""

import re
from collections.abc import Callable, Iterator

from crfcore.io.conllu import FIELDS, NOT_A_WORD
from crfcore.io.corpus import Blocks, Options
from crfcore.io.dialect import advice
from crfcore.io.table import DOCUMENT_START, Table, fill
from crfcore.io.text import Block, excerpt, fault
from crfcore.schemes.spelling import split_tag

METADATA = r"# +[^\s=]+(?: [^\s=]+)? += [^\t\n]*$"
EVERY = "*"  # among the words that start comments: every line that starts with `#` is one
_is_metadata = re.compile(METADATA).match
_between_spaces = re.compile(r"[^ \t]+").findall


def cells_of(line: str, delimiter: str) -> list[str]:
    """The cells of a line, less their padding. Between tabs, a cell of spaces is the token for a space."""
    if delimiter == " ":
        return _between_spaces(line)
    return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split(delimiter)]


def in_quotes(cell: str) -> bool:
    return len(cell) > 2 and cell[0] == cell[-1] == '"'


def is_spaced_label(words: list[str]) -> bool:
    """Whether words such as ``B-Full name`` can be one tag."""
    return len(words) > 1 and len(words[0]) > 2 and list(filter(split_tag, words)) == words[:1]


def tables(name: str, blocks: Blocks, options: Options) -> Iterator[Table]:
    table = Table(name, options.width or 1, separator=options.delimiter)
    return fill(table, blocks, _Parser(options).add_block, options.stream_limit)


class _Parser:
    def __init__(self, options: Options) -> None:
        self.options, self.comments = options, set(options.comments or ())
        self.plain_rows: Callable[[str, int], re.Match[str] | None] | None = None

    def add_block(self, table: Table, block: Block) -> None:
        number, text = block
        position = 0
        while position < len(text):
            if text[position] == "\n":
                table.end_sequence()
                end = position + 1
            elif self.plain_rows and (run := self.plain_rows(text, position)):  # split whole, for speed
                table.add(run[0][:-1].replace(table.separator, "\n").split("\n"), number)
                end = run.end()
            else:
                end = text.index("\n", position) + 1
                self._add_line(table, number, text[position : end - 1])
            number += text.count("\n", position, end)
            position = end

    def _add_line(self, table: Table, number: int, line: str) -> None:
        if line[0] == "\ufeff" and line[1:2] != table.separator:  # files joined end to end
            line = line[1:]
        if not line.strip(None if table.width > 1 else " \t"):
            table.end_sequence()
        elif _is_metadata(line) or number <= (self.options.skip_lines or 0):
            table.note(line)
        elif line.split(None, 1)[:1] == [DOCUMENT_START]:
            table.end_sequence()
            table.note(line)
        elif self._is_note(table, line, row := self._row(table, line)):
            table.note(line)
        elif len(row) != table.width:
            problem = f"{len(row)} column{'s' * (len(row) != 1)} where most lines have {table.width}"
            if table.separator == " " and is_spaced_label(row[table.width - 1 :]):
                remedy = f"if it is one label, add {advice('spaced_labels', True)}"
                raise fault(table.name, number, f"{problem}; {remedy}")
            raise fault(table.name, number, f"{problem}: {excerpt(line)}")
        else:
            if self.options.header and table.header is None:
                table.header = row
                table.note(table.separator.join(row))
            elif row != table.header:
                table.add(row, number)
            self.plain_rows = self.plain_rows or _plain_rows(table).match

    def _row(self, table: Table, line: str) -> list[str]:
        row, last = cells_of(line, table.separator), table.width - 1
        if self.options.spaced_labels and is_spaced_label(row[last:]):
            row[last:] = [" ".join(row[last:])]
        elif len(row) <= last or (not row[0] and last == 1):
            # A space as the token, or a stray kind of space. A tag at the end shows that no cell is missing.
            words = [" "] * (line[0] in " \t" and len(line.split()) == last) + line.split()
            if len(words) == table.width and (split_tag(words[-1]) or line[:2] == "  "):
                row = words
        is_escaped = table.separator == "\t" and row[:1] == ['""""']  # as a spreadsheet saves a quote
        if self.options.quoted or is_escaped:
            row = [cell[1:-1].replace('""', '"') if in_quotes(cell) else cell for cell in row]
        return row

    def _is_note(self, table: Table, line: str, row: list[str]) -> bool:
        """``#`` starts comments, but it is also a token, and starts hashtags."""
        if line[0] != "#":
            return table.width > len(FIELDS) and bool(NOT_A_WORD.fullmatch(row[0])) and "_" in row
        if EVERY in self.comments:
            return True
        words = line.split(None, 2)[1:] if line.startswith("# ") else []
        if len(row) != table.width:
            return not table.unfinished or bool(words)
        return not table.unfinished and bool(words) and words[0] in self.comments


def _plain_rows(table: Table) -> re.Pattern[str]:
    """Matches a run of rows that need no care: no comment, quote, marker, range of words or header."""
    odd = ["#", '"', "\ufeff", DOCUMENT_START, *map(re.escape, (table.header or [])[:1])]
    odd += [NOT_A_WORD.pattern] * (table.width > len(FIELDS))
    separator = re.escape(table.separator)
    cell = rf"[^ \t\n{separator}]++"
    row = separator.join([cell] * table.width)
    if table.width >= 20:  # slower to match, but quick to compile
        row = f"{cell}(?:{separator}{cell}){{{table.width - 1}}}"
    return re.compile(rf"(?:(?!{'|'.join(odd)}){row}\n)++")
