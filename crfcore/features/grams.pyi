from crfcore._arrays import Ints
from crfcore.features.columns import Columns
from crfcore.features.strings import StringTable
from crfcore.features.template import Line, Macro

class Grams:
    lead: int
    n_patterns: int
    macros: list[tuple[Macro, ...]]
    places: list[tuple[int, int]]
    def __init__(self, lines: list[Line], names: StringTable) -> None: ...
    def firsts(self) -> Ints: ...
    def links(self) -> tuple[Ints, Ints, Ints]: ...
    def find(self, columns: Columns, grow: bool) -> Ints: ...
