"""The prediction methods as users call them, on the estimators and on `Tagger`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, overload

import numpy as np

from crfcore._arrays import Floats
from crfcore.features.sequences import as_sequence, check_batch
from crfcore.io.phrases import PhraseSource, read_phrases
from crfcore.models.base import Allowed, Model
from crfcore.models.checks import sequence_weights
from crfcore.models.labelled import Sequences
from crfcore.models.labels import Label, labelled_only
from crfcore.models.tagging import Entity, TextModel
from crfcore.models.tokens import as_in_training
from crfcore.schemes import Span
from crfcore.text import Phrases


class CompiledPhrases(NamedTuple):
    source: PhraseSource
    size: int  # of a mapping, which so may grow
    phrases: Phrases


class Predictor(ABC):
    """The methods that `CRF`, `HMM`, `BiLSTMCRF` and `Tagger` share.

    `X` is a list of sequences of the kind that the model was trained on, and `xseq` is one. `allowed` has for
    each sequence None, or for each token None, a label or a set of labels. Under `allowed` or a scheme,
    probabilities are normalised over the legal paths, and a sequence with none is a ValueError.
    """

    n_jobs: int | None
    tokens: str | None
    phrases: PhraseSource | None = None
    _compiled: CompiledPhrases | None = None
    _text_model: TextModel | None = None

    @abstractmethod
    def _fitted(self) -> Model: ...

    def _phrases(self) -> Phrases | None:
        source, compiled = self.phrases, self._compiled
        if source is None:
            return None
        size = len(source) if isinstance(source, Mapping) else 0
        if compiled is None or compiled.source is not source or compiled.size != size:
            compiled = self._compiled = CompiledPhrases(source, size, read_phrases(source))
        return compiled.phrases

    def _for_text(self) -> TextModel:
        model, phrases, known = self._fitted(), self._phrases(), self._text_model
        if known and known.model is model and known.tokens == self.tokens and known.phrases is phrases:
            return known
        known = self._text_model = TextModel(model, self.tokens, phrases)
        return known

    @overload
    def tag(  # type: ignore[overload-overlap]
        self, text: str, *, threshold: float | None = None, probabilities: bool = True
    ) -> list[Entity]: ...
    @overload
    def tag(
        self, text: Iterable[str], *, threshold: float | None = None, probabilities: bool = True
    ) -> list[list[Entity]]: ...
    def tag(
        self, text: str | Iterable[str], *, threshold: float | None = None, probabilities: bool = True
    ) -> list[Entity] | list[list[Entity]]:
        """The entities of a raw text, or a list of them for each of several texts.

        With plain labels, each token is an entity. `threshold` gives the entities that are at least so
        likely, also those off the best path. It is quicker without `probabilities`, which are then None.

        Entities never cross a line break, nor the end of a sentence if training sequences ended there. Of
        those that overlap under a threshold, the likelier stays. A NUL or a lone surrogate is a ValueError.
        """
        if isinstance(text, str):
            return self._for_text().tag_single(text, threshold, probabilities, self.n_jobs)
        return self._for_text().tag(text, threshold, probabilities, self.n_jobs)

    @overload
    def segment(self, text: str) -> list[str]: ...  # type: ignore[overload-overlap]
    @overload
    def segment(self, text: Iterable[str]) -> list[list[str]]: ...
    def segment(self, text: str | Iterable[str]) -> list[str] | list[list[str]]:
        """A segmentation model's words, or another model's tokens; a list for each of several texts."""
        if isinstance(text, str):
            return self._for_text().segment_single(text, self.n_jobs)
        return self._for_text().segment(text, self.n_jobs)

    def predict(self, X: Sequences, *, allowed: Allowed = None) -> np.ndarray:
        """The best labels, as an object array with a list for each sequence."""
        return _object_array(self._fitted().predict(X, allowed=allowed, n_jobs=self.n_jobs))

    def predict_single(self, xseq: Any, *, allowed: Allowed = None) -> list[Label]:
        """The best labels of one sequence."""
        return self._fitted().predict_single(xseq, allowed=allowed)

    def predict_marginals(self, X: Sequences, *, allowed: Allowed = None) -> np.ndarray:
        """A {label: probability} dict for each token, in an array shaped as by `predict`."""
        return _object_array(self._fitted().predict_marginals(X, allowed=allowed, n_jobs=self.n_jobs))

    def predict_marginals_single(self, xseq: Any, *, allowed: Allowed = None) -> list[dict[Label, float]]:
        """A {label: probability} dict for each token of one sequence."""
        return self._fitted().predict_marginals_single(xseq, allowed=allowed)

    def predict_proba(self, X: Sequences, *, allowed: Allowed = None) -> list[Floats]:
        """A (tokens, labels) array of marginals for each sequence; its columns are `classes_`."""
        return self._fitted().predict_proba(X, allowed=allowed, n_jobs=self.n_jobs)

    def predict_nbest(
        self, X: Sequences, n: int, *, allowed: Allowed = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence its `n` best (labels, probability) pairs; fewer if fewer are legal."""
        return self._fitted().predict_nbest(X, n, allowed=allowed, n_jobs=self.n_jobs)

    def predict_spans(
        self, X: Sequences, *, allowed: Allowed = None, threshold: float | None = None
    ) -> list[list[Span]]:
        """The entities of each best labelling, each with the probability of exactly its bounds and type.

        `threshold` gives those that are at least so likely instead, as in `tag`.
        """
        return self._fitted().predict_spans(X, allowed=allowed, n_jobs=self.n_jobs, threshold=threshold)

    def log_probability(self, X: Sequences, y: Sequences, *, allowed: Allowed = None) -> Floats:
        """log P(y | x) for each sequence; -inf where y is illegal.

        y takes the entries of `allowed`, and then stands for all the labellings that agree with it.
        """
        return self._fitted().log_probability(X, y, allowed=allowed, n_jobs=self.n_jobs)

    def score(self, X: Sequences, y: Sequences, sample_weight: Iterable[float] | None = None) -> float:
        """Accuracy on the tokens that have one label in y. `sample_weight` has a weight for each sequence.

        For a model of characters, tagged words are split into them.
        """
        from crfcore.metrics import flat_accuracy_score  # `Tagger` starts sooner without the metrics

        X, y = self._for_scoring(X, y)
        predicted = self._fitted().predict(X, n_jobs=self.n_jobs)
        return flat_accuracy_score(
            *labelled_only(y, predicted), sample_weight=sequence_weights(sample_weight)
        )

    def _for_scoring(self, X: Sequences, y: Sequences) -> tuple[Sequences, Sequences]:
        """Labelled data in the model's own tokens."""
        input = self._fitted().input
        if input.name != "characters":
            return X, y
        check_batch(X, "X", input)
        check_batch(y, "y")
        sequences = [as_sequence(sequence, index, input) for index, sequence in enumerate(X)]
        return as_in_training(input, sequences, list(y), "characters")


def _object_array(rows: list[list[Any]]) -> np.ndarray:
    return np.fromiter(rows, object, len(rows))
