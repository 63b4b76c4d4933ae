"""The ways in which ``crfcore tag`` writes a batch of results."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from crfcore.cli.console import visible
from crfcore.cli.labellings import AnySpan, Labelling, Request, in_characters
from crfcore.io import rewriting
from crfcore.io.corpus import Corpus, texts_of, tokens_of
from crfcore.io.json_writer import dumps
from crfcore.io.proposal.roles import column_for
from crfcore.io.table import DOCUMENT_START, Table
from crfcore.io.writable import as_text

Results = list[list[Labelling]]

_COLOURS = (36, 33, 32, 35, 34, 31)
_DIGITS = 6


def entities(corpus: Corpus, results: Results) -> Iterator[str]:
    """Line, start, end, label and text of each entity; in an n-best list, then rank and probability."""
    for line, text, items, candidates in zip(corpus.lines, texts_of(corpus), corpus.X, results, strict=True):
        clean = text.isprintable()
        for rank, (_, spans, probability) in enumerate(candidates, 1):
            tail = "" if probability is None else f"\t{rank}\t{probability:.{_DIGITS}g}"
            for start, end, label, _ in in_characters(text, items, spans):
                mention = text[start:end] if clean else visible(text[start:end])
                yield f"{line}\t{start}\t{end}\t{_label_cell(label)}\t{as_text(mention)}{tail}\n"


@cache
def _label_cell(label: str | int) -> str:
    return as_text(visible(str(label)))


def words(corpus: Corpus, results: Results) -> Iterator[str]:
    """Each sentence with spaces between its words; in an n-best list, after its probability."""
    for items, candidates in zip(corpus.X, results, strict=True):
        tokens = tokens_of(items)
        for _, spans, probability in candidates:
            if isinstance(tokens, str):
                pieces = [tokens[start:end] for start, end, _, _ in spans]
            else:
                pieces = ["".join(tokens[start:end]) for start, end, _, _ in spans]
            head = "" if probability is None else f"{probability:.{_DIGITS}g}\t"
            yield f"{head}{' '.join(' '.join(pieces).split())}\n"


def columns(corpus: Corpus, results: Results, request: Request) -> Iterator[str]:
    """The input's columns, then the label. Comments stay in their places."""
    table = corpus.table
    notes = {} if table is None else {n: _widened(table, lines) for n, lines in table.notes.items()}
    for number, (rows, candidates) in enumerate(zip(_input_rows(corpus), results, strict=True)):
        for rank, (labels, _, probability) in enumerate(candidates if rows else (), 1):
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
    if _has_attributes(corpus):
        return corpus.y
    return [rewriting.on_one_line(tokens_of(items)) for items in corpus.X]


class OwnFormat:
    """CoNLL-U with the labels in their column, or CSV with one more column."""

    def __init__(self, format: str, labels: Sequence[str | int]) -> None:
        self.format, self.labels = format, [str(label) for label in labels]
        self.column: int | None = None
        self.started = False

    def __call__(self, corpus: Corpus, results: Results) -> Iterator[str]:
        table, y = corpus.table, [candidates[0].labels for candidates in results]
        assert table is not None
        if self.format == "csv":
            yield "\ufeff" * (not self.started) + rewriting.as_csv(table, not self.started, y)
        else:
            self.column = self.column or column_for(table, self.labels)
            yield from rewriting.as_columns(rewriting.relabelled(table, self.column, y))
        self.started = True


def _has_attributes(corpus: Corpus) -> bool:
    return any(isinstance(items[0], dict) for items in corpus.X[:1] if items)


def jsonl(corpus: Corpus, results: Results, request: Request) -> Iterator[str]:
    texts: Sequence[str | None] = [None] * len(corpus.X) if _has_attributes(corpus) else texts_of(corpus)
    records = corpus.records or [{}] * len(corpus.X)
    for line, kept, text, items, candidates in zip(
        corpus.lines, records, texts, corpus.X, results, strict=True
    ):
        record: dict[str, Any] = {"line": line}
        if text is not None:
            record["text"] = text
        if kept:  # the input's keys come first, and keep their values
            record = kept | record | kept
            if text is not None and record["text"] != text:
                record["tagged_text"] = text
        described = [_described(text, items, labelling, request.has_entities) for labelling in candidates]
        record |= {"nbest": described} if request.nbest else described[0]
        yield dumps(record) + "\n"


def _described(text: str | None, items: Any, labelling: Labelling, has_entities: bool) -> dict[str, Any]:
    spans = labelling.spans if text is None else in_characters(text, items, labelling.spans)
    record: dict[str, Any] = {}
    if labelling.probability is not None:
        record["probability"] = float(f"{labelling.probability:.{_DIGITS}g}")
    record["entities" if has_entities else "spans"] = [_span(text, span) for span in spans]
    return record


def _span(text: str | None, span: AnySpan) -> dict[str, Any]:
    record = {"start": span[0], "end": span[1], "label": span[2]}
    if text is not None:
        record["text"] = text[span[0] : span[1]]
    if span[3] is not None:
        record["probability"] = round(span[3], _DIGITS)
    return record


def highlight(corpus: Corpus, results: Results, request: Request, colour: bool) -> Iterator[str]:
    """The text, with ``[mention LABEL start:end]`` for an entity and ``token/LABEL`` for a plain label."""

    def painted(piece: str, style: object) -> str:
        return f"\x1b[{style}m{piece}\x1b[0m" if colour else piece

    for text, items, candidates in zip(texts_of(corpus), corpus.X, results, strict=True):
        for _, spans, probability in candidates:
            if probability is not None:
                yield painted(f"{probability:.4f}  ", 2)
            done = 0
            for start, end, label, _ in in_characters(text, items, spans):
                name, mention = visible(str(label)), visible(text[start:end])
                hue = _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)]
                between = visible(text[done:start])
                if request.has_entities:
                    caption = f"{name} {start}:{end}".lstrip()
                    yield between + painted(f"[{mention}", f"1;{hue}") + painted(f" {caption}]", hue)
                else:
                    yield (between or " " * bool(done)) + mention + painted(f"/{name}", hue)
                done = end
            yield visible(text[done:]) + "\n"
