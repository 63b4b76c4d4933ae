from typing import Any

from crfcore._arrays import Floats, Ints
from crfcore.features.strings import StringTable

class AttributeWalker:
    position: int
    vectors: dict[str, tuple[list[int], list[Any]]]
    def __init__(self, names: StringTable, grow: bool) -> None: ...
    def add(self, sequence: Any) -> None: ...
    def finish(self) -> tuple[Ints, Ints, Ints, Floats | None]: ...
