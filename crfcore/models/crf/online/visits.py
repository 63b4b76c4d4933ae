"""What the online trainers share: shuffled passes over the sequences, with a step after each one."""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, partition
from crfcore.features.rows import Rows
from crfcore.lattice.batch import kernels_for
from crfcore.models.crf.settings import Settings
from crfcore.models.log import Entry

MEAN_VISITS = 10  # the most that sample weights can ask for
WORK_FOR_A_CALL = 2**23  # multiplications, or about a millisecond; Ctrl-C lands between calls


class Itinerary(NamedTuple):
    """Labelled sequences, the weights that exist, and the visits that make up a pass.

    A sequence's weight is `unit` times its share times its number of visits. A share is at most 1, so a heavy
    sequence gets more steps, never a longer one.
    """

    rows: Rows
    labels: Ints
    n_labels: int
    state: tuple[Ints, Ints]  # as a WeightTable takes them
    steps: Ints  # the transitions that have a weight, each from * n_labels + to
    dtype: type[np.floating]
    visits: Ints
    shares: Floats
    unit: float


def plan_visits(offsets: Ints, weights: Floats | None) -> tuple[Ints, Floats, float]:
    """An Itinerary's visits, shares and unit. Empty sequences are left out."""
    weights = (np.diff(offsets) > 0) * (1.0 if weights is None else weights)
    heaviest = weights.max()
    unit = float(np.clip(1, (weights[weights > 0] / heaviest).mean() * heaviest / MEAN_VISITS, heaviest))
    counts = np.ceil(weights / unit).astype(np.int64)
    visits = np.repeat(np.arange(len(weights), dtype=np.int64), counts)
    return visits, weights / unit / np.maximum(counts, 1), unit


class OnlineTrainer:
    """Iterating runs the trainer, and yields each pass's log entry. A subclass supplies the kernel that takes
    the steps, and the rule for stopping."""

    def __init__(
        self,
        problem: Itinerary,
        w: Floats,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        self.problem, self.settings, self.random, self.w = problem, settings, random, w
        self.stop_reason: str | None = None
        self.learner = self.make_learner(kernels_for(problem.dtype))
        self.learner.set_weights(w)
        rows = problem.rows
        self._work = (
            np.diff(rows.offsets * problem.n_labels**2 + 32 * rows.sparse.offsets[rows.offsets]) + 1000
        )

    def make_learner(self, kernels: ModuleType) -> Any:
        raise NotImplementedError

    def converged(self, losses: list[float]) -> str | None:
        """The name of the setting that ends training after these passes, if any."""
        return "epsilon" if self.mean(losses[-1]) < self.settings["epsilon"] else None

    def penalty(self, w: Floats) -> float:
        return 0

    def __iter__(self) -> Iterator[Entry]:
        losses: list[float] = []
        reason = None
        while reason is None:
            loss = self.visit(self.random.permutation(self.problem.visits), learn=True)
            self.w = self.learner.weights()
            losses.append(loss + self.penalty(self.w))
            norm = math.sqrt(squares(self.w))
            if not math.isfinite(losses[-1] + norm):
                raise ValueError("the loss overflows: feature values or sample weights are too large")
            yield {"loss": losses[-1], "feature_norm": norm}
            reason = self.converged(losses)
            if reason is None and len(losses) >= self.settings["max_iterations"]:
                reason = "max_iterations"
        self.stop_reason = reason

    @property
    def value(self) -> float:
        """The loss of the whole training set at `w`. It takes a pass, with no steps."""
        state = self.learner.save()
        self.learner.set_weights(self.w)
        loss = self.visit(self.problem.visits, learn=False)
        self.learner.restore(state)
        return loss + self.penalty(self.w)

    def visit(self, order: Ints, *, learn: bool, limit: float = math.inf) -> float:
        """The sum of the losses met, or infinity as soon as that is over the limit."""
        work, loss = offsets_of(self._work[order]), 0.0
        for first, last in partition(work, min(len(order), 1 + int(work[-1]) // WORK_FOR_A_CALL)):
            loss += self.problem.unit * self.learner.run(order[first:last], learn)
            if not loss <= limit:
                return math.inf
        return loss

    def mean(self, loss: float) -> float:
        """A pass's loss for each unit of sample weight."""
        return loss / self.problem.unit / float(self.problem.shares[self.problem.visits].sum())


def squares(w: Floats) -> float:
    return float(np.einsum("i,i", w, w))  # unlike BLAS, it stays on this thread
