from typing import Generic, TypeVar

from crfcore._arrays import Ints
from crfcore.models.crf.lattices import Lattices
from crfcore.models.crf.row_table import RowTable
from crfcore.models.labels import Label
from crfcore.text.scanner import Scanner

T = TypeVar("T")

class TextDecoder(Generic[T]):
    def __init__(
        self,
        scanner: Scanner,
        at_spaces: bool,
        fold: bool,
        table: RowTable,
        lattices: Lattices,
        types: Ints,
        joins: Ints,
        names: list[Label],
        entity: type[T],
    ) -> None: ...
    def words(self, texts: list[str]) -> list[list[str]] | None: ...
    def entities(self, texts: list[str], probabilities: bool) -> list[list[T]] | None: ...
