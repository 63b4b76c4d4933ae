from typing import TypeVar

from crfcore._arrays import Floats, Ints
from crfcore.models.labels import Label

T = TypeVar("T")

def as_words(text: str, text_starts: Ints, starts: Ints, ends: Ints) -> list[list[str]]: ...
def as_entities(
    text: str,
    text_starts: Ints,
    starts: Ints,
    ends: Ints,
    types: Ints,
    probabilities: Floats | None,
    names: list[Label],
    entity: type[T],
) -> list[list[T]]: ...
def without_spaces(text: str, starts: Ints, ends: Ints, divide: bool) -> tuple[Ints, Ints, Ints]: ...
