"""The prediction methods, written once for every model."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, partition, split
from crfcore._cached import Cached
from crfcore._state import Arrays, Values
from crfcore._threads import Pool
from crfcore.features.inputs import Input, Tokens
from crfcore.features.knowledge.knowledge import NO_KNOWLEDGE, Knowledge
from crfcore.features.sequences import as_sequence, check_batch, length_of
from crfcore.lattice.batch import Batch, pad, prepare, ranks_needed
from crfcore.models.conventions import Conventions
from crfcore.models.entries import Favours
from crfcore.models.labelled import Labelled, Sequences
from crfcore.models.labels import Label, LabelEncoder
from crfcore.models.limits import check_length, check_lengths
from crfcore.models.results import as_dicts, as_lists, blank_dict
from crfcore.models.spans import check_threshold, entity_spans
from crfcore.models.states import States
from crfcore.schemes import Grammar, Span
from crfcore.text import Tokenizer

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions

T = TypeVar("T")
Allowed = Iterable[Any] | None  # for each sequence None, or for each token None, a label or a set of labels


class Scores(NamedTuple):
    """What a model makes of some sequences. steps[kinds[t]] is added to the transitions into token t."""

    emissions: Floats  # a padded float64 row for each token
    offsets: Ints
    steps: Floats | None = None
    kinds: Ints | None = None


class Chunk:
    """Some consecutive sequences, the first of which has the number `first`, and their lattices."""

    def __init__(self, sequences: list[Any], first: int, batch: Batch, inner: States) -> None:
        self.sequences, self.first, self.batch = sequences, first, batch
        self._inner = inner

    def checked(self, scores: Floats) -> Floats:
        """The sequences' best scores or log Z, unless a sequence has no path."""
        if not all(map(math.isfinite, scores.tolist())):  # quicker than NumPy on one sequence
            index = int(np.isfinite(scores).argmin())
            emissions = self.batch.scores[self.batch.offsets[index] : self.batch.offsets[index + 1]]
            if scores[index] == -np.inf and (emissions < np.inf).all():
                raise ValueError(
                    f"sequence {self.first + index} has no possible labelling: "
                    "the scheme, `allowed` and the model's own zeros leave no path"
                )
            raise ValueError(
                f"sequence {self.first + index} has feature values so large that scores overflow"
            )
        return scores

    def best_path(self) -> Ints:
        """Each token's place in the model's `states`."""
        path, scores = self.batch.viterbi()
        self.checked(scores)
        return path

    def marginals(self) -> Floats:
        """With a column for each of the model's `labels`."""
        log_z, marginals, _ = self.batch.posteriors()
        self.checked(log_z)
        return self._inner.by_label(marginals)


class Model(Cached, ABC):
    """Labels, a scheme, and a way to score sequences. A model never changes, so threads can share it.

    A subclass gives `scores`, `state` and `from_state`.
    """

    kind: ClassVar[str]  # its name in model files
    chunk_tokens = 4096  # about how many are scored at a time
    knowledge = NO_KNOWLEDGE

    def __init__(
        self,
        labels: list[Label],
        input: Input,
        transitions: Floats,
        start: Floats | None = None,
        end: Floats | None = None,
        inner: States | None = None,
    ) -> None:
        self.labels, self.input = labels, input
        self.inner = States(labels) if inner is None else inner
        self.states = self.inner.names  # the label of each of the lattice's columns
        self.transitions, self.start, self.end = transitions, start, end
        self.conventions = Conventions()
        self.scheme: str | None = None

    @abstractmethod
    def scores(self, sequences: list[Any], first: int) -> Scores:
        """The scores of sequences, which errors number from `first`."""

    @abstractmethod
    def state(self) -> tuple[Values, Arrays]:
        """All that `from_state` needs beside the labels: values that JSON can hold, and arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, labels: list[Label], values: Values, arrays: Arrays) -> Self:
        """The inverse of `state`. It trusts nothing: what does not fit together raises ValueError."""

    def batch(self, scores: Scores) -> Batch:
        """The lattices, with the transitions, ends and scheme applied."""
        transitions = (
            self._prepared if scores.steps is None else prepare(scores.steps + self._prepared.matrices)
        )
        batch = Batch(scores.emissions, scores.offsets, transitions, scores.kinds)
        if self._ends is not None:
            batch.add_ends(*self._ends)
        return batch

    def bare_lattice(self) -> Batch:
        """The lattice of two tokens with no emissions, whose scores are so those of starting and ending."""
        return self.batch(Scores(pad(np.zeros((2, len(self.states)))), np.array([0, 2], np.int64)))

    def with_knowledge(self, knowledge: Knowledge) -> Self:
        """This model with more entries, or with its encoder run another way."""
        if knowledge is self.knowledge:
            return self
        model = copy.copy(self)
        model.knowledge = knowledge
        return model

    def favoured(self, sequences: list[Any], scores: Scores) -> Scores:
        """The scores with the bonuses of the names that were added after training."""
        if self._favours is not None:
            self._favours.add(sequences, scores.emissions)
        return scores

    @cached_property
    def _favours(self) -> Favours | None:
        return None if self.knowledge.added is None else Favours(self, self.knowledge.added)

    def following(self, conventions: Conventions, scheme: str | None) -> Self:
        """This model with what was learned of its data, under the estimator's parameter `scheme`."""
        model = copy.copy(self)
        model.conventions = conventions
        model.scheme = conventions.scheme_for(scheme)
        if model.scheme is not None:
            model.grammar = Grammar(model.states, model.scheme)  # labels that do not fit fail now
        return model

    @property
    def tokenizer(self) -> Tokenizer | None:
        return self.conventions.tokenizer

    def with_scheme(self, scheme: str | None) -> Self:
        """This model under another value of that parameter."""
        if (self.conventions.usual_scheme if scheme is None else scheme) == self.scheme:
            return self
        if self.conventions.scheme_for(scheme) == self.scheme:
            return self
        model = self.following(self.conventions, scheme)
        if model.scheme is not None:
            model.grammar.check_has_entities()
            self.conventions.check(model.scheme)
        return model

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar(self.states, self.scheme)

    @cached_property
    def _prepared(self) -> "Transitions":
        legal = True if self.scheme is None else self.grammar.transitions
        return prepare(np.where(legal, self.transitions, -np.inf))

    @cached_property
    def _ends(self) -> list[Floats | None] | None:
        if self.scheme is None:
            return None if self.start is None and self.end is None else [self.start, self.end]
        pairs = [(self.start, self.grammar.start), (self.end, self.grammar.end)]
        return [s if legal.all() else np.where(legal, 0 if s is None else s, -np.inf) for s, legal in pairs]

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.states, object)

    @cached_property
    def _encoder(self) -> LabelEncoder:
        return LabelEncoder(self.labels, grow=False)

    def map(
        self,
        function: Callable[[Chunk], Iterable[T]],
        X: Sequences,
        allowed: Allowed = None,
        n_jobs: int | None = None,
    ) -> list[T]:
        """Score X a chunk at a time, and join what `function` makes of the chunks."""
        sequences, offsets = self._read(X)
        constraints = None if allowed is None else self._constraints(sequences, allowed)

        def work(part: list[Any], first: int) -> Iterable[T]:
            return function(self._chunk(part, first, constraints and constraints[first : first + len(part)]))

        return self._in_parts(work, sequences, offsets, n_jobs)

    def _in_parts(
        self,
        work: Callable[[list[Any], int], Iterable[T]],
        sequences: list[Any],
        offsets: Ints,
        n_jobs: int | None,
    ) -> list[T]:
        n_parts = 1 + int(offsets[-1]) // self.chunk_tokens
        if n_parts == 1:
            return list(work(sequences, 0)) if sequences else []
        with Pool(n_jobs) as pool:
            results = pool.map(
                lambda part: work(sequences[slice(*part)], part[0]), partition(offsets, n_parts)
            )
        return list(chain.from_iterable(results))

    def _read(self, X: Sequences) -> tuple[list[Any], Ints]:
        check_batch(X, "X", self.input)
        sequences = list(X)
        all_lists = set(map(type, sequences)) == {list}  # which need no check
        if not all_lists:
            sequences = [as_sequence(sequence, index, self.input) for index, sequence in enumerate(sequences)]
        offsets = offsets_of(map(len if all_lists else length_of, sequences))
        check_lengths(offsets, len(self.states))
        self.input.check_tokens(sequences)
        return sequences, offsets

    def single(self, sequence: Any, allowed: Allowed = None) -> Chunk:
        """The chunk of one sequence; `allowed` has an entry for each token."""
        sequences = self._checked_single(sequence)
        return self._chunk(sequences, 0, None if allowed is None else self._constraints(sequences, [allowed]))

    def _checked_single(self, sequence: Any) -> list[Any]:
        sequences = [as_sequence(sequence, 0, self.input)]
        check_length(length_of(sequences[0]), len(self.states), 0)
        self.input.check_tokens(sequences)
        return sequences

    def _constraints(self, sequences: list[Any], allowed: Iterable[Any]) -> list[Any]:
        check_batch(allowed, "allowed")
        free = [
            [None] * length_of(sequences[i]) if row is None and i < len(sequences) else row
            for i, row in enumerate(allowed)
        ]
        return self._align(sequences, free, "allowed")[1]

    def _align(self, X: Sequences, y: Sequences, name: str) -> tuple[list[Any], list[Any]]:
        labelled = Labelled(X, y, self.input, names=("X", name))
        return list(labelled), labelled.label_rows

    def _chunk(self, sequences: list[Any], first: int, constraints: list[Any] | None) -> Chunk:
        batch = self.batch(self.scores(sequences, first))
        if constraints:
            batch = batch.restricted(self.inner.mask(self._encoder.targets(constraints, "allowed", first)))
        return Chunk(sequences, first, batch, self.inner)

    def predict(
        self, X: Sequences, *, allowed: Allowed = None, n_jobs: int | None = None
    ) -> list[list[Label]]:
        if allowed is None:
            return self._in_parts(self.best_labels_of, *self._read(X), n_jobs)
        return self.map(self._label_lists, X, allowed, n_jobs)

    def best_labels_of(self, sequences: list[Any], first: int) -> list[list[Label]]:
        """`predict` for one chunk's sequences, which have been checked."""
        return self._label_lists(self._chunk(sequences, first, None))

    def _label_lists(self, chunk: Chunk) -> list[list[Label]]:
        return as_lists(self.states, chunk.best_path(), chunk.batch.offsets)

    def predict_single(self, sequence: Any, *, allowed: Allowed = None) -> list[Label]:
        if allowed is not None:
            return self.best_labels(self.single(sequence, allowed))
        if isinstance(self.input, Tokens):
            return self.best_labels_of(self._checked_single(sequence), 0)[0]
        return self.decode(sequence)[0]

    def decode(self, sequence: Any) -> tuple[list[Label], Callable[[], Chunk]]:
        """The best labels of one sequence, and a way to get its lattice as it is now."""
        chunk = self.single(sequence)
        return self.best_labels(chunk), lambda: chunk

    def best_labels(self, chunk: Chunk) -> list[Label]:
        return self._names[chunk.best_path()].tolist()

    def predict_proba(
        self, X: Sequences, *, allowed: Allowed = None, n_jobs: int | None = None
    ) -> list[Floats]:
        def matrices(chunk: Chunk) -> list[Floats]:
            marginals = np.ascontiguousarray(chunk.marginals())
            return [marginals[start:end] for start, end in pairwise(chunk.batch.offsets.tolist())]

        return self.map(matrices, X, allowed, n_jobs)

    def predict_marginals(
        self, X: Sequences, *, allowed: Allowed = None, n_jobs: int | None = None
    ) -> list[list[dict[Label, float]]]:
        return self.map(self._marginal_dicts, X, allowed, n_jobs)

    def predict_marginals_single(self, sequence: Any, *, allowed: Allowed = None) -> list[dict[Label, float]]:
        return self._marginal_dicts(self.single(sequence, allowed))[0]

    def _marginal_dicts(self, chunk: Chunk) -> list[list[dict[Label, float]]]:
        return as_dicts(self._blank_dict, chunk.marginals(), chunk.batch.offsets)

    @cached_property
    def _blank_dict(self) -> dict[Label, float]:
        return blank_dict(self.labels)

    def predict_nbest(
        self, X: Sequences, n: int, *, allowed: Allowed = None, n_jobs: int | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        def ranked(chunk: Chunk) -> list[list[tuple[list[Label], float]]]:
            paths, scores = chunk.batch.nbest(n)
            log_z = chunk.checked(chunk.batch.log_partition())
            probabilities = np.exp(np.minimum(scores - log_z[:, None], 0)).tolist()
            names, found = self._names[paths], np.count_nonzero(scores > -np.inf, axis=1).tolist()
            bounds = pairwise(chunk.batch.offsets.tolist())
            return [
                list(zip(names[:count, start:end].tolist(), row, strict=False))
                for (start, end), count, row in zip(bounds, found, probabilities, strict=True)
            ]

        sequences, offsets = self._read(X)
        ranks_needed(n, offsets, len(self.states))
        return self.map(ranked, sequences, allowed, n_jobs)

    def predict_spans(
        self,
        X: Sequences,
        *,
        allowed: Allowed = None,
        n_jobs: int | None = None,
        probabilities: bool = True,
        threshold: float | None = None,
    ) -> list[list[Span]]:
        check_threshold(threshold)
        grammar = self.grammar
        type_names = np.array(grammar.type_names, object)

        def spans(chunk: Chunk) -> list[list[Span]]:
            offsets = chunk.batch.offsets
            found = entity_spans(chunk, grammar, threshold, probabilities)
            bounds = np.searchsorted(found.starts, offsets)
            shift = np.repeat(offsets[:-1], np.diff(bounds))
            fields: list[np.ndarray] = [found.starts - shift, found.ends - shift, type_names[found.types]]
            if found.probabilities is not None:
                fields.append(found.probabilities)
            return split(list(map(Span, *(field.tolist() for field in fields))), bounds)

        return self.map(spans, X, allowed, n_jobs)

    def log_probability(
        self, X: Sequences, y: Sequences, *, allowed: Allowed = None, n_jobs: int | None = None
    ) -> Floats:
        """log P(y | x) for each sequence. Partial labels stand for all the paths that agree with them."""
        sequences, rows = self._align(X, y, "y")

        def of(chunk: Chunk) -> Floats:
            batch, first = chunk.batch, chunk.first
            targets = self._encoder.targets(rows[first : first + len(chunk.sequences)], "y", first)
            if targets.n_partial:
                scores = batch.restricted(self.inner.mask(targets)).log_partition()
            else:
                scores = batch.path_scores(self.inner.path(targets.ids, batch.offsets))
            return np.minimum(scores - chunk.checked(batch.log_partition()), 0)

        return np.array(self.map(of, sequences, allowed, n_jobs), np.float64)
