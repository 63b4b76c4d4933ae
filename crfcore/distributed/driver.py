"""What runs on the driver: a bag's partitions on the workers, and the likelihood as a sum over them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from dask.bag import Bag
from distributed import Client, Future, wait

from crfcore._arrays import Floats
from crfcore.distributed import worker
from crfcore.distributed.errors import in_partition
from crfcore.distributed.names import ids_in
from crfcore.distributed.worker import Summary, Term, Vocabulary
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import token_input
from crfcore.features.rows import SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.lattice.batch import kernels_for
from crfcore.models.crf.curvature import joint_root
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.parameters import Layout
from crfcore.models.labels import LabelEncoder


def send(client: Client, value: Any) -> Future:
    """Put a value on the cluster. Unlike one that is scattered, it outlives the worker that holds it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_constant, value), pure=False)


def _constant(value: Any) -> Any:
    return value


def one_by_one(futures: list[Future]) -> Iterator[Any]:
    """Results in order, each freed before the next is fetched."""
    futures.reverse()
    while futures:
        yield futures.pop().result()


class Partitions:
    """A bag of (sequence, labels) pairs, read on the workers. Empty partitions are left out."""

    def __init__(
        self, client: Client, bag: Bag, template: Template | None, previous: CRFModel | None
    ) -> None:
        self.client = client
        self.parts: dict[int, Future] = {}
        self.summaries: dict[int, Summary] = {}
        self.extractor = self._read_all(bag, template, previous)
        for names in one_by_one([client.submit(worker.names_of, p) for p in self.parts.values()]):
            ids_in(self.extractor.names, names, add=True)
        encoder = LabelEncoder(previous.labels if previous else ())
        encoder.targets([summary.labels for summary in self.summaries.values()])
        if not encoder.labels:
            raise ValueError("there is nothing to train on: no token in the bag has a label")
        self.labels = encoder.labels
        self._vocabulary = send(client, Vocabulary(self.extractor.names, self.labels))

    def submit(self, function: Callable[..., Any], index: int, *args: Any, **options: Any) -> Future:
        """Start `function(part, vocabulary, summary, *args)`."""
        arguments = self.parts[index], self._vocabulary, self.summaries[index], *args
        return self.client.submit(function, *arguments, pure=False, **options)

    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        return one_by_one([self.submit(function, index, *args) for index in self.parts])

    def _read_all(self, bag: Bag, template: Template | None, previous: CRFModel | None) -> Extractor:
        """Read the bag, and return its extractor with none of its names yet."""
        everything = range(bag.npartitions)
        if previous is None:
            self._read(bag, everything, template, None)
            extractor = _extractor_for(list(self.summaries.values()), template)
            # Whether tokens are words or characters is a vote of the whole bag, which a partition may lose.
            kind = extractor.input[:2], extractor.template
            others = [i for i, s in self.summaries.items() if (s.input[:2], s.template) != kind]
            self._read(bag, others, template, extractor)
        else:
            extractor = previous.extractor.restricted()
            if template and extractor.template not in [
                template.suited_to(characters=c) for c in (False, True)
            ]:
                raise ValueError("warm_start needs the template that the model was trained with")
            self._read(bag, everything, template, extractor.restricted(np.zeros(len(extractor.names), bool)))
        for index, summary in self.summaries.items():
            for name, size in summary.vectors.items():
                if extractor.vectors.setdefault(name, size) != size:
                    raise ValueError(
                        f"partition {index} of the bag: feature {name!r} must be a vector of "
                        f"{extractor.vectors[name]} numbers, not of {size}"
                    )
        if extractor.input.kind == "matrix" and len({s.is_dense for s in self.summaries.values()}) > 1:
            raise ValueError("some partitions of the bag have sparse matrices and some have only dense ones")
        return extractor

    def _read(
        self, bag: Bag, indices: Iterable[int], template: Template | None, like: Extractor | None
    ) -> None:
        # Mapped over the bag, reading is fused with the steps before it, so no feature dict is stored.
        # With the same name, Dask would reuse what an earlier call read, if a traceback still holds that.
        read = partial(worker.read, template=template, like=like)
        tasks = bag.map_partitions(read, token=f"read-{uuid4().hex}").to_delayed()
        parts = self.client.compute([tasks[index] for index in indices])
        summaries = self.client.map(worker.summary_of, parts)
        for index, part, future in zip(indices, parts, summaries, strict=True):
            with in_partition(index):
                summary = future.result()
            if summary is not None:
                self.parts[index], self.summaries[index] = part, summary
        if not self.parts:
            raise ValueError("there is nothing to train on: the bag has no sequences, or only empty ones")


def _extractor_for(summaries: list[Summary], template: Template | None) -> Extractor:
    """The kind of input that reading all partitions as one would find."""
    input = summaries[0].input
    if summaries[0].template is None:
        return Extractor(input, StringTable())
    voters = [summary for summary in summaries if summary.template is not None]
    tokens = token_input(
        sum(s.n_tokens for s in voters), sum(s.n_long for s in voters), max(s.longest for s in voters)
    )
    template = (template or Template.default()).suited_to(characters=tokens.kind == "characters")
    return Extractor(input if input.kind == "columns" else tokens, StringTable(), template)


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
                worker.evaluate,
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
