"""A trained CRF: an extractor, and weights for states and transitions."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, owners, tally
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.extractor import Extractor
from crfcore.features.extractors import extractor_from_state
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.knowledge import Knowledge, Reading
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.base import Allowed, Chunk, Model, Scores
from crfcore.models.conventions import OPEN
from crfcore.models.crf.decoder import Decoder
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.scoring import RowScorer, TemplateScorer, scorer_for
from crfcore.models.labels import Label
from crfcore.models.states import States


class CRFModel(Model):
    """`weights` is a float64 vector, and `layout` says what each one is for. Its labels are `states`."""

    kind = "crf"

    def __init__(
        self,
        labels: list[Label],
        extractor: Extractor,
        layout: Layout,
        weights: Floats,
        inner: States | None = None,
    ) -> None:
        transitions, start, end = layout.transition_matrix(weights), None, None
        if inner is not None and not inner.are_labels:
            transitions[~inner.transitions] = -np.inf
            start = np.where(inner.start, 0, -np.inf)
            end = np.where(inner.end, 0, -np.inf)
        super().__init__(labels, extractor.input, transitions, start, end, inner)
        self.extractor, self.layout, self.weights = extractor, layout, weights
        self.has_edges = len(layout.edge.labels) > 0
        if isinstance(extractor, TemplateExtractor):
            self.knowledge = extractor.knowledge
        if isinstance(self.input, Tokens) and not self.knowledge.width:  # in a larger chunk, more repeat
            self.chunk_tokens *= 2
        if self.has_edges:  # each token may need a matrix
            self.chunk_tokens = min(self.chunk_tokens, 1 + 2**20 // len(self.states) ** 2)

    def pruned(self) -> "CRFModel":
        """The same model without the weights that are 0, and the attributes that are left with none."""
        state, edge, transitions = (part != 0 for part in self.layout.split(self.weights))
        pairs = self.layout.state.select(state), self.layout.edge.select(edge)
        keep: Bools = (np.diff(pairs[0].offsets) > 0) | (np.diff(pairs[1].offsets) > 0)
        kept = [Pairs(p.offsets[np.append(keep, True)], p.labels) for p in pairs]
        layout = Layout(len(self.states), kept[0], kept[1], self.layout.transitions[transitions])
        extractor = self.extractor if keep.all() else self.extractor.restricted(keep)
        model = CRFModel(self.labels, extractor, layout, self.weights[self.weights != 0], self.inner)
        return model.following(self.conventions, self.scheme or OPEN)

    def with_knowledge(self, knowledge: Knowledge) -> Self:
        model = super().with_knowledge(knowledge)
        if model is not self and isinstance(self.extractor, TemplateExtractor):
            model.extractor = self.extractor.with_knowledge(knowledge)
        return model

    def merged(self) -> "CRFModel":
        """A model with one state for each label, whose weights are the means over that label's states."""
        if self.inner.are_labels:
            return self
        label_of, n_labels = self.inner.owners, len(self.labels)
        state = self.layout.state
        keys: Ints = owners(state.offsets) * n_labels + label_of[state.labels]
        keys, totals = tally(keys, self.layout.split(self.weights)[0])
        sources, targets = np.nonzero(self.inner.transitions)
        steps = label_of[sources] * n_labels + label_of[targets]
        means = np.bincount(steps, self.transitions[sources, targets]) / np.bincount(steps)
        pairs = Pairs.from_keys(keys, len(state.offsets) - 1, n_labels)
        layout = Layout(n_labels, pairs, self.layout.edge, np.arange(n_labels**2))
        weights = np.concatenate([totals / np.bincount(label_of)[pairs.labels], means])
        return CRFModel(self.labels, self.extractor, layout, weights)

    @cached_property
    def _scorer(self) -> RowScorer | TemplateScorer:
        return scorer_for(self.extractor, self.layout, self.weights)

    @cached_property
    def decoder(self) -> Decoder | None:
        """The quick way to best paths, if the scores come from a template's windows alone."""
        if self.knowledge.width or self.knowledge.added or not isinstance(self._scorer, TemplateScorer):
            return None
        return Decoder(self._scorer.table, self.bare_lattice())

    def best_labels_of(self, sequences: list[Any], first: int) -> list[list[Label]]:
        return self._decoded(sequences, first) or super().best_labels_of(sequences, first)

    def _decoded(self, sequences: list[Any], first: int) -> list[list[Label]] | None:
        if self.decoder is None or not isinstance(self.extractor, TemplateExtractor):
            return None
        return self.decoder.labels(self.extractor.read(sequences, first).columns, self.states)

    def scores(self, sequences: list[Any], first: int) -> Scores:
        return self.favoured(sequences, self._scorer.score(sequences, first))

    def emissions(self, reading: Reading) -> Floats:
        """The scores of tokens that have been read already."""
        return self._scorer.score_reading(reading).emissions

    def predict_single(self, sequence: Any, *, allowed: Allowed = None) -> list[Label]:
        scorer = self._scorer_of_short_lists
        if (
            scorer
            and allowed is None
            and (found := scorer.decode_short(sequence, self._prepared, self.states))
        ):
            return found[0]
        return super().predict_single(sequence, allowed=allowed)

    def decode(self, sequence: Any) -> tuple[list[Label], Callable[[], Chunk]]:
        scorer = self._scorer_of_short_lists
        if scorer and (found := scorer.decode_short(sequence, self._prepared, self.states)):
            labels, rows = found
            return labels, lambda: Chunk([], 0, self.batch(scorer.score_packed(rows)), self.inner)
        return super().decode(sequence)

    @cached_property
    def _scorer_of_short_lists(self) -> RowScorer | None:
        plain_dicts = isinstance(self.extractor, DictExtractor) and not self.extractor.vectors
        is_open = self.scheme is None and self.inner.are_labels
        if plain_dicts and not self.has_edges and is_open and isinstance(self._scorer, RowScorer):
            return self._scorer
        return None

    @cached_property
    def attributes(self) -> list[str]:
        return str(self.extractor.names.pack().data, "utf-8", "surrogateescape").split("\0")[:-1]

    @cached_property
    def state_features(self) -> dict[tuple[str, Label], float]:
        if not self.inner.are_labels:
            return {key: weight for key, weight in self.merged().state_features.items() if weight}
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
        if not self.inner.are_labels:
            return {key: weight for key, weight in self.merged().transition_features.items() if weight}
        keys = zip(*map(self._labels_of, np.divmod(self.layout.transitions, len(self.labels))), strict=True)
        return dict(zip(keys, self.layout.split(self.weights)[2].tolist(), strict=True))

    def _attributes_of(self, pairs: Pairs) -> list[str]:
        return np.array(self.attributes, object)[owners(pairs.offsets)].tolist()

    def _labels_of(self, ids: Ints) -> list[Label]:
        return self._names[ids].tolist()

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = self.extractor.state()
        layout = self.layout
        return values | {"inner_scheme": self.inner.scheme}, arrays | {
            "state_sizes": np.diff(layout.state.offsets).astype(np.int32),
            "state_labels": layout.state.labels,
            "edge_sizes": np.diff(layout.edge.offsets).astype(np.int32)[: None if self.has_edges else 0],
            "edge_steps": layout.edge.labels,
            "transition_steps": layout.transitions.astype(np.int32),
            "weights": self.weights,
        }

    @classmethod
    def from_state(cls, labels: list[Label], values: Values, arrays: Arrays) -> Self:
        extractor = extractor_from_state(values, arrays)
        names = extractor.names

        def pairs(sizes: str, members: str, n_labels: int) -> Pairs:
            counts = checked_array(arrays, sizes, np.int32, None)
            chosen = checked_array(arrays, members, np.int32, None)
            if not len(counts) and not len(chosen):  # zeros that are never written take no memory
                return Pairs(np.zeros(len(names) + 1, np.int64), chosen)
            return Pairs.checked(counts, chosen, len(names), n_labels)

        inner = States(labels, values["inner_scheme"])
        n_labels, steps = len(inner), checked_array(arrays, "transition_steps", np.int32, None)
        layout = Layout(
            n_labels,
            pairs("state_sizes", "state_labels", n_labels),
            pairs("edge_sizes", "edge_steps", n_labels**2),
            Pairs.checked(np.array([len(steps)]), steps, 1, n_labels**2).labels,
        )
        weights = checked_array(arrays, "weights", np.float64, layout.size)
        if len(layout.edge.labels) and not inner.are_labels:
            raise ValueError("a model with several states for a label has no edge features")
        return cls(labels, extractor, layout, weights, inner)
