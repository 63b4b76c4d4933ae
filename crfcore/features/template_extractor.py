"""Tokens or column rows, whose attributes a template makes."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from crfcore._arrays import Bools
from crfcore._state import Arrays, Values
from crfcore.features.expansion import Expander
from crfcore.features.extractor import Extractor
from crfcore.features.grams import Grams
from crfcore.features.inputs import Tokens
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template


class TemplateExtractor(Extractor):
    input: Tokens

    def __init__(
        self, input: Tokens, names: StringTable, template: Template, *, built_in: bool = False
    ) -> None:
        template.check_columns(max(1, input.n_columns))
        self.input = input
        self.names = names
        self.template = template
        self.is_built_in = built_in
        self.has_transitions = template.has_transitions

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        columns = self.input.read(sequences, first)
        offsets = columns.sequence_offsets()
        found = self.grams.find(columns, grow)
        if grow:
            expander = Expander(self.grams)
            expander.name_new_attributes(found, offsets, self.names)
            for stale in ("grams", "_expander"):  # other lines may give the new names too
                vars(self).pop(stale, None)
        else:
            expander = self._expander
        row_offsets, ids = expander.list_attributes(found, offsets)
        return Rows(offsets, SparseRows(row_offsets, ids, None))

    @cached_property
    def grams(self) -> Grams:
        return Grams(self.template.lines, self.names)

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self.grams)

    def roles(self, edge_features: Iterable[str] | None) -> tuple[Bools, Bools]:
        _, is_edge = super().roles(edge_features)
        is_edge[self.names.starting_with(["B"])[:, 0]] = True
        return ~is_edge, is_edge

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = super().state()
        return values | {"template": self.template.text, "built_in": self.is_built_in}, arrays
