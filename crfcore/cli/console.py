"""Messages go to standard error and results to standard output. Users' text stays text in both."""

import errno
import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_CONTROL_BUT_LAYOUT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def visible(text: str, keep_layout: bool = False) -> str:
    """Control characters as escapes, so that they neither break a table nor steer a terminal."""
    pattern = _CONTROL_BUT_LAYOUT if keep_layout else _CONTROL
    return pattern.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    """One line for the user. The work goes on if nobody reads it."""
    try:
        print(visible(message.replace("\n", " ")), file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def is_closed_pipe(error: OSError) -> bool:
    as_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or as_on_windows


def silence(stream: TextIO) -> None:
    """Discard all further output, so that the interpreter's last flush does not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str) -> None:
    """A result, in UTF-8 whatever the locale."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "is closed", "standard output")
    data = visible(text, keep_layout=True).encode(errors="backslashreplace")
    if not hasattr(sys.stdout, "buffer"):  # a notebook's takes only text
        sys.stdout.write(data.decode())
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Rows as aligned lines. ``align`` has ``<`` or ``>`` for each column."""
    from crfcore.metrics.text_table import aligned_lines  # `tag` starts sooner without the metrics

    return "".join(aligned_lines([[visible(cell) for cell in row] for row in rows], align))
