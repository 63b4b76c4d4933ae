"""The ways in which labelled data reads each text that is an entity somewhere in it."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from crfcore.schemes import Span

Reading = tuple[tuple[int, int, str], ...]  # the entities within a text, counted from its start
Place = tuple[int, int]  # a sequence, and a position in it


class Occurrence(NamedTuple):
    start: int
    end: int
    reading: Reading
    places: dict[Reading, list[Place]]  # of every reading of the same text


def occurrences(
    sentences: list[Sequence[Hashable]], entities: list[list[Span]]
) -> list[dict[tuple[int, int], Occurrence]]:
    """For each sentence, such texts by start and end. One that cuts through an entity does not count."""
    texts: dict[tuple[Hashable, ...], dict[Reading, list[Place]]] = {}
    lengths: dict[Hashable, set[int]] = {}  # of the texts that start with a token
    for tokens, spans in zip(sentences, entities, strict=True):
        for span in spans:
            texts[tuple(tokens[span.start : span.end])] = {}
            lengths.setdefault(tokens[span.start], set()).add(span.end - span.start)

    found: list[dict[tuple[int, int], Occurrence]] = [{} for _ in sentences]
    for n, (tokens, spans) in enumerate(zip(sentences, entities, strict=True)):
        inside = {gap for span in spans for gap in range(span.start + 1, span.end)}
        starting = {span.start: span for span in spans}
        for start, token in enumerate(tokens):
            for length in () if start in inside else lengths.get(token, ()):
                end = start + length
                places = texts.get(tuple(tokens[start:end]))
                if places is not None and end <= len(tokens) and end not in inside:
                    within = (starting[t] for t in range(start, end) if t in starting)
                    reading = tuple((s.start - start, s.end - start, s.label) for s in within)
                    places.setdefault(reading, []).append((n, start))
                    found[n][start, end] = Occurrence(start, end, reading, places)
    return found
