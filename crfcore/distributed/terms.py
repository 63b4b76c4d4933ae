"""One partition's share of the likelihood, which a worker keeps."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, offsets_of, spread
from crfcore._threads import Pool
from crfcore.distributed.worker import Numbering, Part, PartSummary, size_of
from crfcore.features.rows import SparseRows
from crfcore.models.crf.conditioning import Plan, TokenSample
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.likelihood import Likelihood
from crfcore.models.crf.scaling import Survey, has_values
from crfcore.models.limits import check_lengths


class Traits(NamedTuple):
    dtype: DTypeLike
    noise: float
    total_weight: float
    has_root: bool
    has_values: bool


class Term:
    """One partition's share of the likelihood. `places` says where its weights are in the model's vector."""

    def __init__(
        self, parts: list[Part], numbering: Numbering, expected: PartSummary, layout: Layout
    ) -> None:
        dataset, ids = parts[0].join(numbering, expected)
        self.dataset = dataset.simplified()
        self.attributes = ids
        check_lengths(self.dataset.rows.offsets, layout.n_labels)
        (state, in_state), (edge, in_edge) = _take(layout.state, ids), _take(layout.edge, ids)
        self.layout = Layout(layout.n_labels, state, edge, layout.transitions)
        in_transitions = np.arange(layout.size - len(layout.transitions), layout.size)
        self.places = np.concatenate([in_state, len(layout.state.labels) + in_edge, in_transitions])

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.dataset, self.layout, Pool(1))

    def traits(self) -> Traits:
        loss = self.likelihood
        return Traits(loss.dtype, loss.noise, loss.total_weight, loss.has_root, has_values(self.dataset))

    def survey(self) -> Survey:
        survey = Survey.of(self.dataset, len(self.attributes))
        return survey._replace(attributes=self.attributes[survey.attributes])

    def sample(self, plan: Plan) -> TokenSample:
        own = np.full(max(self.attributes.max(initial=0), plan.attributes.max()) + 1, -1)
        own[self.attributes] = np.arange(len(self.attributes))
        return TokenSample.of(
            self.dataset, len(self.attributes), plan._replace(attributes=own[plan.attributes])
        )

    def __call__(self, w: Floats, watched: Ints | None) -> tuple[float, Floats, Floats]:
        """The loss, its gradient, and the residuals of the watched tokens."""
        if watched is not None and self.likelihood.shards[0].watched is None:
            self.likelihood.watch(watched)
        loss, gradient = self.likelihood(self._own(w))
        return loss, gradient[: len(self.places)], self.likelihood.residuals

    def hessian_root(self, w: Floats, effort: int) -> SparseRows:
        root = self.likelihood.hessian_root(self._own(w), effort)
        return root._replace(ids=self.places[root.ids].astype(np.int32))

    def _own(self, w: Floats) -> Floats:
        if w.dtype == np.float64 and self.likelihood.dtype == np.float32:
            self.likelihood.use_float64()
        return w[self.places].astype(self.likelihood.dtype, copy=False)

    def __getstate__(self) -> dict[str, Any]:
        """Dask may move a term, or spill it to disk; its compiled form is then built again."""
        return {name: value for name, value in vars(self).items() if name != "likelihood"}

    def __sizeof__(self) -> int:
        return 2 * size_of(self.dataset) + 4 * self.places.nbytes


def evaluate(
    w: Floats, n_threads: int, watched: list[Ints | None], *terms: Term
) -> tuple[float, Floats, tuple[Floats, ...]]:
    """The loss and the gradient of all the terms on one worker, and the residuals of each."""
    with Pool(n_threads) as pool:
        results = pool.map(lambda index: terms[index](w, watched[index]), range(len(terms)))
    losses, gradients, residuals = zip(*results, strict=True)
    total = np.zeros(len(w))
    with np.errstate(invalid="ignore", over="ignore"):  # the line search backs away from overflow
        for term, gradient in zip(terms, gradients, strict=True):
            np.add.at(total, term.places, gradient.astype(np.float64, copy=False))
        return sum(losses), total.astype(w.dtype, copy=False), residuals


def _take(pairs: Pairs, attributes: Ints) -> tuple[Pairs, Ints]:
    """The pairs of some attributes, and the place of each among all pairs."""
    starts = pairs.offsets[attributes]
    sizes = pairs.offsets[attributes + 1] - starts
    places = spread(starts, sizes)
    return Pairs(offsets_of(sizes), pairs.labels[places]), places
