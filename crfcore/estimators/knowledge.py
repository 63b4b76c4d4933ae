"""What the estimators that take outside knowledge share."""

import os
from collections.abc import Iterable
from typing import Any, Self

from crfcore.estimators.base import M, SequenceLabeller
from crfcore.features.knowledge.clusters import Clusters
from crfcore.features.knowledge.encoder import Runtime
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.resources import Resources
from crfcore.features.knowledge.vectors import Vectors
from crfcore.io import resources
from crfcore.io.model_file import SavedModel
from crfcore.io.resources import ClustersGiven, Dictionary, LexiconGiven, VectorsGiven
from crfcore.io.text import StrPath
from crfcore.models import checks
from crfcore.models.entries import with_entries

UNSAVED = frozenset({"lexicon", "clusters", "vectors", "vectors_encoding", "device"})


class KnowingLabeller(SequenceLabeller[M]):
    """A loaded estimator has its model's own tables in place of the files that they came from."""

    lexicon: LexiconGiven
    clusters: ClustersGiven
    vectors: VectorsGiven
    vectors_encoding: str
    encoder: StrPath | None
    encoder_layer: int | None
    device: Any  # whatever torch takes for one
    verbose: bool

    def add_entries(self, entries: Dictionary | Iterable[str]) -> Self:
        """Teach the fitted model new names, without training. They are saved with it, until the next `fit`.

        `entries` is a mapping from entry to type, a set of entries, or the path of a dictionary. One of the
        model's entity types raises the odds of such an entity, most for a long entry, and no type does so for
        whichever fits best. An entry with a type of the model's `lexicon` joins that dictionary.
        """
        self._model = with_entries(self._fitted(), resources.entries_of(entries))
        return self

    def _resources(self) -> Resources:
        layer = self.encoder_layer
        if layer is not None:
            layer = checks.whole("encoder_layer", layer, least=-1000, most=1000)
            if self.encoder is None:
                raise ValueError("encoder_layer needs an encoder")
        runtime = self._runtime()
        return Resources(
            resources.dictionaries(self.lexicon),
            resources.clusters_of(self.clusters),
            resources.vectors_of(self.vectors, self.vectors_encoding),
            runtime.location,
            layer,
            runtime,
        )

    def _runtime(self) -> Runtime:
        if not isinstance(self.encoder, str | os.PathLike | None) or self.encoder == "":
            raise ValueError(f"encoder must be a Hugging Face name or a folder, not {self.encoder!r:.60}")
        location = None if self.encoder is None else os.fspath(self.encoder)
        return Runtime(location, str(self.device), self.n_jobs, bool(self.verbose))

    def _fitted(self) -> M:
        model = super()._fitted()
        if model.knowledge.width:
            self._model = model = model.with_knowledge(model.knowledge.running(self._runtime()))
        return model

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        estimator, knowledge = super()._from_saved(saved), saved.model.knowledge
        estimator.lexicon = [*knowledge.of_kind(Lexicon)] or None
        estimator.clusters = next(iter(knowledge.of_kind(Clusters)), None)
        estimator.vectors = next(iter(knowledge.of_kind(Vectors)), None)
        return estimator
