"""Writes table.h. Run it with Python 3.11, whose Unicode is 14.0: python crfcore/_unicode/make_table.py

Saved models depend on every entry. A newer Unicode needs a second table and a new version of the model file.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable
from pathlib import Path

UNICODE_VERSION = "14.0.0"
BLOCK = 128  # characters


def classes(character: str) -> int:
    """The bits that characters.pxd names, lowest first."""
    category = unicodedata.category(character)
    # Python shows these two properties only through its rule for the final sigma.
    cased = f"{character}Σ".lower().endswith("ς")
    case_ignorable = not cased and f"A{character}Σ".lower().endswith("ς")
    bits = [
        character.isalpha(),
        character.isdecimal(),
        character.isdigit(),
        character.isnumeric(),
        character.isupper(),
        character.islower(),
        character.isspace(),
        cased,
        case_ignorable,
        category[0] == "M",
        category[0] in "PS",
    ]
    return sum(bit << place for place, bit in enumerate(bits))


def record(code: int) -> tuple[int, int, int]:
    """A character's classes, and the distances to its lower case and to its compatibility form."""
    character = chr(code)
    folded = unicodedata.normalize("NFKC", character)
    to_folded = ord(folded) - code if len(folded) == 1 else 0
    return classes(character), ord(character.lower()[0]) - code, to_folded


def c_array(declaration: str, items: Iterable[object]) -> str:
    lines = textwrap.wrap(" ".join(f"{item}," for item in items), 2000)
    body = "\n".join(line.replace(" ", "") for line in lines)
    return f"static const {declaration}[] = {{\n{body}\n}};\n"


def table_text() -> str:
    records: dict[tuple[int, int, int], int] = {}
    blocks: dict[tuple[int, ...], int] = {}
    block_numbers = []
    for first in range(0, sys.maxunicode + 1, BLOCK):
        block = tuple(records.setdefault(record(code), len(records)) for code in range(first, first + BLOCK))
        block_numbers.append(blocks.setdefault(block, len(blocks)))
    return "".join(
        [
            f"/* Made by make_table.py from the Unicode Character Database {UNICODE_VERSION}. */\n",
            c_array("unsigned short BLOCK_NUMBERS", block_numbers),
            c_array("unsigned short RECORD_NUMBERS", (number for block in blocks for number in block)),
            c_array("int RECORDS", (field for fields in records for field in fields)),
        ]
    )


if __name__ == "__main__":
    if unicodedata.unidata_version != UNICODE_VERSION:
        sys.exit(f"this Python has Unicode {unicodedata.unidata_version}, not {UNICODE_VERSION}")
    Path(__file__).with_name("table.h").write_text(table_text(), newline="\n")
