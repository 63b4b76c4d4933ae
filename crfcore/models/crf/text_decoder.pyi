from typing import Generic, TypeVar

from crfcore._arrays import Bools, Ints
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label
from crfcore.text.scanner import Scanner

T = TypeVar("T")

class TextDecoder(Generic[T]):
    def __init__(
        self,
        scanner: Scanner,
        at_spaces: bool,
        model: CRFModel,
        types: Ints,
        joins: Bools,
        names: list[Label],
        entity: type[T],
    ) -> None: ...
    def words(self, texts: list[str]) -> list[list[str]] | None: ...
    def entities(self, texts: list[str], probabilities: bool) -> list[list[T]] | None: ...
