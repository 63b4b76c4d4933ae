"""Unlabelled text, one sentence a line."""

from collections.abc import Iterator

from crfcore.io.corpus import Blocks, Corpus, Options


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    """Every line is a sequence, a blank one too, so that results line up with the file."""
    if options.labelled:
        raise ValueError(f"{name}: raw text has no labels")
    for number, block in blocks:
        texts = block[:-1].split("\n")
        yield Corpus(texts, lines=list(range(number, number + len(texts))), texts=texts, raw=True)
