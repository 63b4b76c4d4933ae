"""A sentence a line, in items such as ``word/tag``, as in the People's Daily corpus and NLTK."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby

from crfcore.io.corpus import Blocks, Options, Sequences
from crfcore.io.dialect import NONE
from crfcore.io.table import Table, fill
from crfcore.io.text import Block, excerpt, fault, numbered_lines
from crfcore.schemes import from_spans

# The People's Daily corpus numbers its paragraphs, and gives the reading of some characters.
_NO_TEXT = re.compile(r"^[\s\ufeff]*(?:\d{8}-\d\d-\d{3}-\d{3}(?:/m)?(?!\S)|=+\s*$)?|(?<=\S)\{[a-z]+\d\}")
_CLOSED = re.compile(r"(.+?[/|_][^\]/|]+|)((?:\]/?[A-Za-z]*)+)")
_LONGEST_CLOSING = 1000  # characters; that pattern takes quadratic time


def tables(name: str, blocks: Blocks, options: Options) -> Iterator[Table]:
    """The columns are ``word``, any features, ``tag``, and ``compound``, the brackets as BIO tags."""
    features = [f"feature_{n}" for n in range(1, (options.width or 2) - 1)]
    header = ["word", *features, "tag", "compound"]
    table = Table(name, len(header), header, options.delimiter)
    return fill(table, blocks, partial(_add_block, options=options), options.stream_limit)


def _add_block(table: Table, block: Block, options: Options) -> None:
    for number, line in numbered_lines(*block):
        table.sources[number] = line
        items, compounds = _without_brackets(
            _NO_TEXT.sub("", line).split() if number > (options.skip_lines or 0) else []
        )
        for item, compound in zip(items, compounds, strict=True):
            row = item.rsplit(table.separator, table.width - 2)
            if len(row) != table.width - 1 or not all(row):
                problem = f"{excerpt(item)} is not an item such as word{table.separator}tag"
                raise fault(table.name, number, problem)
            table.add([*row, compound], number)
        if not items or options.sentence_column != NONE:
            table.end_sequence()


def retagged(table: Table, y: Sequences) -> Iterator[str]:
    """The lines as they were read, with these tags."""
    lines = dict(table.sources)
    tags = list(chain.from_iterable(y))
    for number, rows in groupby(range(len(table)), table.line):
        pieces, rest = [], lines[number]
        for row in rows:
            *word, old, _ = table.cells[row * table.width : (row + 1) * table.width]
            before, item, after = rest.partition(table.separator.join([*word, old]))
            if item:
                pieces += [before, table.separator.join([*word, tags[row]])]
                rest = after
            elif tags[row] != old:
                raise fault(table.name, number, f"the tag of {excerpt(word[0])} cannot be changed in place")
        lines[number] = "".join(pieces) + rest
    return (line + "\n" for line in lines.values())


def _without_brackets(items: list[str]) -> tuple[list[str], list[str]]:
    """The items of ``[苏州/ns 大学/n]nt``, and tags for the outermost compounds."""
    bare: list[str] = []
    opened: list[int] = []
    spans: list[tuple[int, int, str]] = []
    for item in items:
        while item[:1] == "[" and item[1:2] not in ("/", "|", "_"):  # in `[/w` it is the word
            opened.append(len(bare))
            item = item[1:]
        may_close = opened and "]" in item and item[:2] != "]/" and len(item) < _LONGEST_CLOSING
        closed = _CLOSED.fullmatch(item) if may_close else None
        item = closed[1] if closed else item
        bare += [item] * bool(item)
        for kind in closed[2].split("]")[1:] if closed else ():
            if opened and (start := opened.pop()) < len(bare):
                while spans and spans[-1][0] >= start:
                    spans.pop()
                spans.append((start, len(bare), kind.lstrip("/")))
    for start in opened:  # never closed, so part of the word
        bare[start : start + 1] = ["[" + "".join(bare[start : start + 1])]
    return bare, from_spans(spans, len(bare), "BIO")
