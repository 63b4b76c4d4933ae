"""What Baum-Welch and the model ask of a kind of emission: to score, accumulate, maximise and sample.

`tokens` is always an array with an entry or a row for each token, in the form that the kind reads them into.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import EllipsisType
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._cached import Cached
from crfcore._kernels import float64 as kernels
from crfcore._state import Arrays, Values
from crfcore.features.inputs import Input
from crfcore.models.base import Scores
from crfcore.models.hmm.data import HMMData

MAX_PARAMETERS = 2**28  # of a model's emissions


class Sums(NamedTuple):
    """What some tokens add to the statistics: statistics[rows] += values."""

    values: Floats
    rows: Ints | EllipsisType = ...


class LabelledTokens(NamedTuple):
    tokens: np.ndarray
    states: Ints
    weights: Floats


class Emissions(Cached, ABC):
    """P(token | state). It never changes, so threads can share it."""

    kind: ClassVar[str]  # as the parameter `emissions` names it
    input: Input
    n_states: int

    @abstractmethod
    def scores(self, sequences: list[Any], first: int, *, exact: bool) -> Scores:
        """Read and score users' sequences. Unless `exact`, a row need only rank the states rightly."""

    @abstractmethod
    def score(self, tokens: np.ndarray) -> Floats:
        """log P(token | state), in a padded row for each token."""

    @abstractmethod
    def no_statistics(self) -> Floats: ...

    @abstractmethod
    def accumulate(self, tokens: np.ndarray, marginals: Floats) -> Sums:
        """The sufficient statistics of tokens that belong to the states by these padded rows."""

    @abstractmethod
    def sample(self, states: Ints, uniforms: Floats, random: "np.random.Generator") -> np.ndarray:
        """A token from each state. `uniforms` has one random number for each, and `random` gives more."""

    def values(self, tokens: np.ndarray) -> Any:
        """Tokens as users write them: a list or an array."""
        return tokens

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def state(self) -> tuple[Values, Arrays]: ...

    @classmethod
    @abstractmethod
    def from_state(cls, input: Input, n_states: int, values: Values, arrays: Arrays) -> Self: ...


E = TypeVar("E", bound=Emissions)


class EmissionTrainer(ABC, Generic[E]):
    """The training tokens, with the prior and the starting points that they suggest."""

    input: Input
    tokens: np.ndarray

    @abstractmethod
    def for_part(self, data: HMMData, smoothing: float) -> Self:
        """A trainer of this kind, with no warm start, for some of the same data."""

    @abstractmethod
    def counted(self) -> E | None:
        """The answer where every token has a label, unless even that takes passes."""

    @abstractmethod
    def starts(self, random: "np.random.Generator") -> Iterator[E]:
        """Any number of starting points; only one with a warm start."""

    def stickiness(self) -> float:
        """How much a starting point should favour staying in a state."""
        return 0.5

    @abstractmethod
    def maximise(self, emissions: E, statistics: Floats) -> E:
        """The M step, from statistics that `emissions` accumulated."""

    def log_prior(self, emissions: E) -> float:
        return 0.0

    def finished(self, emissions: E, statistics: Floats) -> E:
        """The emissions that `maximise` made of these statistics, with all that prediction needs."""
        return emissions

    def condensed(self, labelled: LabelledTokens) -> LabelledTokens:
        """Tokens with the same statistics, and fewer if that can be."""
        return labelled


def certain(states: Ints, weights: Floats | float, n_states: int) -> Floats:
    """The padded marginals of tokens whose states are known."""
    marginals = np.zeros((len(states), kernels.padded(n_states)))
    marginals[np.arange(len(states)), states] = weights
    return marginals


def check_size(n_states: int, n_each: int, each: str) -> None:
    if n_states * n_each > MAX_PARAMETERS:
        raise ValueError(
            f"{n_states} states and {n_each} {each} make {n_states * n_each} parameters; "
            f"the limit is {MAX_PARAMETERS}"
        )
