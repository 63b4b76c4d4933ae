"""The likelihood of a bag, as a sum of terms that stay on the workers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from distributed import Future, wait

from crfcore._arrays import Floats
from crfcore._threads import Pool
from crfcore.distributed.driver import Partitions, send
from crfcore.distributed.terms import Term, evaluate
from crfcore.distributed.worker import Summary
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import kernels_for
from crfcore.models.crf.curvature import joint_root
from crfcore.models.crf.parameters import Layout
from crfcore.models.crf.quasi_newton import quasi_newton
from crfcore.optimize.lbfgs import LBFGS


def cluster_lbfgs(
    data: Partitions,
    layout: Layout,
    w: Floats,
    frequencies: Floats,
    settings: dict[str, Any],
    pool: Pool,
    *,
    warm: bool,
) -> LBFGS:
    loss = ClusterLikelihood(data, layout)
    return quasi_newton(loss, w, frequencies, loss.value_sizes(), settings, pool, warm=warm)


class ClusterLikelihood:
    """The loss over a bag. A call sends the weights to each worker, and gets one gradient back from each."""

    def __init__(self, data: Partitions, layout: Layout) -> None:
        self.client, self.size = data.client, layout.size
        shared, homes = send(self.client, layout), _homes(data.summaries, self.client.nthreads())
        self.terms = [
            data.submit(Term, index, shared, workers=homes.get(index), allow_other_workers=index in homes)
            for index in data.parts
        ]
        dtypes, noises, have_roots = zip(
            *self.client.gather(self.client.map(Term.traits, self.terms)), strict=True
        )
        self.dtype: Any = np.float32 if np.float32 in dtypes and not len(layout.edge.labels) else np.float64
        self.noise, self.has_root = float(sum(noises)), all(have_roots) and not len(layout.edge.labels)
        self.n_tokens = sum(summary.n_tokens for summary in data.summaries.values())

    def value_sizes(self) -> Floats:
        """As for local data; a weight takes its largest size in any partition."""
        sizes = np.ones((2, self.size))
        for places, own in self.client.gather(self.client.map(Term.large_values, self.terms)):
            sizes[:, places] = np.maximum(sizes[:, places], own)
        return sizes

    def use_float64(self) -> None:
        self.dtype = np.float64  # the terms follow the type of the weights

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        threads, groups = self.client.nthreads(), self._by_worker()
        point = send(self.client, np.array(w[: self.size], self.dtype))
        sums = [
            self.client.submit(
                evaluate,
                *(point, threads.get(address, 1), *terms),
                pure=False,
                workers=address,
                allow_other_workers=address is not None,
            )
            for address, terms in groups.items()
        ]
        losses, gradients = zip(*self.client.gather(sums), strict=True)
        total = np.zeros(kernels_for(self.dtype).padded(self.size), self.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            for gradient in gradients:
                total[: self.size] += gradient
        return sum(losses), total

    def hessian_root(self, w: Floats) -> SparseRows:
        point = send(self.client, w)

        def roots_of(terms: Sequence[Future]) -> list[SparseRows]:
            return self.client.gather([self.client.submit(Term.hessian_root, term, point) for term in terms])

        return joint_root(self.terms, self.n_tokens, roots_of)

    def _by_worker(self) -> dict[str | None, list[Future]]:
        """The terms, by where they are now. Dask rebuilds those of a lost worker on the others."""
        holders = self.client.who_has(self.terms)
        if not all(holders.values()):
            wait(self.terms)
            holders = self.client.who_has(self.terms)
        groups: dict[str | None, list[Future]] = {}
        for term in self.terms:
            addresses = sorted(holders.get(term.key, ()))
            least_busy = min(addresses, key=lambda address: len(groups.get(address, ())), default=None)
            groups.setdefault(least_busy, []).append(term)
        return groups


def _homes(summaries: dict[int, Summary], threads: dict[str, int]) -> dict[int, str]:
    """A worker for each partition, so that all threads get about as many tokens."""
    if not threads:  # every worker is lost for now
        return {}
    homes, loads = {}, dict.fromkeys(sorted(threads), 0)
    for index in sorted(summaries, key=lambda index: -summaries[index].n_tokens):
        size = summaries[index].n_tokens
        homes[index] = min(loads, key=lambda address: (loads[address] + size) / threads[address])
        loads[homes[index]] += size
    return homes
