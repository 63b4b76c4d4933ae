"""Segmented text: one sentence a line, with spaces between its words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from crfcore.io import running_text
from crfcore.io.corpus import Blocks, Corpus, Options
from crfcore.io.text import numbered_lines
from crfcore.schemes.spelling import split_tag


def is_segmentation(labels: Iterable[object]) -> bool:
    """Whether these labels put every token in a span with no type."""
    return all(label != "O" and split_tag(label) == (label, "") for label in labels)


def tags_of(words: Sequence[str]) -> list[str]:
    return list("".join("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E" for word in words))


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    if not options.labelled and options.tokens in ("words", "whitespace"):  # for a model that takes words
        for corpus in running_text.scan(name, blocks, options):
            yield replace(corpus, X=list(map(str.split, corpus.X)), raw=False)
        return
    corpus = Corpus(taken="characters as tokens; labels from the spaces between words")
    for block in blocks:
        for number, line in numbered_lines(*block):
            words = line.lstrip("\ufeff").split()
            if words or not options.labelled:  # results line up with the file
                corpus.X.append(list("".join(words)))
                corpus.y.append(tags_of(words))
                corpus.lines.append(number)
        if options.stream_limit:
            yield corpus
            corpus = Corpus()
    yield corpus
