"""Tokens or column rows, whose attributes a template makes."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from crfcore._arrays import Bools
from crfcore._state import Arrays, Values
from crfcore.features.expansion import Expander
from crfcore.features.extractor import Extractor
from crfcore.features.grams import Grams
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.knowledge import NO_KNOWLEDGE, Knowledge, Reading
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template


class TemplateExtractor(Extractor):
    """Outside knowledge adds columns with their own template lines, and a dense block."""

    input: Tokens

    def __init__(
        self,
        input: Tokens,
        names: StringTable,
        template: Template,
        *,
        built_in: bool = False,
        knowledge: Knowledge = NO_KNOWLEDGE,
    ) -> None:
        template.check_columns(max(1, input.n_columns))
        knowledge.check_columns(input)
        self.input = input
        self.knowledge = knowledge
        self.names = names
        self.template = template
        self.is_built_in = built_in
        self.has_transitions = template.has_transitions

    def with_knowledge(self, knowledge: Knowledge) -> Self:
        knowledge.check_columns(self.input)
        extractor = copy.copy(self)
        extractor.knowledge = knowledge
        return extractor

    def read(self, sequences: Iterable[Any], first: int, *, training: bool = False) -> Reading:
        return self.knowledge.read(self.input, sequences, first, training=training)

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        return self.rows_of(self.read(sequences, first, training=grow), grow=grow)

    def rows_of(self, reading: Reading, *, grow: bool = False) -> Rows:
        columns, dense = reading
        offsets = columns.sequence_offsets()
        found = self.grams.find(columns, grow)
        if grow:
            expander = Expander(self.grams)
            expander.name_new_attributes(found, offsets, self.names)
            for stale in ("grams", "expander"):  # other lines may give the new names too
                vars(self).pop(stale, None)
            self.dense_ids = self.names.ids(self.dense_names(), add=True)
        else:
            expander = self.expander
        row_offsets, ids = expander.list_attributes(found, offsets)
        return Rows(offsets, SparseRows(row_offsets, ids, None), dense)

    def dense_names(self) -> Iterable[str]:
        return self.knowledge.dense_names()

    @cached_property
    def grams(self) -> Grams:
        return Grams(self.template.lines + self.knowledge.lines, self.names)

    @cached_property
    def expander(self) -> Expander:
        return Expander(self.grams)

    def roles(self, edge_features: Iterable[str] | None) -> tuple[Bools, Bools]:
        _, is_edge = super().roles(edge_features)
        is_edge[self.names.starting_with(["B"])[:, 0]] = True
        return ~is_edge, is_edge

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = super().state()
        values |= {"template": self.template.text, "built_in": self.is_built_in}
        knowledge_values, knowledge_arrays = self.knowledge.state()
        return values | knowledge_values, arrays | knowledge_arrays
