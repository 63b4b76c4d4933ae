"""A command's inputs and outputs, whether paths, links or standard streams name them."""

import errno
import os
import select
import stat
import sys
from itertools import chain
from typing import IO

from crfcore.cli.console import silence
from crfcore.io import brat
from crfcore.io.atomic import descriptor_of
from crfcore.io.text import STANDARD_STREAM, name_of, standard


def check_output(output: str | None, *inputs: str | None) -> None:
    """Fail before the work, not after it, and never write over an input or into one."""
    paths = [path for path in inputs if path is not None]
    for annotations in chain.from_iterable(map(brat.documents, paths[:])):
        paths += [str(annotations), str(annotations.with_suffix(".txt"))]
    read = {path: _status(path, "stdin") for path in paths}
    if _input_at(_status(STANDARD_STREAM, "stderr"), read):
        silence(sys.stderr)  # even the refusal would land in the input
        raise ValueError("standard error is also an input")
    if output is None:
        return
    written = _status(output, "stdout")
    if path := _input_at(written, read):
        name = "standard output" if output == STANDARD_STREAM else output
        which = "" if name_of(path) == name else f" ({name_of(path)})"
        raise ValueError(f"{name} is also an input{which}; write to another file")
    if output == STANDARD_STREAM:
        return
    folder = os.path.dirname(output) or os.curdir
    if os.path.isdir(output):
        raise OSError(errno.EISDIR, "is a folder; give a file name", output)
    if not os.path.isdir(folder):
        raise OSError(errno.ENOENT, "no such folder", folder)
    if written is None and not os.access(folder, os.W_OK):
        raise OSError(errno.EACCES, "cannot write to this folder", folder)


def sender_waits(path: str) -> bool:
    """Whether the other end of an input has sent nothing more, and has not closed it."""
    status = _status(path, "stdin")
    if status is None or stat.S_ISREG(status.st_mode):
        return False
    descriptor = sys.stdin.fileno() if path == STANDARD_STREAM else descriptor_of(path)
    if descriptor is None or sys.platform == "win32":  # there is no asking
        return True
    return not select.select([descriptor], [], [], 0)[0]


def _status(path: str, stream: str) -> os.stat_result | None:
    """The file at a path, if there is one. ``-`` stands for the standard stream of this name."""
    if path == STANDARD_STREAM:
        return _status_of_stream(standard(stream))
    if os.path.exists(path):
        return os.stat(path)
    if descriptor_of(path) is not None:  # the next file to be opened could get its number
        raise OSError(errno.EBADF, "is closed", path)
    return None


def _status_of_stream(stream: IO[str]) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno())
    except OSError:  # a stream in memory
        return None


def _input_at(written: os.stat_result | None, read: dict[str, os.stat_result | None]) -> str | None:
    """A terminal or a socket can be both input and output; a file or a pipe cannot."""
    if (
        written is None
        or not written.st_ino
        or stat.S_IFMT(written.st_mode) not in (stat.S_IFREG, stat.S_IFIFO)
    ):
        return None
    return next((path for path, status in read.items() if status and os.path.samestat(status, written)), None)
