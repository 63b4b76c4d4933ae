"""Text in and out: plain or gzipped files, or the standard streams."""

import codecs
import errno
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TextIO

from crfcore.io.atomic import replace_atomically

StrPath = str | os.PathLike[str]
#: The number of a first line, and whole lines that each end in ``\n``.
Block = tuple[int, str]

STANDARD_STREAM = "-"
BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b\x08"
_NAME_THE_ENCODING = "name its encoding with --encoding (encoding= in Python), such as gb18030 or utf-16"


def name_of(path: StrPath) -> str:
    """What messages call a file."""
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def standard(name: str) -> TextIO:
    """``sys.stdin``, ``sys.stdout`` or ``sys.stderr``, if the process has it."""
    stream: TextIO | None = getattr(sys, name)
    if stream is None or stream.closed:
        title = {"stdin": "input", "stdout": "output", "stderr": "error"}[name]
        raise OSError(errno.EBADF, "is closed", f"standard {title}")
    return stream


class RecordNumber(int):
    """What stands for the line of a record in a JSON array."""


def place(line: int) -> str:
    return f"{'record' if isinstance(line, RecordNumber) else 'line'} {line}"


def fault(name: str, line: int, problem: str) -> ValueError:
    return ValueError(f"{name}, {place(line)}: {problem}")


def excerpt(value: object, limit: int = 60) -> str:
    """A value on one short line."""
    shown = repr(value[: limit + 1] if isinstance(value, str) else value)
    return shown if len(shown) <= limit else shown[:limit] + "..."


def read_blocks(
    path: StrPath,
    encoding: str,
    max_line: int | None = None,
    block_bytes: int | None = None,
    advice: str = _NAME_THE_ENCODING,
    keep_cr: bool = False,
) -> Iterator[Block]:
    """The lines of a file, as soon as they have arrived. `advice` is for a file in another encoding.

    With `keep_cr`, a lone CR belongs to its line, unless the file has no LF to end lines with.
    """
    name = name_of(path)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(_known(encoding))(), translate=False)
    number = 1
    pieces: list[str] = []
    waiting = 0
    for data in _read_bytes(path, block_bytes or BLOCK_BYTES):
        if number == 1 and not waiting and data.startswith(_GZIP_MAGIC):
            remedy = (
                "pipe it through gunzip" if path == STANDARD_STREAM else "end its name in .gz, or unzip it"
            )
            raise ValueError(f"{name} is gzipped; {remedy}")
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                number += error.object.count(b"\n", 0, error.start)
            raise fault(name, number, f"this is not {encoding} text; {advice}") from None
        if number == 1 and not waiting:
            text = text.removeprefix("\ufeff")
        is_last_chance = not data or (max_line and waiting + len(text) > max_line)
        if keep_cr and number == 1 and is_last_chance and "\n" not in text:
            keep_cr, text, pieces, waiting = False, "".join([*pieces, text]), [], 0
        if "\r" in text:
            text = text.replace("\r\n", "\n")
            text = text if keep_cr else text.replace("\r", "\n")
        if "\0" in text:
            number += text.count("\n", 0, text.index("\0"))
            raise fault(name, number, f"a NUL character; if the file is text, {advice}")
        if not data and (waiting or text) and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        if end:
            yield number, "".join([*pieces, text[:end]])
            number += text.count("\n")
            pieces, waiting = [], 0
        pieces.append(text[end:])
        waiting += len(text) - end
        if max_line and waiting > max_line:
            raise fault(name, number, f"more than {max_line:,} characters on one line")


def numbered_lines(number: int, block: str) -> Iterator[tuple[int, str]]:
    """The lines of a block, without their ends."""
    return enumerate(block[:-1].split("\n"), number)


def write_text(path: StrPath, pieces: Iterable[str], encoding: str, flush: bool = False) -> None:
    """Write the pieces as they come. A file changes only once all of them are written."""
    if path == STANDARD_STREAM and not hasattr(standard("stdout"), "buffer"):  # a notebook's takes only text
        sys.stdout.writelines(pieces)
        return
    encoder = codecs.getincrementalencoder(_known(encoding))()
    with ExitStack() as stack:
        file: Any
        if path == STANDARD_STREAM:
            sys.stdout.flush()
            file = sys.stdout.buffer
        else:
            file = stack.enter_context(replace_atomically(path))
            if _gzipped(path):
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        for piece in pieces:
            try:
                file.write(encoder.encode(piece))
            except UnicodeEncodeError as error:
                character = error.object[error.start]
                raise ValueError(f"{os.fspath(path)}: {encoding} cannot hold {character!r}") from None
            if flush:
                file.flush()
        file.write(encoder.encode("", final=True))
        file.flush()


def _read_bytes(path: StrPath, size: int) -> Iterator[bytes]:
    """The bytes of a file in blocks, then one empty block."""
    with ExitStack() as stack:
        file: Any
        if path == STANDARD_STREAM:
            file = standard("stdin").buffer
        elif _gzipped(path):
            file = stack.enter_context(gzip.open(path))
        else:
            file = stack.enter_context(open(path, "rb"))
        # A pipe is read as its data arrives, so that a typed line gets its answer.
        read = file.read if _gzipped(path) else file.read1
        try:
            while data := read(size):
                yield data
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{name_of(path)}: damaged, or not gzipped ({error})") from None
    yield b""


def _gzipped(path: StrPath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown text encoding {encoding!r}") from None
    return encoding
