"""What training data says of its tokens: characters or words, and how to find them in raw text."""

from itertools import accumulate, chain
from typing import Any, NamedTuple

from crfcore.features.inputs import Input, Lengths, Row, Tokens
from crfcore.schemes import detect, from_spans, to_spans
from crfcore.schemes.spelling import spelling_of
from crfcore.text import Tokenizer
from crfcore.text.rules import check_kind


class TokenData(NamedTuple):
    input: Tokens
    sequences: list[Any]
    label_rows: list[Any]


def read_tokens(input: Tokens, sequences: list[Any], label_rows: list[Any], kind: str | None) -> TokenData:
    """`kind` is the parameter `tokens`. Where it asks for characters, words are split into them."""
    lengths = Lengths.of(input.read(sequences))
    if kind == "characters" and not input.suited_to(lengths).characters:
        sequences, label_rows = by_character(sequences, label_rows)
        return read_tokens(Tokens(fold=input.fold), sequences, label_rows, kind)
    return TokenData(suited(input, lengths, kind), sequences, label_rows)


def as_in_training(
    input: Input, sequences: list[Any], label_rows: list[Any], kind: str | None
) -> tuple[list[Any], list[Any]]:
    """Further labelled data for a model of this input, with words split where `read_tokens` splits them."""
    if kind != "characters" or not isinstance(input, Tokens) or input.longest != 1:
        return sequences, label_rows
    items = list(chain.from_iterable(sequences))
    are_tokens = all(isinstance(item, str | Row) for item in items)
    if are_tokens and any(isinstance(item, Row) or len(item) > 1 for item in items):
        return by_character(sequences, label_rows)
    return sequences, label_rows


def suited(input: Tokens, lengths: Lengths, kind: str | None) -> Tokens:
    if kind is None:
        return input.suited_to(lengths)
    check_kind(kind)
    return input.suited_to(lengths, characters=kind == "characters")


def learn_tokenizer(input: Tokens, sequences: list[Any], kind: str | None) -> Tokenizer | None:
    """None for rows of columns, which raw text does not hold."""
    if input.n_columns:
        return None
    if kind is None and input.characters:
        kind = "characters"
    tokenizer = Tokenizer.learn(sequences, kind)
    if tokenizer.kind == "characters" and not input.characters:  # a warm start on few, short words
        return Tokenizer.learn(sequences, "words")
    return tokenizer


def by_character(sequences: list[Any], label_rows: list[Any]) -> tuple[list[Any], list[Any]]:
    """The characters of words, or of the first cells of rows, with tags for the same entities."""
    words = [[item if isinstance(item, str) else str(item[0]) for item in items] for items in sequences]
    characters = [list("".join(row)) for row in words]
    if not label_rows:
        return characters, label_rows
    has_tags = all(isinstance(label, str) for row in label_rows for label in row)
    scheme = detect(label_rows) if has_tags else None
    if has_tags and all(label == "O" for row in label_rows for label in row):
        scheme = "BIO"
    if scheme is None:
        raise ValueError("plain labels on words, or partial ones, cannot be carried over to characters")
    if list(map(len, words)) != list(map(len, label_rows)):
        raise ValueError("X and y differ in their sequences' number or lengths; each word needs one tag")
    spelling = spelling_of({label for row in label_rows for label in row})
    rows = []
    for row, tags in zip(words, label_rows, strict=True):
        starts = [0, *accumulate(map(len, row))]
        spans = [(starts[span.start], starts[span.end], span.label) for span in to_spans(tags)]
        rows.append(from_spans(spans, starts[-1], scheme, spelling))
    return characters, rows
