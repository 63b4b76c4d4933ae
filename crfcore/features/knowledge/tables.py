"""Outside knowledge as the readers give it: a list for each column of a file."""

from typing import NamedTuple

from crfcore._arrays import Floats, Ints


class Entries(NamedTuple):
    """A dictionary. An entry may come more than once."""

    texts: list[str]
    counts: list[int]  # 0 where none is given
    types: list[str]  # "" where none is given


class WordClusters(NamedTuple):
    words: list[str]
    clusters: list[str]
    counts: list[int]  # 0 where none is given


class WordVectors(NamedTuple):
    """Word i has the vector matrix[rows[i]]: pruned tables give one vector to many words."""

    words: list[str]
    rows: Ints
    matrix: Floats
    origin: str  # tells these vectors from others, whichever of them were left out
