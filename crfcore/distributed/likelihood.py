"""The likelihood of a bag, as a sum of terms that stay on the workers."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Self, TypeVar

import numpy as np
from distributed import Future, wait
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, offsets_of
from crfcore.distributed.driver import Partitions, send
from crfcore.distributed.terms import Term, evaluate
from crfcore.distributed.worker import PartSummary
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import kernels_for
from crfcore.models.crf.conditioning import Plan, TokenSample
from crfcore.models.crf.curvature import joint_root
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.scaling import Survey

T = TypeVar("T")


class ClusterLikelihood:
    """The loss over a bag. A call sends the weights to each worker, and gets one gradient back from each."""

    def __init__(self, data: Partitions, layout: Layout) -> None:
        self.client = data.client
        self.layout = layout
        self.size = layout.size
        shared, homes = send(self.client, layout), _homes(data.summaries, self.client.nthreads())
        self.terms = [
            data.submit(Term, index, shared, workers=homes.get(index), allow_other_workers=index in homes)
            for index in data.parts
        ]
        traits = self._in_place(Term.traits, self.terms)
        has_edges = len(layout.edge.labels) > 0
        in_float32 = any(own.dtype == np.float32 for own in traits) and not has_edges
        self.dtype: DTypeLike = np.float32 if in_float32 else np.float64
        self.noise = float(sum(own.noise for own in traits))
        self.total_weight = float(sum(own.total_weight for own in traits))
        self.has_root = all(own.has_root for own in traits) and not has_edges
        self._has_values = any(own.has_values for own in traits)
        self._starts = offsets_of(data.summaries[index].n_tokens for index in data.parts)
        self.n_terms = int(self._starts[-1])
        self._watched: list[Ints | None] = [None] * len(self.terms)
        self.residuals: Floats = np.zeros((0, layout.n_labels))

    def survey(self) -> Survey | None:
        if not self._has_values:
            return None
        return Survey.total(self._in_place(Term.survey, self.terms))

    def sample(self, plan: Plan) -> TokenSample:
        samples = self._in_place(Term.sample, self.terms, send(self.client, plan))
        starts = self._starts[:-1]
        return TokenSample.joined(
            [s._replace(tokens=s.tokens + start) for s, start in zip(samples, starts, strict=True)]
        )

    def loss(self) -> Self:
        return self

    def merged_loss(self) -> None:
        """No worker can tell which attributes are twins in all of the data."""

    def watch(self, tokens: Ints) -> None:
        """As for a local likelihood. Each call names the tokens, since a worker may be lost."""
        self.use_float64()
        self._watched = [
            tokens[(start <= tokens) & (tokens < end)] - start for start, end in pairwise(self._starts)
        ]
        self.residuals = np.zeros((len(tokens), self.layout.n_labels))

    def use_float64(self) -> None:
        self.dtype = np.float64  # the terms follow the type of the weights

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        threads, groups = self.client.nthreads(), self._by_worker()
        point = send(self.client, np.array(w[: self.size], self.dtype))
        sums = [
            self.client.submit(
                evaluate,
                point,
                threads.get(address, 1),
                [self._watched[number] for number in numbers],
                *(self.terms[number] for number in numbers),
                pure=False,
                workers=address,
                allow_other_workers=address is not None,
            )
            for address, numbers in groups.items()
        ]
        losses, gradients, residuals = zip(*self.client.gather(sums), strict=True)
        by_term = dict(zip(chain(*groups.values()), chain(*residuals), strict=True))
        self.residuals = np.concatenate([by_term[number] for number in range(len(self.terms))])
        total = np.zeros(kernels_for(self.dtype).padded(self.size), self.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            for gradient in gradients:
                total[: self.size] += gradient
        return sum(losses), total

    def hessian_root(self, w: Floats, effort: int = 1) -> SparseRows:
        point = send(self.client, w)

        def roots_of(terms: Sequence[Future], n_rounds: int) -> list[SparseRows]:
            return self._in_place(Term.hessian_root, terms, point, n_rounds)

        return joint_root(self.terms, self.n_terms, effort, roots_of)

    def _in_place(self, method: Callable[..., T], terms: Sequence[Future], *arguments: object) -> list[T]:
        """Run a method where each term is. Left to itself, Dask may copy a term to an idle worker."""
        wait(terms)
        holders = self.client.who_has(terms)
        futures = []
        for term in terms:
            homes = holders.get(term.key) or None
            futures.append(
                self.client.submit(method, term, *arguments, workers=homes, allow_other_workers=bool(homes))
            )
        return self.client.gather(futures)

    def _by_worker(self) -> dict[str | None, list[int]]:
        """The terms' numbers, by where they are now. Dask rebuilds those of a lost worker on the others."""
        holders = self.client.who_has(self.terms)
        if not all(holders.values()):
            wait(self.terms)
            holders = self.client.who_has(self.terms)
        groups: dict[str | None, list[int]] = {}
        for number, term in enumerate(self.terms):
            addresses = sorted(holders.get(term.key, ()))
            least_busy = min(addresses, key=lambda address: len(groups.get(address, ())), default=None)
            groups.setdefault(least_busy, []).append(number)
        return groups


def _homes(summaries: dict[int, PartSummary], threads: dict[str, int]) -> dict[int, str]:
    """A worker for each partition, so that all threads get about as many tokens."""
    if not threads:  # every worker is lost for now
        return {}
    homes, loads = {}, dict.fromkeys(sorted(threads), 0)
    for index in sorted(summaries, key=lambda index: -summaries[index].n_tokens):
        size = summaries[index].n_tokens
        homes[index] = min(loads, key=lambda address: (loads[address] + size) / threads[address])
        loads[homes[index]] += size
    return homes
