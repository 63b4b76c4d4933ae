from crfcore._arrays import Ints
from crfcore._trie import Trie
from crfcore.features.columns import Columns
from crfcore.features.strings import StringTable

N_LEVELS: int
LEVELS_PER_NAT: int

def keys_of(entries: list[str], spaced: bool) -> list[str]: ...

class Matcher:
    def __init__(
        self, tokens: Columns, trie: Trie, spaced: bool, total: int, hidden: Ints | None = None
    ) -> None: ...
    def parts(self) -> tuple[Ints, Ints, Ints]: ...
    def cells(self, types: StringTable) -> Columns: ...
