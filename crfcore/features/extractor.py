"""From any kind of input to rows of attribute ids."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from crfcore._arrays import Bools, Ints, locate
from crfcore.features.attributes import AttributeWalker
from crfcore.features.columns import Columns
from crfcore.features.dense import check_sizes, stack_matrices, stack_vectors, vector_names
from crfcore.features.expansion import Expander
from crfcore.features.grams import Grams
from crfcore.features.inputs import Input, WrongInput, is_matrix, length_of, read_into, token_input
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template


class Extractor:
    """A model's kind of input, and the attribute names that it knows.

    `template` goes with tokens and columns. `vectors` has the size of each dict value that is a vector.
    """

    def __init__(
        self,
        input: Input,
        names: StringTable,
        template: Template | None = None,
        vectors: dict[str, int] | None = None,
    ) -> None:
        self.input, self.names, self.template, self.vectors = input, names, template, dict(vectors or {})
        check_sizes(self.vectors)
        if template is not None:
            template.check_columns(max(1, input.n_columns))

    def __reduce__(self) -> tuple[object, ...]:
        return Extractor, (self.input, self.names, self.template, self.vectors)

    def restricted(self, keep: Bools | None = None) -> "Extractor":
        """A copy, with only the attributes that a mask keeps."""
        names = StringTable(self.names.pack(None if keep is None else keep.view(np.uint8)))
        return Extractor(self.input, names, self.template, self.vectors)

    def encode(self, sequences: Iterable[Any], first: int = 0, *, grow: bool = False) -> Rows:
        """Rows for sequences, which errors number from `first`. With `grow`, new attributes get ids."""
        if self.input.kind == "attributes":
            return self._encode_attributes(sequences, first, grow)
        if self.input.kind == "matrix":
            return self._encode_matrices(sequences, first, grow)
        return self.expand(self.read_columns(sequences, first), grow)

    def read_columns(self, sequences: Iterable[Any], first: int) -> Columns:
        columns = Columns(self.input.n_columns, self.input.longest)
        read_into(columns, sequences, first, self.input)
        return columns

    def expand(self, columns: Columns, grow: bool) -> Rows:
        offsets, found = columns.sequence_offsets(), self.grams.find(columns, grow)
        expander = Expander(self.grams) if grow else self._expander
        if grow:
            expander.name_new_attributes(found, offsets, self.names)
            for stale in ("grams", "_expander"):  # other lines may give the new names too
                vars(self).pop(stale, None)
        return Rows(offsets, SparseRows(*expander.list_attributes(found, offsets), None))

    @cached_property
    def grams(self) -> Grams:
        assert self.template is not None
        return Grams(self.template.lines, self.names)

    @cached_property
    def dense_ids(self) -> Ints:
        """The attribute id of each dense column; -1 where the model has none."""
        return self.names.ids(self._dense_names())

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self.grams)

    def _dense_names(self) -> Iterable[str]:
        return (
            map(str, range(self.input.n_columns))
            if self.input.kind == "matrix"
            else vector_names(self.vectors)
        )

    def _encode_attributes(self, sequences: Iterable[Any], first: int, grow: bool) -> Rows:
        walker = AttributeWalker(self.names, grow)
        read_into(walker, sequences, first, self.input)
        offsets, row_offsets, ids, values = walker.finish()
        sparse = SparseRows(row_offsets, ids, values)
        if not walker.vectors:
            return Rows(offsets, sparse)
        if grow:
            for name, (_, vectors) in walker.vectors.items():
                self.vectors.setdefault(name, len(vectors[0]))
            check_sizes(self.vectors)
            self.dense_ids = self.names.ids(self._dense_names(), add=True)
        for name in walker.vectors.keys() - self.vectors.keys():
            # A model that got these numbers as separate entries, or from a CRFsuite file, has their names.
            tokens, vectors = walker.vectors[name]
            if (self.names.ids(vector_names({name: len(vectors[0])})) >= 0).any():
                raise self.input.refusal(
                    f"{locate(offsets, tokens[0], first)}: feature {name!r} is a vector, but was trained as "
                    "separate entries: pass {'0': x0, '1': x1, ...}"
                )
        return Rows(offsets, sparse, stack_vectors(walker.vectors, self.vectors, offsets, first))

    def _encode_matrices(self, sequences: Iterable[Any], first: int, grow: bool) -> Rows:
        rows = stack_matrices(list(sequences), first, self.input)
        if not rows.offsets[-1]:  # so the work on columns is bounded by a matrix that really has them
            return rows._replace(dense=None)
        if grow:
            self.dense_ids = self.names.ids(self._dense_names(), add=True)
        sparse = rows.sparse._replace(ids=self.dense_ids[rows.sparse.ids])
        return rows._replace(sparse=sparse.select(sparse.ids >= 0))


def extract(sequences: Iterator[Any], template: Template | None) -> tuple[Extractor, Rows]:
    """Tell the kind of input from training sequences, and number their attributes. It reads them once."""
    head = []
    for sequence in sequences:
        head.append(sequence)
        if length_of(sequence):
            break
    else:
        raise ValueError("there is nothing to train on: X has no sequences, or only empty ones")
    sequences = chain(head, sequences)
    input = _kind_of(sequence, template)
    if input.kind in ("attributes", "matrix"):
        extractor = Extractor(input, StringTable())
        return extractor, extractor.encode(sequences, grow=True)

    columns = Columns(input.n_columns)
    read_into(columns, sequences, 0, input)
    tokens = token_input(columns.n_tokens, columns.n_long, columns.longest)
    template = (template or Template.default()).suited_to(characters=tokens.kind == "characters")
    extractor = Extractor(input if input.kind == "columns" else tokens, StringTable(), template)
    return extractor, extractor.expand(columns, grow=True)


def _kind_of(sequence: Any, template: Template | None) -> Input:
    if is_matrix(sequence) and template is None:
        if not sequence.shape[1]:
            raise ValueError("the matrices in X have no columns")
        return Input("matrix", sequence.shape[1])
    item = sequence[0]
    if isinstance(item, str):
        return Input("words")
    if template is None:
        return Input("attributes")
    if isinstance(item, int | np.integer):
        return Input("words")
    if isinstance(item, Mapping) or not isinstance(item, list | tuple | np.ndarray) or not len(item):
        raise WrongInput(f"a template reads tokens or rows of columns, not items such as {item!r:.60}")
    return Input("columns", len(item))
