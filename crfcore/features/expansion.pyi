from crfcore._arrays import Ints
from crfcore.features.columns import Columns
from crfcore.features.strings import StringTable
from crfcore.features.template import Line

class Expander:
    def __init__(self, lines: list[Line], names: StringTable) -> None: ...
    def expand(self, columns: Columns, grow: bool) -> tuple[Ints, Ints, Ints]: ...
