from collections.abc import Callable
from typing import Generic, TypeVar

from crfcore._arrays import Ints
from crfcore._kernels.interface import Transitions
from crfcore.features.grams import Grams
from crfcore.models.labels import Label
from crfcore.text.scanner import Scanner

T = TypeVar("T")
Path = tuple[int, Callable[[Transitions, bytes, bytes, bytes], bytes | None], Transitions, bytes]

class TextDecoder(Generic[T]):
    def __init__(
        self,
        scanner: Scanner,
        at_spaces: bool,
        fold: bool,
        grams: Grams,
        paths: list[Path],
        types: Ints,
        joins: Ints,
        names: list[Label],
        entity: type[T],
    ) -> None: ...
    def words(self, texts: list[str]) -> list[list[str]] | None: ...
    def entities(self, texts: list[str]) -> list[list[T]] | None: ...
