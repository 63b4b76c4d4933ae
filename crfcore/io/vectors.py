"""Pretrained vectors in the text format of word2vec, fastText and GloVe."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from crfcore._arrays import Floats
from crfcore.features.knowledge.tables import WordVectors
from crfcore.io.text import StrPath, excerpt, fault, name_of, numbered_lines, read_blocks

MAX_LINE = 1 << 20
SAMPLE = 1000  # lines whose checksum tells one file from another
_ADVICE = "save it as UTF-8, or name its encoding (vectors_encoding= for an estimator)"
_GAP = re.compile(" +")  # other white space, such as U+3000, can be a token


def read_vectors(
    path: StrPath, encoding: str = "utf-8", *, keep: Callable[[str], bool] | None = None
) -> tuple[list[str], Floats]:
    """The tokens of a vector file, and a float32 matrix with a row for each.

    A line is a token and its numbers. word2vec's first line, the count and the size, is optional. A token
    that comes twice keeps its first vector. `keep` is asked about each token, in the order of the file, and
    the lines that it turns down are not parsed.
    """
    words, rows, matrix, _ = read_word_vectors(path, encoding, keep or (lambda token: True), sharers=False)
    return words, matrix[rows]


def read_word_vectors(
    path: StrPath, encoding: str, keep: Callable[[str], bool], sharers: bool = True
) -> WordVectors:
    """Each distinct vector once. With `sharers`, a token whose vector has been kept is kept unasked."""
    name = name_of(path)
    if name.lower().removesuffix(".gz").endswith(".bin"):
        raise ValueError(f"{name} is in a binary format; use the text one, often named .txt or .vec")
    rows: dict[str, int] = {}
    rows_by_text: dict[int, int] = {}  # by the hash of the numbers as they are written
    vectors: list[Floats] = []
    count, size, n_lines, checksum = None, 0, 0, 0
    for number, line in _lines(path, encoding):
        if not size:
            fields = line.split()
            if len(fields) == 2 and all(field.isdecimal() for field in fields) and int(fields[1]):
                count, size = map(int, fields)
                continue
            size = len(_GAP.findall(line, 1))
        n_lines += 1
        token = _token_of(line, size)
        if token is None:
            raise fault(name, number, f"expected a token and {size or 'its'} numbers, not {excerpt(line)}")
        if n_lines <= SAMPLE:
            checksum = zlib.crc32(line.encode(), checksum)
        text = line[len(token) :]
        row = rows_by_text.get(hash(text))
        if token in rows or not ((sharers and row is not None) or keep(token)):
            continue
        if row is None:
            row = rows_by_text[hash(text)] = len(vectors)
            try:
                vectors.append(_parse(text, size))
            except ValueError as error:
                raise fault(name, number, f"the vector of {excerpt(token)}: {error}") from None
        rows[token] = row
    if not n_lines:
        raise ValueError(f"{name} holds no vectors")
    if count is not None and n_lines < count:
        raise ValueError(
            f"{name} is cut short: its first line promises {count:,} vectors, but it has {n_lines:,}"
        )
    matrix = np.array(vectors, np.float32).reshape(-1, size)
    return WordVectors(list(rows), np.array(list(rows.values()), np.int64), matrix, f"{n_lines}:{checksum}")


def _lines(path: StrPath, encoding: str) -> Iterator[tuple[int, str]]:
    for first, block in read_blocks(path, encoding, MAX_LINE, advice=_ADVICE):
        for number, line in numbered_lines(first, block.replace("\t", " ")):
            if line := line.rstrip(" "):
                yield number, line


def _token_of(line: str, size: int) -> str | None:
    """What comes before the last `size` fields, or None if that is no token."""
    if not size:
        return None
    if line.count(" ") == size and "  " not in line and line[0] != " ":
        return line[: line.index(" ")]
    gaps = [gap.start() for gap in _GAP.finditer(line, 1)]
    if len(gaps) < size:
        return None
    token = line[: gaps[-size]]  # GloVe has tokens such as ". . ."
    if len(gaps) > size:
        with suppress(ValueError):
            float(token.rpartition(" ")[2])
            return None
    return token


def _parse(text: str, size: int) -> Floats:
    with np.errstate(over="ignore"):
        vector = np.array(text.split(), np.float32)
    if len(vector) != size or not np.isfinite(vector).all():
        raise ValueError(f"expected {size} finite numbers")
    return vector
