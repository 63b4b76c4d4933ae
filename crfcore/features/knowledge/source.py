"""What every kind of outside knowledge offers: further columns for the tokens, or a block of numbers."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from crfcore._arrays import Ints
from crfcore._cached import Cached
from crfcore._state import Arrays, Values
from crfcore.features.columns import Columns


class Entities(NamedTuple):
    """Labelled spans, whose bounds are counted through all the sequences."""

    starts: Ints
    ends: Ints
    types: Ints
    type_names: list[str]


class Source(Cached, ABC):
    """It never changes, so models and threads can share it. It reads folded tokens in column 0."""

    kind: ClassVar[str]  # the estimators' parameter, and its name in model files
    columns: ClassVar[tuple[str, ...]] = ()
    # Parts of columns, each with its macro and column. In tagging they cost less than further columns would.
    excerpts: ClassVar[dict[str, tuple[str, str]]] = {}
    # For the template: names of columns or excerpts joined by "/", where "shape" is the token's, and how many
    # tokens to each side also get that attribute.
    features: ClassVar[dict[str, int]] = {}
    features_of_words: ClassVar[dict[str, int]] = {}

    width = 0  # of its dense block
    origin: str  # a checksum of what it was made from

    def for_training(self, tokens: Columns, entities: Entities) -> Self:
        """This source as it should be shown to a learner of these sequences and entities."""
        return self

    def cells(self, tokens: Columns, training: bool) -> Columns:
        """A row for each token, if the source has `columns`."""
        raise NotImplementedError

    def fill(self, tokens: Columns, block: np.ndarray, training: bool) -> None:
        """Write a row for each token, if the source has a `width`."""
        raise NotImplementedError

    @abstractmethod
    def state(self) -> tuple[Values, Arrays]: ...

    @classmethod
    @abstractmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        """The inverse of `state`. What does not fit together raises ValueError."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<the model's {self.kind}>"
