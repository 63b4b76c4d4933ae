"""Writing so that the bytes reach whoever waits for them, and a failure leaves the old file as it was."""

import errno
import os
import shutil
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NoReturn

_OWN_DESCRIPTORS = "/dev/fd"
_MAX_LINKS = 40
_SPOOLED_BYTES = 1 << 26


@contextmanager
def replace_atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a binary file whose content becomes that of `path` once the block ends without an error.

    A stream (a pipe, a device, ``/dev/stdout``) gets the bytes as they come, after those it already has.
    A file that the caller holds open is rewritten in place; any other gives way to a new one.
    """
    name = os.fspath(path)
    stream = _open_stream(name)
    if stream is not None:
        with stream:
            yield stream
    elif _is_awaited(name):
        with open(name, "r+b", buffering=0) as file, tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as content:
            yield content
            with terminating_cleanly():
                _overwrite(file, content)
    else:
        target = os.path.realpath(name)
        with _called(name):  # a file with no name, so that nothing is left however the process ends
            nameless = tempfile.TemporaryFile(dir=os.path.dirname(target))  # noqa: SIM115
        with nameless:
            yield nameless
            with terminating_cleanly(), _called(name):
                _replace(target, nameless)


def descriptor_of(path: str) -> int | None:
    """The descriptor of this process that a path such as ``/dev/stdout`` or ``/dev/fd/3`` stands for."""
    folders = {os.path.realpath(folder) for folder in (_OWN_DESCRIPTORS, "/proc/thread-self/fd")}
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in folders:
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


@contextmanager
def terminating_cleanly() -> Iterator[None]:
    """Let the block clean up before a signal that would end the process at once does so."""
    received: list[int] = []

    def unwind(number: int, _: object) -> NoReturn:
        received.append(number)
        raise SystemExit(128 + number)

    fatal = []
    if threading.current_thread() is threading.main_thread():
        numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
        fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _open_stream(name: str) -> IO[bytes] | None:
    """What `name` stands for, unless that is a file to be given new content."""
    descriptor = descriptor_of(name)
    if descriptor is None:
        return open(name, "wb") if os.path.exists(name) and not os.path.isfile(name) else None
    import fcntl  # systems that name their descriptors have it

    with _called(name):
        mode = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
    if mode == os.O_RDONLY:
        raise OSError(errno.EBADF, "is open only for reading", name)
    if mode == os.O_RDWR and descriptor > 2 and os.path.isfile(name) and sys.platform == "linux":
        return None  # a temporary file, which its holder will read from the start
    for standard in filter(None, (sys.stdout, sys.stderr)):
        standard.flush()
    return open(os.dup(descriptor), "wb")


def _is_awaited(name: str) -> bool:
    """Whether someone expects the bytes in this very file, as the holder of a temporary file does."""
    if not os.path.exists(name):
        return False
    status = os.stat(name)
    if not status.st_size:  # there is nothing to lose, and no telling who made it
        return True
    for folder in (_OWN_DESCRIPTORS, f"/proc/{os.getppid()}/fd"):
        # A reader in another thread or process may be half way through, and keeps the old file.
        readers_too = folder == _OWN_DESCRIPTORS and threading.active_count() == 1
        for link, held in _open_files(folder):
            if os.path.samestat(held, status) and (readers_too or link.st_mode & stat.S_IWUSR):
                return True
    return False


def _open_files(folder: str) -> Iterator[tuple[os.stat_result, os.stat_result]]:
    """For each descriptor in a folder of them: its link, whose mode is that of the access, and its file."""
    with suppress(OSError):  # not every system lists them
        for name in os.listdir(folder):
            with suppress(OSError):  # it may have been closed since
                link = os.path.join(folder, name)
                yield os.lstat(link), os.stat(int(name) if folder == _OWN_DESCRIPTORS else link)


def _replace(target: str, content: IO[bytes]) -> None:
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}")
    try:
        with open(draft, "xb", buffering=0) as file:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            _copy(content, file)
            os.fsync(file.fileno())
        try:
            os.replace(draft, target)
        except PermissionError:
            if sys.platform != "win32":  # there, an open file cannot be replaced
                raise
            with open(target, "r+b", buffering=0) as file:
                _overwrite(file, content)
    finally:
        with suppress(OSError):  # it may be gone, or never have been possible
            os.unlink(draft)


def _overwrite(file: IO[bytes], content: IO[bytes]) -> None:
    """Give a file new content, and put the old back after a failure, which takes no more room."""
    with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as old:
        _copy(file, old)
        try:
            _copy(content, file)
            os.fsync(file.fileno())
        except BaseException:
            _copy(old, file)
            raise


def _copy(source: IO[bytes], target: IO[bytes]) -> None:
    source.seek(0)
    target.seek(0)
    while data := source.read(1 << 20):
        while data:  # a file with no buffer may take only a part
            data = data[target.write(data) :]
    target.truncate()


@contextmanager
def _called(name: str) -> Iterator[None]:
    """Errors name the file as the caller did, and not its draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, name) from None
