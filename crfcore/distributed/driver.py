"""What runs on the driver: a bag's partitions on the workers."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from dask.bag import Bag
from distributed import Client, Future

from crfcore.distributed import worker
from crfcore.distributed.errors import in_partition
from crfcore.distributed.names import ids_in
from crfcore.distributed.worker import Numbering, PartSummary
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.extractor import Extractor
from crfcore.features.extractors import continued_extractor, informed, new_extractor
from crfcore.features.inputs import Lengths, Matrices, Tokens
from crfcore.features.template import Template
from crfcore.models.crf.recipe import Recipe
from crfcore.models.labels import LabelEncoder
from crfcore.models.tokens import suited

SAMPLED_TOKENS = 300_000  # of the whole bag; the scheme and the tokenizer are learned from them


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

    def __init__(self, client: Client, bag: Bag, recipe: Recipe) -> None:
        previous = recipe.previous
        self.client = client
        self.parts: dict[int, Future] = {}
        self.summaries: dict[int, PartSummary] = {}
        self.extractor = self._read_all(bag, recipe)
        for names in one_by_one([client.submit(worker.names_of, p) for p in self.parts.values()]):
            ids_in(self.extractor.names, names, add=True)
        encoder = LabelEncoder(previous.labels if previous else ())
        encoder.targets([summary.labels for summary in self.summaries.values()])
        if not encoder.labels:
            raise ValueError("there is nothing to train on: no token in the bag has a label")
        self.labels = encoder.labels
        self._numbering = send(client, Numbering(self.extractor.names, self.labels))

    def submit(self, function: Callable[..., Any], index: int, *args: Any, **options: Any) -> Future:
        """Start `function(part, numbering, summary, *args)`."""
        arguments = self.parts[index], self._numbering, self.summaries[index], *args
        return self.client.submit(function, *arguments, pure=False, **options)

    def map(self, function: Callable[..., Any], *args: Any) -> Iterator[Any]:
        return one_by_one([self.submit(function, index, *args) for index in self.parts])

    def sample(self) -> tuple[list[Any], list[Any]]:
        """Some sequences from each partition, if they are tokens, and their labels."""
        samples = self.client.gather(
            [self.client.submit(worker.sample_of, part) for part in self.parts.values()]
        )
        return [s for sequences, _ in samples for s in sequences], [
            row for _, rows in samples for row in rows
        ]

    def _read_all(self, bag: Bag, recipe: Recipe) -> Extractor:
        """Read the bag, and return its extractor with none of its names yet."""
        template, previous = recipe.template, recipe.previous
        everything = range(bag.npartitions)
        if previous is None:
            self._read(bag, everything, template, None)
            input = next(iter(self.summaries.values())).input
            if isinstance(input, Tokens):
                # Words or characters is a vote of the whole bag, which a partition may lose.
                lengths = Lengths.total(s.lengths for s in self.summaries.values() if s.lengths)
                if recipe.tokens == "characters" and not input.suited_to(lengths).characters:
                    raise ValueError(
                        'on a cluster, tokens="characters" needs a bag of characters, not of words'
                    )
                input = suited(input, lengths, recipe.tokens)
            extractor = new_extractor(input, template)
            others = [index for index, summary in self.summaries.items() if summary.input != input]
            if recipe.resources.given:  # it is fitted to a sample, and then all is read again with it
                extractor = informed(extractor, recipe.resources, *self.sample(), warm=False)
                others = list(self.summaries)
            self._read(bag, others, template, extractor)
        else:
            extractor = continued_extractor(previous.extractor, template)
            if recipe.resources.given or previous.knowledge.sources:
                self._read(bag, everything, template, None)
                extractor = informed(extractor, recipe.resources, *self.sample(), warm=True)
            self._read(bag, everything, template, extractor.restricted(np.zeros(len(extractor.names), bool)))
        if isinstance(extractor, DictExtractor):
            extractor.vectors = _vector_sizes(extractor.vectors, self.summaries)
        if isinstance(extractor.input, Matrices) and len({s.is_dense for s in self.summaries.values()}) > 1:
            raise ValueError("some partitions of the bag have sparse matrices and some have only dense ones")
        return extractor

    def _read(
        self, bag: Bag, indices: Iterable[int], template: Template | None, like: Extractor | None
    ) -> None:
        # Mapped over the bag, reading is fused with the steps before it, so no feature dict is stored.
        # With the same name, Dask would reuse what an earlier call read, if a traceback still holds that.
        read = partial(
            worker.read, template=template, like=like, n_sampled=1 + SAMPLED_TOKENS // bag.npartitions
        )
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


def _vector_sizes(known: dict[str, int], summaries: dict[int, PartSummary]) -> dict[str, int]:
    sizes = dict(known)
    for index, summary in summaries.items():
        for name, size in summary.vectors.items():
            if sizes.setdefault(name, size) != size:
                raise ValueError(
                    f"partition {index} of the bag: feature {name!r} must be a vector of {sizes[name]} "
                    f"numbers, not of {size}"
                )
    return sizes
