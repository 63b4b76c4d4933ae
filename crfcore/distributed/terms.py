"""One partition's share of the likelihood, which a worker keeps."""

from functools import cached_property
from typing import Any

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, spread
from crfcore._threads import Pool
from crfcore.distributed.worker import Part, Summary, Vocabulary, size_of
from crfcore.features.rows import SparseRows
from crfcore.models.crf.likelihood import Likelihood
from crfcore.models.crf.parameters import Layout, Pairs
from crfcore.models.crf.scaling import value_sizes
from crfcore.models.limits import check_lengths


class Term:
    """One partition's share of the likelihood. `places` says where its weights are in the model's vector."""

    def __init__(self, parts: list[Part], vocabulary: Vocabulary, expected: Summary, layout: Layout) -> None:
        self.dataset, ids = parts[0].join(vocabulary, expected)
        check_lengths(self.dataset.rows.offsets, layout.n_labels)
        (state, in_state), (edge, in_edge) = _take(layout.state, ids), _take(layout.edge, ids)
        self.layout = Layout(layout.n_labels, state, edge, layout.transitions)
        in_transitions = np.arange(layout.size - len(layout.transitions), layout.size)
        self.places = np.concatenate([in_state, len(layout.state.labels) + in_edge, in_transitions])

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.dataset, self.layout, Pool(1))

    def large_values(self) -> tuple[Ints, Floats]:
        """The places of the weights whose values are over the ordinary size, and their `value_sizes`."""
        sizes = value_sizes(self.dataset, self.layout)
        sizes = np.ones((2, 0)) if sizes is None else sizes
        large = np.flatnonzero(sizes[0] > 1)
        return self.places[large], sizes[:, large]

    def traits(self) -> tuple[Any, float, bool]:
        return self.likelihood.dtype, self.likelihood.noise, self.likelihood.has_root

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        loss, gradient = self.likelihood(self._own(w))
        return loss, gradient[: len(self.places)]

    def hessian_root(self, w: Floats) -> SparseRows:
        root = self.likelihood.hessian_root(self._own(w))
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


def evaluate(w: Floats, n_threads: int, *terms: Term) -> tuple[float, Floats]:
    """The loss and the gradient of all the terms on one worker."""
    with Pool(n_threads) as pool:
        results = pool.map(lambda term: term(w), terms)
    total = np.zeros(len(w))
    with np.errstate(invalid="ignore", over="ignore"):  # the line search backs away from overflow
        for term, (_, gradient) in zip(terms, results, strict=True):
            np.add.at(total, term.places, gradient.astype(np.float64, copy=False))
        return sum(loss for loss, _ in results), total.astype(w.dtype, copy=False)


def _take(pairs: Pairs, attributes: Ints) -> tuple[Pairs, Ints]:
    """The pairs of some attributes, and the place of each among all pairs."""
    starts = pairs.offsets[attributes]
    sizes = pairs.offsets[attributes + 1] - starts
    places = spread(starts, sizes)
    return Pairs(offsets_of(sizes), pairs.labels[places]), places
