"""The same entities in the tags of another scheme."""

import warnings

from crfcore.io.corpus import Corpus, Sequences
from crfcore.schemes import Grammar, convert, detect, to_spans
from crfcore.schemes.detection import describe_ill_formed
from crfcore.schemes.flat import LabelIds
from crfcore.schemes.spelling import Spelling, spelling_of


def spelling_in(y: Sequences) -> Spelling:
    return spelling_of({label for labels in y for label in labels})


def in_scheme(y: Sequences, target: str) -> Sequences:
    if detect(y) is None and any(label != "O" for labels in y for label in labels):
        example = next(label for labels in y for label in labels if label != "O")
        raise ValueError(
            f"labels such as {example!r} mark no entities, so they cannot be written as {target}"
        )
    return [convert(tags, None, target) for tags in y]


def change_scheme(corpus: Corpus, target: str) -> None:
    """Convert the tags, and say so wherever that changes what they mean."""
    before, corpus.y = corpus.y, in_scheme(corpus.y, target)
    index = LabelIds()
    ids, offsets = index.encode(before)
    if source := detect(before):
        _, message = describe_ill_formed(Grammar(index.labels, source), ids, offsets)
        if message:
            warnings.warn(f"{message}. They were mended as conlleval reads them", stacklevel=1)
    if target == "IO":
        merged = sum(
            len(to_spans(old)) - len(to_spans(new)) for old, new in zip(before, corpus.y, strict=True)
        )
        if merged:
            warnings.warn(f"IO cannot part adjacent entities of one type: {merged} merged", stacklevel=1)
