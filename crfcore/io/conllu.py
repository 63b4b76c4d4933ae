"""CoNLL-U, the ten-column format of Universal Dependencies."""

import re
from collections.abc import Iterator

from crfcore.io.corpus import Blocks, Options
from crfcore.io.table import Table, fill
from crfcore.io.text import Block, excerpt, fault, numbered_lines

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a range of words, or an empty node


def tables(name: str, blocks: Blocks, options: Options) -> Iterator[Table]:
    return fill(Table(name, len(FIELDS), FIELDS), blocks, _add_block, options.stream_limit)


def _add_block(table: Table, block: Block) -> None:
    for number, line in numbered_lines(*block):
        line = line.strip(" \t\ufeff")
        row = line.split("\t" if "\t" in line else None)
        if " " in line:
            row = [cell.strip(" ") or cell for cell in row]
        if not row:
            table.end_sequence()
        elif line[0] == "#" or NOT_A_WORD.fullmatch(row[0]):
            table.note(line)
        elif len(row) != len(FIELDS):
            raise fault(table.name, number, f"{len(row)} columns where CoNLL-U has 10: {excerpt(line)}")
        elif row[0] == "1":
            table.end_sequence()  # even if the blank line was lost
            table.add(row, number)
        elif row[0] == str(table.unfinished + 1):
            table.add(row, number)
        else:
            problem = f"expected word number {table.unfinished + 1}, not {excerpt(row[0])}"
            raise fault(table.name, number, problem)
