"""The parameters `lexicon`, `clusters` and `vectors` in each of their forms."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from functools import partial
from numbers import Integral
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from crfcore.features.knowledge.clusters import Clusters
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.tables import Entries, WordClusters, WordVectors
from crfcore.features.knowledge.vectors import VectorReader, Vectors
from crfcore.features.knowledge.words import checksum
from crfcore.io.dictionaries import read_clusters, read_dictionary
from crfcore.io.text import StrPath
from crfcore.io.vectors import read_word_vectors

MAX_DICTIONARIES = 32

Dictionary = StrPath | Mapping[str, str | int | None] | Set[str] | Entries
LexiconGiven = Dictionary | Lexicon | list[Dictionary | Lexicon] | None
ClustersGiven = StrPath | Mapping[str, str | int] | WordClusters | Clusters | None
VectorsGiven = StrPath | Mapping[str, ArrayLike] | Vectors | None


def dictionaries(lexicon: LexiconGiven) -> list[Entries | Lexicon]:
    if lexicon is None:
        return []
    if isinstance(lexicon, Entries | Lexicon):
        return [lexicon]
    if not isinstance(lexicon, list | tuple):
        return [entries_of(lexicon)]
    advice = "a list holds several dictionaries, so pass the entries of one as a set"
    if len(lexicon) > MAX_DICTIONARIES:
        raise ValueError(f"lexicon has {len(lexicon):,} items, and the limit is {MAX_DICTIONARIES}: {advice}")
    for given in lexicon:
        if isinstance(given, str) and not os.path.exists(given):
            raise FileNotFoundError(f"lexicon: there is no file {given!r}; {advice}")
    several = cast(list[Dictionary | Lexicon], lexicon)
    return [given if isinstance(given, Lexicon) else entries_of(given) for given in several]


def entries_of(given: Dictionary | Iterable[str]) -> Entries:
    """A file, a mapping from entry to type or count, or entries alone."""
    if isinstance(given, Entries):
        return given
    if isinstance(given, str | os.PathLike):
        return read_dictionary(given)
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise ValueError(
            f"a lexicon must be a path, a mapping from entry to type, or a set, not {given!r:.60}"
        )
    if not isinstance(given, Mapping):
        texts = sorted(_words("lexicon", list(given)))
        return Entries(texts, [0] * len(texts), [""] * len(texts))
    counts = [int(value) if isinstance(value, Integral) else 0 for value in given.values()]
    types = ["" if value is None or isinstance(value, Integral) else value for value in given.values()]
    return Entries(_words("lexicon", given), counts, _words("lexicon's types", types))


def clusters_of(given: ClustersGiven) -> WordClusters | Clusters | None:
    if given is None or isinstance(given, WordClusters | Clusters):
        return given
    if isinstance(given, str | os.PathLike):
        return read_clusters(given)
    if not isinstance(given, Mapping) or not given:
        raise ValueError(f"clusters must be a path or a mapping from word to cluster, not {given!r:.60}")
    names = [str(name) if isinstance(name, Integral) else name for name in given.values()]
    return WordClusters(_words("clusters", given), _words("the clusters' names", names), [0] * len(given))


def vectors_of(given: VectorsGiven, encoding: str) -> VectorReader | Vectors | None:
    if given is None or isinstance(given, Vectors):
        return given
    if isinstance(given, str | os.PathLike):
        return partial(read_word_vectors, given, encoding)
    if not isinstance(given, Mapping) or not given:
        raise ValueError(
            f"vectors must be the path of a text file or a mapping from token to vector, not {given!r:.60}"
        )
    return partial(_mapped_vectors, given)


def _mapped_vectors(given: Mapping[str, ArrayLike], wanted: Callable[[str], bool]) -> WordVectors:
    every_word = _words("vectors", given)
    first = _vector(given, every_word[0], None)
    words = list(filter(wanted, every_word))
    matrix = np.array([_vector(given, word, len(first)) for word in words], np.float32).reshape(
        -1, len(first)
    )
    return WordVectors(words, np.arange(len(words)), matrix, f"{len(given)}:{checksum(first)}")


def _vector(given: Mapping[str, ArrayLike], word: str, size: int | None) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(given[word], np.float32)
    except (TypeError, ValueError):
        vector = np.empty(0, np.float32)
    if (
        vector.ndim != 1
        or not len(vector)
        or len(vector) != (size or len(vector))
        or not np.isfinite(vector).all()
    ):
        raise ValueError(
            f"vectors: the vector of {word!r:.60} is not a row of {size or 'some'} finite numbers"
        )
    return vector


def _words(name: str, items: Collection[object]) -> list[str]:
    words = [item for item in items if isinstance(item, str) and "\0" not in item]
    if len(words) < len(items):
        misfit = next(item for item in items if not isinstance(item, str) or "\0" in item)
        raise ValueError(f"{name}: expected a str with no NUL character, not {misfit!r:.60}")
    return words
