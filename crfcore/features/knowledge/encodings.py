"""The vectors that encoders have given, on disk, so that tuning and folds encode each text once.

They lie in a database that has no name, and goes with the process. It is made when an encoder first trains.
Where the environment variable CRFCORE_ENCODINGS names a file, they lie there, for all processes and for good.
"""

import os
import threading
from contextlib import suppress

VARIABLE = "CRFCORE_ENCODINGS"
MOST_BYTES = 8 << 30  # after which it takes no more

_lock = threading.Lock()
_opened: dict[tuple[int, str], "Encodings"] = {}


class Encodings:
    """Bytes by key. If the disk is full or cannot be written, it only holds less."""

    def __init__(self, path: str) -> None:
        import sqlite3  # most models never need it

        self._lock = threading.Lock()
        self._error = sqlite3.Error
        try:
            self._database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            self._database.executescript(
                f"PRAGMA page_size = 16384; PRAGMA max_page_count = {MOST_BYTES // 16384};"
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS encodings (key BLOB PRIMARY KEY, vectors BLOB)"
            )
        except sqlite3.Error as error:
            raise ValueError(f"{VARIABLE} names {path}, which cannot hold encodings: {error}") from None

    def get(self, key: bytes) -> bytes | None:
        with self._lock, suppress(self._error):
            for (vectors,) in self._database.execute("SELECT vectors FROM encodings WHERE key = ?", [key]):
                return vectors
        return None

    def update(self, pairs: list[tuple[bytes, bytes]]) -> None:
        with self._lock, suppress(self._error), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            self._database.executemany("INSERT OR REPLACE INTO encodings VALUES (?, ?)", pairs)


def encodings(create: bool) -> Encodings | None:
    """This process's store. A process that only predicts has none, unless the variable asks for it."""
    path = os.environ.get(VARIABLE, "")
    key = os.getpid(), path  # a connection must not cross a fork
    with _lock:
        if key not in _opened and (create or path):
            _opened[key] = Encodings(path)
        return _opened.get(key)
