"""The public readers. Each takes the parts of a `Dialect` as keywords, and proposes the others."""

import warnings
from typing import Any, Literal, overload

from crfcore.io import formats
from crfcore.io.corpus import Corpus, Options, Sequences
from crfcore.io.dialect import Dialect
from crfcore.io.splitting import can_be_split, split_into_characters
from crfcore.io.text import StrPath, name_of


def read_conll(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read columns that tabs or spaces divide.

    ``token_column``, ``label_column`` and ``feature_columns`` count from 0, or are names in a header. An
    item of ``X`` is the token or, if there are features, the list ``[token, *features]``.
    ``tokens="characters"`` splits words into characters, with tags for the same entities.
    """
    return _read(path, "conll", dialect).pair


def read_conllu(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read the words and ``label_column``: by default ``"upos"``, or ``"xpos"`` if only that is filled in."""
    return _read(path, "conllu", dialect).pair


def read_csv(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read a table with a token, or numbers, in each row, and a ``sentence_column`` that groups the rows."""
    return _read(path, "csv", dialect).pair


def read_tagged(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read lines of ``word/tag`` items. ``label_column="compound"`` takes bracketed compounds as entities."""
    return _read(path, "tagged", dialect).pair


def read_jsonl(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read JSON records of tokens and tags, or of texts and spans, which become BIO tags over ``tokens``."""
    return _read(path, "jsonl", dialect).pair


def read_brat(path: StrPath, **dialect: Any) -> tuple[Sequences, Sequences]:
    """Read a ``.ann`` file with its ``.txt``, or a folder of such pairs, as a sequence for each line."""
    return _read(path, "brat", dialect).pair


def read_segmented(path: StrPath, *, encoding: str = "utf-8") -> tuple[Sequences, Sequences]:
    """Read each sentence as its characters, tagged ``B``, ``M``, ``E`` or ``S`` by their place in a word."""
    return _read(path, "segmented", {"encoding": encoding}).pair


@overload
def read_crfsuite(
    path: StrPath, *, return_weights: Literal[False] = ..., **dialect: Any
) -> tuple[Sequences, Sequences]: ...
@overload
def read_crfsuite(
    path: StrPath, *, return_weights: Literal[True], **dialect: Any
) -> tuple[Sequences, Sequences, list[float]]: ...
def read_crfsuite(path: StrPath, *, return_weights: bool = False, **dialect: Any) -> tuple[Any, ...]:
    """Read each item as a dict of attribute values. Repeated attributes add up.

    With ``return_weights``, also return the ``@weight`` of each sequence, to pass as ``sample_weight``.
    """
    corpus = _read(path, "crfsuite", dialect)
    if return_weights:
        return corpus.X, corpus.y, corpus.weights or [1.0] * len(corpus.X)
    if corpus.weights:
        warnings.warn(f"{name_of(path)} weights its sequences; pass return_weights=True", stacklevel=2)
    return corpus.pair


def _read(path: StrPath, format: str, dialect: dict[str, Any]) -> Corpus:
    corpus = formats.read(path, format, Options(**vars(Dialect(**dialect))))[1]
    if dialect.get("tokens") == "characters" and can_be_split(corpus):
        split_into_characters(corpus, name_of(path))
    return corpus
