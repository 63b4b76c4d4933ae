"""A hidden Markov model. Its scores are log-probabilities, so log Z is the log-likelihood."""

from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, split
from crfcore._state import Arrays, Values
from crfcore.features.inputs import Input, Matrices, WrongInput
from crfcore.models.base import Model, Scores
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.chain import Chain
from crfcore.models.hmm.columns import CategoricalColumns
from crfcore.models.hmm.distributions import saved_distributions
from crfcore.models.hmm.emissions import Emissions
from crfcore.models.hmm.gaussian import Gaussians
from crfcore.models.hmm.poisson import Poisson
from crfcore.models.labelled import Sequences
from crfcore.models.labels import Label

SAVED_AS: dict[str, type[Emissions]] = {
    "categorical": Categorical,
    "columns": CategoricalColumns,
    "gaussian": Gaussians,
    "poisson": Poisson,
}


class HMMModel(Model):
    """Unless `exact`, the scores are fit for tagging, but may not be the likelihood's."""

    kind = "hmm"

    def __init__(
        self, labels: list[Label], chain: Chain, emissions: Emissions, *, exact: bool = False
    ) -> None:
        super().__init__(labels, emissions.input, chain.logs[:-1], chain.logs[-1])
        self.chain = chain
        self.emissions = emissions
        self._exact = exact

    def scores(self, sequences: list[Any], first: int) -> Scores:
        return self.emissions.scores(sequences, first, exact=self._exact)

    def _read(self, X: Sequences) -> tuple[list[Any], Ints]:
        check_not_one_sequence(X, self.input)
        return super()._read(X)

    def log_likelihood(self, X: Sequences, *, n_jobs: int | None = None) -> Floats:
        """log P(x) for each sequence, summed over all paths whatever the scheme."""
        return np.array(self._generative.map(lambda c: c.batch.log_partition(), X, None, n_jobs), np.float64)

    @cached_property
    def _generative(self) -> "HMMModel":
        return HMMModel(self.labels, self.chain, self.emissions, exact=True)

    @property
    def n_parameters(self) -> int:
        return self.chain.n_parameters + self.emissions.n_parameters

    def sample(self, lengths: Ints, random: "np.random.Generator") -> tuple[list[Any], list[list[Label]]]:
        """Sequences, and the states that emitted them."""
        offsets = offsets_of(lengths)
        uniforms = random.random((offsets[-1], 2))
        states = self.chain.sample(offsets, uniforms[:, 0])
        tokens = self.emissions.values(self.emissions.sample(states, uniforms[:, 1], random))
        sequences = [tokens[start:end] for start, end in pairwise(offsets.tolist())]
        return sequences, split(self._names[states].tolist(), offsets)

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = self.emissions.state()
        name = next(name for name, kind in SAVED_AS.items() if isinstance(self.emissions, kind))
        chain = {"start": self.chain.start, "transitions": self.chain.transitions}
        return {"input": self.input.state(), "emissions": name, **values}, chain | arrays

    @classmethod
    def from_state(cls, labels: list[Label], values: Values, arrays: Arrays) -> Self:
        n_states = len(labels)
        start = saved_distributions(arrays, "start", n_states)
        transitions = saved_distributions(arrays, "transitions", n_states, n_states)
        input = Input.from_state(values["input"])
        emissions = SAVED_AS[values["emissions"]].from_state(input, n_states, values, arrays)
        return cls(labels, Chain.of(start, transitions), emissions)


def check_not_one_sequence(X: Any, input: Input | None, *, numeric: bool = False) -> None:
    """hmmlearn's form of X, a row for each token, would read as many short sequences."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype == object:
        return
    n_rows, n_columns = X.shape
    if input is None:
        looks_so = n_rows > n_columns and (n_columns == 1 or numeric or X.dtype.kind == "f")
    else:
        looks_so = n_rows > 1 and n_columns == (input.n_columns if isinstance(input, Matrices) else 1)
    if looks_so:
        what = f"one column of {n_rows} symbols" if X.dtype.kind != "f" and n_columns == 1 else "one matrix"
        raise WrongInput(
            f"X is {what}, but must be a list of sequences: pass [X] for one sequence, "
            "np.split(X, np.cumsum(lengths)[:-1]) for several, or list(X) if each row is a sequence"
        )
