"""A trained CRF: an extractor, and weights for states and transitions."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, owners
from crfcore._kernels import float64 as kernels
from crfcore.features.attributes import AttributeWalker
from crfcore.features.extractor import Extractor
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.lattice.batch import Batch
from crfcore.models.base import Allowed, Arrays, Chunk, Model
from crfcore.models.crf.gram_weights import gather_by_gram
from crfcore.models.crf.parameters import Layout, Pairs
from crfcore.models.labels import Label
from crfcore.models.limits import check_steps
from crfcore.models.state import checked_array, checked_input

if TYPE_CHECKING:
    from crfcore._kernels.interface import WeightTable

SHORT = 100  # tokens; the shortcut holds the GIL
Packed = tuple[bytes, bytes, bytes]


class CRFModel(Model):
    """`weights` is a float64 vector, and `layout` says what each one is for."""

    kind = "crf"

    def __init__(self, labels: list[Label], extractor: Extractor, layout: Layout, weights: Floats) -> None:
        super().__init__(labels, extractor.input, layout.transition_matrix(weights))
        self.extractor, self.layout, self.weights = extractor, layout, weights
        self.has_edges = len(layout.edge.labels) > 0
        self._has_shortcut = self.input.kind == "attributes" and not self.has_edges and not extractor.vectors
        if extractor.template is not None:  # the more tokens at a time, the more of them repeat
            self.chunk_tokens *= 2
        if self.has_edges:  # each token may need a matrix
            self.chunk_tokens = min(self.chunk_tokens, 1 + 2**20 // len(labels) ** 2)

    def pruned(self) -> "CRFModel":
        """The same model without the weights that are 0, and the attributes that are left with none."""
        state, edge, transitions = (part != 0 for part in self.layout.split(self.weights))
        pairs = self.layout.state.select(state), self.layout.edge.select(edge)
        keep: Bools = (np.diff(pairs[0].offsets) > 0) | (np.diff(pairs[1].offsets) > 0)
        kept = [Pairs(p.offsets[np.append(keep, True)], p.labels) for p in pairs]
        layout = Layout(len(self.labels), kept[0], kept[1], self.layout.transitions[transitions])
        extractor = self.extractor if keep.all() else self.extractor.restricted(keep)
        return CRFModel(self.labels, extractor, layout, self.weights[self.weights != 0])

    def lattice(self, sequences: list[Any], first: int) -> Batch:
        extractor = self.extractor
        if extractor.template is None or self.has_edges:
            return self.score(extractor.encode(sequences, first))
        columns = extractor.read_columns(sequences, first)
        offsets, grams = columns.sequence_offsets(), extractor.grams
        return self.batch(
            self._gram_table.score_spans(offsets, grams.lead, grams.find(columns, False)), offsets
        )

    def predict_single(self, sequence: Any, *, allowed: Allowed = None) -> list[Label]:
        found = self.shortcut(sequence) if allowed is None else None
        return found[0] if found else super().predict_single(sequence, allowed=allowed)

    def shortcut(self, sequence: Any) -> tuple[list[Label], Packed] | None:
        """The best labels of a short list of feature dicts, and its rows, with no arrays made on the way.

        None where it cannot tell; the general methods then do, or say what is wrong.
        """
        if not self._has_shortcut or type(sequence) is not list or len(sequence) > SHORT or self.scheme:
            return None
        walker = AttributeWalker(self.extractor.names, False)
        try:
            walker.add(sequence)
        except (TypeError, ValueError):
            return None
        packed = walker.packed()
        labels = kernels.label_sentence(self._state_table, self._prepared, self.labels, *packed)
        return None if labels is None or walker.vectors else (labels, packed)

    def unpack(self, packed: Packed) -> Chunk:
        """The chunk of a sequence that took the shortcut."""
        offsets, ids, values = map(np.frombuffer, packed, (np.int64, np.int32, np.float64))
        sparse = SparseRows(offsets, ids, values if len(values) else None)
        return Chunk([], 0, self.score(Rows(np.array([0, len(offsets) - 1], np.int64), sparse)))

    def score(self, rows: Rows) -> Batch:
        emissions = self._state_table.score(*rows.sparse)
        if rows.dense is not None:
            kernels.multiply_add(emissions, rows.dense, self._dense_weights)
        if not self.has_edges:
            return self.batch(emissions, rows.offsets)
        distinct, kinds = rows.sparse.select(self._is_edge[rows.sparse.ids]).distinct()
        n_labels = len(self.labels)
        check_steps(len(distinct.offsets) - 1, n_labels, rows.offsets)
        matrices = self._edge_table.score(*distinct).reshape(-1, n_labels, emissions.shape[1])
        return self.batch(emissions, rows.offsets, (matrices[..., :n_labels], kinds))

    @cached_property
    def _state_table(self) -> "WeightTable":
        weights = self.layout.split(self.weights)[0]
        return kernels.WeightTable(*self.layout.state, weights, kernels.padded(len(self.labels)))

    @cached_property
    def _gram_table(self) -> "WeightTable":
        grams, width = self.extractor.grams, kernels.padded(len(self.labels))
        spans, (ids, _, numbers, lags) = grams.spans(), grams.links()
        gathered = gather_by_gram(ids, numbers, lags * width, len(spans), *self.layout.state, self.weights)
        return kernels.WeightTable(*gathered, width, spans)

    @cached_property
    def _edge_table(self) -> "WeightTable":
        edge, n_labels, width = self.layout.edge, len(self.labels), kernels.padded(len(self.labels))
        weights = self.layout.split(self.weights)[1]
        return kernels.WeightTable(
            edge.offsets, edge.padded_steps(n_labels, width), weights, n_labels * width
        )

    @cached_property
    def _is_edge(self) -> Bools:
        return np.diff(self.layout.edge.offsets) > 0

    @cached_property
    def _dense_weights(self) -> Floats:
        ids = self.extractor.dense_ids
        offsets = np.append(0, np.cumsum(ids >= 0)).astype(np.int64)
        return self._state_table.score(offsets, ids[ids >= 0], None)

    @cached_property
    def attributes(self) -> list[str]:
        return str(self.extractor.names.pack().data, "utf-8", "surrogateescape").split("\0")[:-1]

    @cached_property
    def state_features(self) -> dict[tuple[str, Label], float]:
        names, labels = self._attributes_of(self.layout.state), self._labels_of(self.layout.state.labels)
        return dict(
            zip(zip(names, labels, strict=True), self.layout.split(self.weights)[0].tolist(), strict=True)
        )

    @cached_property
    def edge_features(self) -> dict[tuple[str, Label, Label], float]:
        steps = map(self._labels_of, np.divmod(self.layout.edge.labels, len(self.labels)))
        keys = zip(self._attributes_of(self.layout.edge), *steps, strict=True)
        return dict(zip(keys, self.layout.split(self.weights)[1].tolist(), strict=True))

    @cached_property
    def transition_features(self) -> dict[tuple[Label, Label], float]:
        keys = zip(*map(self._labels_of, np.divmod(self.layout.transitions, len(self.labels))), strict=True)
        return dict(zip(keys, self.layout.split(self.weights)[2].tolist(), strict=True))

    def _attributes_of(self, pairs: Pairs) -> list[str]:
        return np.array(self.attributes, object)[owners(pairs.offsets)].tolist()

    def _labels_of(self, ids: Ints) -> list[Label]:
        return self._names[ids].tolist()

    def state(self) -> tuple[dict[str, Any], Arrays]:
        extractor, layout = self.extractor, self.layout
        template = extractor.template and extractor.template.text
        values = {"input": list(self.input), "template": template, "vectors": extractor.vectors}
        return values, {
            "attributes": extractor.names.pack(),
            "state_sizes": np.diff(layout.state.offsets).astype(np.int32),
            "state_labels": layout.state.labels,
            "edge_sizes": np.diff(layout.edge.offsets).astype(np.int32)[: None if self.has_edges else 0],
            "edge_steps": layout.edge.labels,
            "transition_steps": layout.transitions.astype(np.int32),
            "weights": self.weights,
        }

    @classmethod
    def from_state(cls, labels: list[Label], values: dict[str, Any], arrays: Arrays) -> Self:
        input, vectors = checked_input(values["input"]), values["vectors"]
        names = StringTable(checked_array(arrays, "attributes", np.uint8, None))
        template = None if values["template"] is None else Template(values["template"])
        if (template is None) != (input.kind in ("attributes", "matrix")):
            raise ValueError("the template does not go with the kind of input")
        if not all(type(size) is int and size >= 0 for size in vectors.values()):
            raise ValueError("a vector has no size")

        def pairs(sizes: str, members: str, n_labels: int) -> Pairs:
            counts = checked_array(arrays, sizes, np.int32, None)
            counts = counts if len(counts) else np.zeros(len(names), np.int32)
            return Pairs.checked(counts, checked_array(arrays, members, np.int32, None), len(names), n_labels)

        n_labels, steps = len(labels), checked_array(arrays, "transition_steps", np.int32, None)
        layout = Layout(
            n_labels,
            pairs("state_sizes", "state_labels", n_labels),
            pairs("edge_sizes", "edge_steps", n_labels**2),
            Pairs.checked(np.array([len(steps)]), steps, 1, n_labels**2).labels,
        )
        weights = checked_array(arrays, "weights", np.float64, layout.size)
        return cls(labels, Extractor(input, names, template, vectors), layout, weights)
