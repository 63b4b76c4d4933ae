from typing import Any

from crfcore._arrays import Ints

class Columns:
    n_columns: int
    n_tokens: int
    position: int
    longest: int
    n_long: int
    def __init__(self, n_columns: int, limit: int = 0) -> None: ...
    def add(self, sequence: Any) -> None: ...
    def sequence_offsets(self) -> Ints: ...
