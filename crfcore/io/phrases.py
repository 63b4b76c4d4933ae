"""The parameter `phrases` in each of its forms."""

import os
from collections.abc import Mapping

from crfcore.text import Phrases

PhraseSource = Mapping[str, str | None] | str | os.PathLike[str]


def read_phrases(source: PhraseSource) -> Phrases:
    """A mapping from text to type, or a file in the form of jieba's dictionaries."""
    if isinstance(source, Mapping):
        return Phrases(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"phrases must be a mapping from text to type, or a path, not {source!r:.60}")
    from crfcore.io.dictionaries import read_dictionary  # prediction starts sooner without it

    entries = read_dictionary(source)
    try:
        return Phrases(dict(zip(entries.texts, entries.types, strict=True)))
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)}: {error}") from None
