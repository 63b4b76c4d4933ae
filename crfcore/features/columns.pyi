from collections.abc import Iterable

from crfcore._arrays import Ints

def of_single_characters(sequences: list[object]) -> list[int]: ...

class Columns:
    n_columns: int
    n_tokens: int
    position: int
    longest: int
    n_long: int
    def __init__(
        self, n_columns: int, limit: int = 0, fold: bool = False, coming: list[object] | None = None
    ) -> None: ...
    def add(self, sequence: Iterable[object]) -> None: ...
    def add_text(self, text: str, starts: Ints, ends: Ints, offsets: Ints) -> None: ...
    def sequence_offsets(self) -> Ints: ...
