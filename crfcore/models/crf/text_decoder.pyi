from collections.abc import Callable
from typing import TypeVar, overload

from crfcore._arrays import Ints
from crfcore._kernels.interface import Transitions
from crfcore.features.grams import Grams
from crfcore.models.labels import Label
from crfcore.text.scanner import Scanner

T = TypeVar("T")
Path = tuple[int, Callable[[Transitions, bytes, bytes, bytes], bytes | None], Transitions, bytes]

class TextDecoder:
    def __init__(
        self,
        scanner: Scanner,
        at_spaces: bool,
        fold: bool,
        grams: Grams,
        paths: list[Path],
        types: Ints,
        joins: Ints,
    ) -> None: ...
    @overload
    def decode(self, texts: list[str], names: None, entity: None) -> list[list[str]] | None: ...
    @overload
    def decode(self, texts: list[str], names: list[Label], entity: type[T]) -> list[list[T]] | None: ...
