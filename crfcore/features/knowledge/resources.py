"""What the user gives for outside knowledge, and how it becomes the sources of a model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from crfcore._arrays import Ints
from crfcore.features.inputs import Input, Tokens
from crfcore.features.knowledge.cells import find_words
from crfcore.features.knowledge.clusters import Clusters
from crfcore.features.knowledge.encoder import Encoder, Runtime
from crfcore.features.knowledge.knowledge import KINDS, NO_KNOWLEDGE, Knowledge
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.profiles import Profiles
from crfcore.features.knowledge.source import Entities, Source
from crfcore.features.knowledge.tables import Entries, WordClusters
from crfcore.features.knowledge.vectors import VectorReader, Vectors
from crfcore.schemes import Grammar, marks_entities
from crfcore.schemes.flat import UNLABELLED


@dataclass(frozen=True)
class Resources:
    """Parsed data, or the sources of a model that has been loaded."""

    lexicon: list[Entries | Lexicon] = field(default_factory=list)
    clusters: WordClusters | Clusters | None = None
    vectors: VectorReader | Vectors | None = None
    encoder: str | None = None
    encoder_layer: int | None = None
    runtime: Runtime = field(default_factory=Runtime)
    n_other_vectors: int = 200_000  # kept beside those of the training tokens
    ready: Knowledge = NO_KNOWLEDGE  # another learner's of the same data, in place of all the above

    @property
    def given(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind)]

    def check_input(self, input: Input) -> None:
        if self.given and not isinstance(input, Tokens):
            raise ValueError(
                f"{self.given[0]} needs tokens, but X holds {input.description.partition(':')[0]}: "
                "pass each sequence as a list of str, or as rows of columns with a template"
            )

    def learn(
        self,
        input: Tokens,
        sequences: Iterable[Any],
        label_rows: list[Any],
        previous: Knowledge | None = None,
    ) -> Knowledge:
        """The knowledge for a learner of these sequences. A warm start keeps the `previous` model's."""
        if not self.given and (previous is None or not previous.sources):
            return previous or self.ready
        tokens = replace(input, fold=True).read(sequences)
        spaced = not input.characters
        sources: list[Source] = [
            given if isinstance(given, Lexicon) else Lexicon.of(given, spaced) for given in self.lexicon
        ]
        if any(isinstance(source, Lexicon) and source.spaced != spaced for source in sources):
            raise ValueError(f"lexicon is from a model that does not read {input.name}: pass its file")
        if self.clusters is not None:
            clusters = self.clusters if isinstance(self.clusters, Clusters) else Clusters.of(self.clusters)
            if (find_words(tokens, clusters.words) < 0).all():
                raise ValueError(f"clusters has no cluster for any of the {input.name} in X")
            sources.append(clusters)
        if isinstance(self.vectors, Vectors):
            if self.vectors.products and previous is None:
                raise ValueError(
                    "a saved CRF holds only the product of its vectors and weights: "
                    "to train a new model, set vectors to their file, or to None"
                )
            sources.append(self.vectors)
        elif self.vectors is not None:
            sources.append(Vectors.learn(self.vectors, tokens, input.characters, self.n_other_vectors))
        if self.encoder is not None:
            sources.append(
                Encoder.learn(self.encoder, self.encoder_layer, tokens, input.characters, self.runtime)
            )

        if previous is not None:
            previous = self._continued(previous, sources)
            sources = list(previous.sources)
        entities = _entities(label_rows, tokens.sequence_offsets())
        sources = [source.for_training(tokens, entities) for source in sources]
        if previous is not None:
            return replace(previous, sources=tuple(sources))
        lexicons = [source for source in sources if isinstance(source, Lexicon)]
        if input.characters and (profiles := Profiles.of(lexicons)):
            sources.append(profiles)
        return Knowledge.of(sources, input)

    def _continued(self, previous: Knowledge, sources: list[Source]) -> Knowledge:
        for name in self.given:
            wanted = [source.origin for source in sources if source.kind == name]
            if wanted != [source.origin for source in previous.of_kind(KINDS[name])]:
                raise ValueError(f"warm_start needs the {name} that the model was trained with, or None")
        return previous.running(self.runtime)


def _entities(label_rows: list[Any], offsets: Ints) -> Entities:
    tags = [label if isinstance(label, str) else "" for label in chain.from_iterable(label_rows)]
    numbers = {tag: number for number, tag in enumerate(sorted(set(tags) - {""}))}
    if not marks_entities(list(numbers)):
        none = np.empty(0, np.int64)
        return Entities(none, none, none, [])
    ids = list(map(numbers.get, tags, repeat(UNLABELLED)))
    grammar = Grammar(numbers)
    return Entities(*grammar.spans(ids, offsets), grammar.type_names)
