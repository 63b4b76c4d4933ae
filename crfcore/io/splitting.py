"""A corpus of words as a corpus of their characters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crfcore.features.inputs import Input, Tokens
from crfcore.io.corpus import Corpus, input_of, texts_of
from crfcore.models.tokens import by_character


def can_be_split(corpus: Corpus) -> bool:
    return not corpus.raw and any(corpus.X) and input_of(corpus).name in ("words", "columns")


def split_into_characters(corpus: Corpus, name: str) -> None:
    """Carry entities over from words to their characters. The text stays, and the columns go."""
    corpus.texts = texts_of(corpus)
    try:
        corpus.X, corpus.y = by_character(corpus.X, corpus.y)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    corpus.table = corpus.records = None


def as_taken_by(input: Input, corpora: Iterable[Corpus], name: str) -> Iterator[Corpus]:
    """The batches of a file to tag. For a model of characters, they are split from the first one of words."""
    splits, may_start = False, isinstance(input, Tokens) and input.name == "characters"
    for corpus in corpora:
        splits = splits or (may_start and can_be_split(corpus))
        if any(corpus.X) and isinstance(input, Tokens) and input.longest != 1:
            may_start = False  # a later batch may be a few of the long tokens that this model knows
        if splits:
            corpus, records = replace(corpus, y=[]), corpus.records
            split_into_characters(corpus, name)
            corpus.records = records
        yield corpus
