"""Dictionaries and word clusters, with an entry or a word on each line."""

import re

from crfcore.features.knowledge.tables import Entries, WordClusters
from crfcore.io.text import StrPath, excerpt, fault, name_of, read_blocks

MAX_LINE = 1 << 16
SAMPLE = 1000  # lines that show whether spaces divide fields

# A line is a match of one of these, whose last group holds a line that does not fit.
_COUNT = r"[0-9]{1,18}"
_SPACED = re.compile(rf"^(?: *([^ \n]+)(?: +({_COUNT}))?(?: +([^ \n]+))? *|(.+))$", re.MULTILINE)
_TABBED = re.compile(rf"^(?:([^\t\n]+)(?:\t *({_COUNT})? *)?(?:\t([^\t\n]*))?\t*|(.+))$", re.MULTILINE)
_PATHS = re.compile(rf"^(?:([01]+)\t([^\t\n]+)\t({_COUNT})\t*|(.+))$", re.MULTILINE)
_PAIRS = re.compile(r"^(?:([^\t\n]+)\t([^\t\n]+)\t*|(.+))$", re.MULTILINE)
_BLANK = re.compile(r"^[ \t]+$", re.MULTILINE)


def read_dictionary(path: StrPath, encoding: str = "utf-8") -> Entries:
    """A line is an entry, and then optionally a count and a type, as in jieba's dictionaries.

    In a file that holds a tab, only tabs divide the fields, so entries may hold spaces.
    """
    text = _read(path, encoding)
    if "\t" in text or not _spaces_divide(text):
        texts, counts, types = _columns(path, text, _TABBED, "an entry, a count and a type")
        texts = [entry.strip(" ") for entry in texts]
        types = [name.strip(" ") for name in types]
    else:
        expected = "an entry, a count and a type (divide them by tabs if entries hold spaces)"
        texts, counts, types = _columns(path, text, _SPACED, expected)
    return Entries(texts, [int(count or 0) for count in counts], types)


def read_clusters(path: StrPath, encoding: str = "utf-8") -> WordClusters:
    """A line is `bits TAB word TAB count`, as Brown clustering writes it, or `word TAB cluster`."""
    text = _read(path, encoding)
    first_line = text.lstrip("\n").partition("\n")[0]
    if first_line.rstrip("\t").count("\t") >= 2:
        clusters, words, counts = _columns(path, text, _PATHS, "bits TAB word TAB count")
        return WordClusters(words, clusters, list(map(int, counts)))
    words, clusters = _columns(path, text, _PAIRS, "word TAB cluster, or bits TAB word TAB count")
    return WordClusters(words, clusters, [0] * len(words))


def _read(path: StrPath, encoding: str) -> str:
    text = _BLANK.sub(
        "", "".join(block for _, block in read_blocks(path, encoding, MAX_LINE, advice="save it as UTF-8"))
    )
    if not text.strip("\n"):
        raise ValueError(f"{name_of(path)} is empty")
    return text


def _columns(path: StrPath, text: str, line: re.Pattern[str], expected: str) -> list[list[str]]:
    rows = line.findall(text)
    columns = [[row[index] for row in rows] for index in range(line.groups)]
    if any(columns.pop()):
        misfit = next(match for match in line.finditer(text) if match[line.groups])
        number = text.count("\n", 0, misfit.start()) + 1
        raise fault(name_of(path), number, f"expected {expected}, not {excerpt(misfit[0])}")
    return columns


def _spaces_divide(text: str) -> bool:
    """Whether a file without tabs has fields, as in `Paris LOC`, and is no plain list such as `New York`."""
    lines = [fields for line in text.split("\n", SAMPLE)[:SAMPLE] if (fields := line.split())]
    divided = [fields for fields in lines if len(fields) > 1]
    n_marked = sum(
        fields[1].isdecimal() or fields[-1].isupper() or fields[-1].isascii() > fields[0].isascii()
        for fields in divided
    )
    types_repeat = 2 * len({fields[-1] for fields in divided}) <= len(divided)
    is_short_table = len(lines) < 10 and all(len(fields) == 2 for fields in lines)
    return 2 * n_marked > len(divided) or types_repeat or is_short_table
