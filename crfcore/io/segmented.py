"""Segmented text: one sentence a line, with spaces between its words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from crfcore.io import running_text
from crfcore.io.corpus import Blocks, Corpus, Options, Sequences, tokens_of, whole
from crfcore.io.text import StrPath, excerpt, name_of, numbered_lines, write_text
from crfcore.io.writable import paired, unwritable
from crfcore.schemes import to_spans
from crfcore.schemes.grammar import split_tag

_WORD_AND_TAG = re.compile(r".+[/_][A-Za-z]+")


def read_segmented(path: StrPath, *, encoding: str = "utf-8") -> tuple[Sequences, Sequences]:
    """Read each sentence as its characters, tagged ``B``, ``M``, ``E`` or ``S`` by their place in a word."""
    options = Options(encoding)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    return corpus.X, corpus.y


def write_segmented(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8") -> None:
    """Write characters as the words that their untyped tags mark."""

    def pieces() -> Iterator[str]:
        for number, items, tags in paired(X, y):
            characters = tokens_of(items)
            if not tags:
                raise ValueError(f"sequence {number} is empty, which only JSON Lines can hold")
            for position, (character, tag) in enumerate(zip(characters, tags, strict=True)):
                if not is_segmentation([tag]):
                    raise unwritable(number, position, f"{excerpt(tag)} is not a tag such as B, M, E or S")
                if character.split() != [character]:
                    raise unwritable(number, position, f"a word cannot hold {excerpt(character)}")
            yield " ".join("".join(characters[span.start : span.end]) for span in to_spans(tags)) + "\n"

    write_text(path, pieces(), encoding)


def is_segmentation(labels: Iterable[Any]) -> bool:
    """Whether these labels put every token in a span with no type."""
    return all(label != "O" and split_tag(label) == (label, "") for label in labels)


def tags_of(words: Sequence[str]) -> list[str]:
    return list("".join("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E" for word in words))


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    if not options.labelled and options.tokens in ("words", "whitespace"):  # for a model that takes words
        yield from running_text.scan(name, blocks, replace(options, tokens="whitespace"))
        return
    corpus = Corpus(taken="characters as tokens; labels from the spaces between words")
    sample: list[list[str]] = []
    for block in blocks:
        for number, line in numbered_lines(*block):
            if words := line.lstrip("\ufeff").split():
                corpus.X.append(list("".join(words)))
                corpus.y.append(tags_of(words))
                corpus.lines.append(number)
                if len(sample) < 1000:
                    sample.append(words)
        if not options.labelled:
            yield corpus
            corpus = Corpus()
    if options.labelled and sample:
        _check_segmented(name, sample)
        yield corpus


def _check_segmented(name: str, sentences: list[list[str]]) -> None:
    words = [word for sentence in sentences for word in sentence]
    if len(words) == len(sentences) and sum(map(len, words)) > 4 * len(words):
        problem = "no line has spaces between words"
    elif 2 * sum(bool(_WORD_AND_TAG.fullmatch(word)) for word in words) > len(words):
        problem = f"its words carry tags, as {excerpt(words[0])} does"
    elif all(len(sentence) > 1 and split_tag(sentence[-1]) for sentence in sentences):
        problem = "each line ends in a tag; try --format conll"
    else:
        return
    raise ValueError(f"{name} is not segmented text: {problem}")
