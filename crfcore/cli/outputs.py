"""The ways in which ``crfcore tag`` writes a batch of results."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from crfcore.cli.console import visible
from crfcore.cli.labellings import Labelling, Request, Results, has_tokens
from crfcore.io import rewriting
from crfcore.io.corpus import Corpus, texts_of, tokens_of
from crfcore.io.json_writer import dumps
from crfcore.io.proposal.roles import column_for
from crfcore.io.table import DOCUMENT_START, Table
from crfcore.io.writable import as_text
from crfcore.models.tagging import Entity

_COLOURS = (36, 33, 32, 35, 34, 31)
_DIGITS = 6


def entities(corpus: Corpus, results: Results) -> Iterator[str]:
    """Line, start, end, label and text of each entity; in an n-best list, then rank and probability."""
    for line, candidates in zip(corpus.lines, results, strict=True):
        for rank, (found, probability) in enumerate(candidates, 1):
            if not found:
                continue
            head = f"{line}\t"
            tail = "\n" if probability is None else f"\t{rank}\t{probability:.{_DIGITS}g}\n"
            for start, end, label, mention, _ in found:
                shown = mention if mention.isalnum() else _cell(mention)
                yield f"{head}{start}\t{end}\t{_label_cell(label)}\t{shown}{tail}"


def _cell(text: str) -> str:
    return as_text(text if text.isprintable() else visible(text))


@cache
def _label_cell(label: str | int) -> str:
    return _cell(str(label))


def words(corpus: Corpus, results: Results) -> Iterator[str]:
    """Each sentence with spaces between its words; in an n-best list, after its probability."""
    for candidates in results:
        for found, probability in candidates:
            head = "" if probability is None else f"{probability:.{_DIGITS}g}\t"
            yield f"{head}{' '.join(found)}\n"


def columns(corpus: Corpus, results: Results, request: Request) -> Iterator[str]:
    """The input's columns, then the label. Comments stay in their places."""
    table = corpus.table
    notes = {} if table is None else {n: _widened(table, lines) for n, lines in table.notes.items()}
    for number, (rows, candidates) in enumerate(zip(_input_rows(corpus), results, strict=True)):
        for rank, (labels, probability) in enumerate(candidates if rows else (), 1):
            if request.nbest:
                yield f"# rank = {rank}\n# probability = {probability:.{_DIGITS}g}\n"
            elif probability is not None:
                yield f"# {probability:.6f}\n"
            names = labels if isinstance(labels[0], str) else list(map(str, labels))
            names = names if request.marginals else rewriting.on_one_line(names)
            lines = list(map("\t".join, zip(rows, names, strict=True)))
            yield rewriting.with_notes(lines, notes.get(number, ()) if rank == 1 else ())
    yield rewriting.with_notes([], notes.get(len(results), ()))


def _widened(table: Table, notes: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """A header, a document's mark or a range of words needs a cell in the new column too."""
    widened = []
    for position, note in notes:
        cells = note.split("\t" if "\t" in note else None)
        if cells == table.header:
            note = "\t".join([*cells, "predicted"])
        elif note.startswith(DOCUMENT_START):
            note = "\t".join([*cells, "O"])
        elif len(cells) == table.width and note[0].isdecimal():
            note += "\t_"
        elif not note.startswith("#"):  # the title of a CSV file
            note = f"# {note}"
        widened.append((position, note))
    return widened


def _input_rows(corpus: Corpus) -> Sequence[Sequence[str]]:
    if corpus.table is not None:
        return rewriting.rows_as_text(corpus.table)
    if not has_tokens(corpus):
        return corpus.y
    return [rewriting.on_one_line(tokens_of(items)) for items in corpus.X]


class OwnFormat:
    """CoNLL-U with the labels in their column, or CSV with one more column."""

    def __init__(self, format: str, labels: Sequence[str | int]) -> None:
        self.format, self.labels = format, [str(label) for label in labels]
        self.column: int | None = None
        self.started = False

    def __call__(self, corpus: Corpus, results: Results) -> Iterator[str]:
        table, y = corpus.table, [candidates[0].items for candidates in results]
        assert table is not None
        if self.format == "csv":
            yield "\ufeff" * (not self.started) + rewriting.as_csv(table, corpus.dialect, not self.started, y)
        else:
            self.column = self.column or column_for(table, self.labels)
            yield from rewriting.as_columns(rewriting.relabelled(table, self.column, y))
        self.started = True


def jsonl(corpus: Corpus, results: Results, request: Request) -> Iterator[str]:
    texts: Sequence[str | None] = texts_of(corpus) if has_tokens(corpus) else [None] * len(corpus.X)
    records = corpus.records or [{}] * len(corpus.X)
    for line, kept, text, candidates in zip(corpus.lines, records, texts, results, strict=True):
        record: dict[str, Any] = {"line": line}
        if text is not None:
            record["text"] = text
        if kept:  # the input's keys come first, and keep their values
            record = kept | record | kept
            if text is not None and record["text"] != text:
                record["tagged_text"] = text
        described = [_described(labelling, request.has_tags, text is not None) for labelling in candidates]
        found = {"nbest": described} if request.nbest else described[0]
        replaced = {f"source_{key}": kept[key] for key in found if kept.get(key)}  # such as gold entities
        yield dumps(record | replaced | kept | found) + "\n"


def _described(labelling: Labelling, has_tags: bool, has_text: bool) -> dict[str, object]:
    record: dict[str, object] = {}
    if labelling.probability is not None:
        record["probability"] = float(f"{labelling.probability:.{_DIGITS}g}")
    record["entities" if has_tags else "spans"] = [_span(entity, has_text) for entity in labelling.items]
    return record


def _span(entity: Entity, has_text: bool) -> dict[str, object]:
    record: dict[str, object] = {"start": entity.start, "end": entity.end, "label": entity.label}
    if has_text:
        record["text"] = entity.text
    if entity.probability is not None:
        record["probability"] = round(entity.probability, _DIGITS)
    return record


def highlight(corpus: Corpus, results: Results, request: Request, colour: bool) -> Iterator[str]:
    """The text, with ``[mention LABEL start:end]`` for an entity and ``token/LABEL`` for a plain label."""

    def painted(piece: str, style: object) -> str:
        return f"\x1b[{style}m{piece}\x1b[0m" if colour else piece

    for text, candidates in zip(texts_of(corpus), results, strict=True):
        for found, probability in candidates:
            if probability is not None:
                yield painted(f"{probability:.4f}  ", 2)
            done = 0
            for start, end, label, _, _ in found:
                name, mention = visible(str(label)), visible(text[start:end])
                hue = _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)]
                between = visible(text[done:start])
                if request.has_tags:
                    caption = f"{name} {start}:{end}".lstrip()
                    yield between + painted(f"[{mention}", f"1;{hue}") + painted(f" {caption}]", hue)
                else:
                    yield (between or " " * bool(done)) + mention + painted(f"/{name}", hue)
                done = end
            yield visible(text[done:]) + "\n"
