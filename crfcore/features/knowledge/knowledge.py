"""A model's sources of outside knowledge, read together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from crfcore._cached import Cached
from crfcore._state import Arrays, Values, prefixed, unprefixed
from crfcore.features.columns import Columns
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.cells import joined
from crfcore.features.knowledge.clusters import Clusters
from crfcore.features.knowledge.encoder import Encoder, Runtime
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.profiles import Profiles
from crfcore.features.knowledge.source import Source
from crfcore.features.knowledge.vectors import Vectors
from crfcore.features.template import Line, Template

S = TypeVar("S", bound=Source)
KINDS: dict[str, type[Source]] = {kind.kind: kind for kind in (Lexicon, Clusters, Vectors, Encoder)}
SAVED_KINDS = KINDS | {Profiles.kind: Profiles}  # which come from dictionaries, and have no parameter


class Reading(NamedTuple):
    """A batch as a model sees it."""

    columns: Columns  # the input's, and then the sources'
    dense: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Knowledge(Cached):
    """`template` has the lines that read the sources' columns; a model keeps those that it was trained with.

    `added` holds the names that were added after training, with entity types. It acts on scores directly.
    """

    sources: tuple[Source, ...] = ()
    template: Template | None = None
    added: Lexicon | None = None
    folds: bool = True  # the vectors in files of the first format do not

    @classmethod
    def of(cls, sources: list[Source], input: Tokens) -> Self:
        lines = []
        column = max(1, input.n_columns)
        for name, source in zip(_names(sources), sources, strict=True):
            macros = {part: f"%x[{{row}},{column + k}]" for k, part in enumerate(source.columns)}
            for part, (function, whole) in source.excerpts.items():
                macros[part] = f"%{function}[{{row}},{column + source.columns.index(whole)}]"
            macros["shape"] = "%shape[{row},0]"
            column += len(source.columns)
            if isinstance(source, Lexicon) and not len(source.trie):
                continue
            for feature, reach in (
                source.features | ({} if input.characters else source.features_of_words)
            ).items():
                body = "/".join(macros[part] for part in feature.split("/"))
                lines += [
                    f"U{name}.{feature}[{row}]:{body.format(row=row)}\n" for row in range(-reach, reach + 1)
                ]
        return cls(tuple(sources), Template("".join(lines)) if lines else None)

    @property
    def lines(self) -> list[Line]:
        return [] if self.template is None else self.template.lines

    @cached_property
    def n_columns(self) -> int:
        return sum(len(source.columns) for source in self.sources)

    @cached_property
    def width(self) -> int:
        return sum(source.width for source in self.sources)

    def check_columns(self, input: Tokens) -> None:
        if self.template is not None:
            self.template.check_columns(max(1, input.n_columns) + self.n_columns)

    def dense_names(self) -> list[str]:
        return [f"{source.kind}:{column}" for source in self.sources for column in range(source.width)]

    def of_kind(self, kind: type[S]) -> list[S]:
        return [source for source in self.sources if type(source) is kind]

    def replacing(self, old: Source, new: Source) -> Self:
        if new is old:
            return self
        return replace(self, sources=tuple(new if source is old else source for source in self.sources))

    def running(self, runtime: Runtime) -> Self:
        """With its encoder, if it has one, found and run in this way."""
        for encoder in self.of_kind(Encoder):
            return self.replacing(encoder, encoder.running(runtime))
        return self

    def read(self, input: Tokens, sequences: Iterable[Any], first: int, *, training: bool = False) -> Reading:
        """Errors number the sequences from `first`. The dense block is of float32; in training, float16."""
        columns = input.read(sequences, first)
        if not self.sources:
            return Reading(columns, None)
        tokens = columns if input.fold or not self.folds else replace(input, fold=True).read(sequences)
        cells = [source.cells(tokens, training) for source in self.sources if source.columns]
        columns = reduce(joined, cells, columns)
        if not self.width:
            return Reading(columns, None)
        dense = np.empty((columns.n_tokens, self.width), np.float16 if training else np.float32)
        start = 0
        for source in self.sources:
            if source.width and columns.n_tokens:
                source.fill(tokens, dense[:, start : start + source.width], training)
                start += source.width
        return Reading(columns, dense)

    def state(self) -> tuple[Values, Arrays]:
        described = []
        arrays: Arrays = {}
        for number, source in enumerate([*self.sources, *filter(None, [self.added])]):
            values, own = source.state()
            described.append({"kind": source.kind, **values})
            arrays |= prefixed(f"knowledge.{number}", own)
        if not described:
            return {}, {}
        template = self.template and self.template.text
        values = {"sources": described, "template": template, "added": bool(self.added), "folds": self.folds}
        return {"knowledge": values}, arrays

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> "Knowledge":
        if "knowledge" not in values:
            return NO_KNOWLEDGE
        values = values["knowledge"]
        sources = [
            SAVED_KINDS[described["kind"]].from_state(described, unprefixed(f"knowledge.{number}", arrays))
            for number, described in enumerate(values["sources"])
        ]
        added = sources.pop() if values["added"] else None
        if not isinstance(added, Lexicon | None):
            raise ValueError("the added entries are not a dictionary")
        template = None if values["template"] is None else Template(values["template"])
        return cls(tuple(sources), template, added, bool(values["folds"]))


NO_KNOWLEDGE = Knowledge()


def _names(sources: list[Source]) -> list[str]:
    """lexicon, lexicon2, clusters and so on."""
    kinds = [source.kind for source in sources]
    return [
        kind + (str(n + 1) if (n := kinds[:place].count(kind)) else "") for place, kind in enumerate(kinds)
    ]
