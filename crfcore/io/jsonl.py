"""JSON Lines: a record for each sequence, holding tokens and tags, or a text and its spans."""

import json
import re
import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

from crfcore.features.inputs import Row
from crfcore.io.character_spans import parse_spans, to_tags
from crfcore.io.corpus import Blocks, Corpus, Options, Sequences, whole
from crfcore.io.json_records import Record, Records, records_in
from crfcore.io.labels import CHOOSE_LABELS, check_tags, named
from crfcore.io.text import StrPath, excerpt, fault, name_of, write_text
from crfcore.io.tokens import splitter, starts_in, usual_tokens
from crfcore.io.writable import rows_of
from crfcore.schemes import to_spans

_TOKEN_KEYS = ("tokens", "words", "token", "chars", "characters", "sentence", "text")
_TAG_KEYS = ("ner_tags", "tags", "labels", "label", "ner", "tag", "pos_tags", "upos", "chunk_tags")
_TEXT_KEYS = ("text", "data", "content", "sentence")
_SPAN_KEYS = ("entities", "ents", "spans", "label", "labels", "annotations")
_LINES_SHOWN = 10
_UNSAFE = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_jsonl(
    path: StrPath,
    *,
    encoding: str = "utf-8",
    tokens: str | None = None,
    token_column: str | None = None,
    label_column: str | None = None,
    label_names: Sequence[str] | None = None,
) -> tuple[Sequences, Sequences]:
    """Read tokens and tags (Hugging Face), or texts with character spans (doccano, spaCy, CLUENER).

    ``token_column`` and ``label_column`` name the keys where the usual ones do not fit, and ``label_names``
    names numbered tags. Texts get BIO tags over ``tokens``: ``"characters"``, ``"words"`` or
    ``"whitespace"``, by default characters for Chinese and words otherwise. Of overlapping spans the longest
    stays, and a span that cuts a token is widened; one warning counts both.
    """
    options = Options(encoding, token_column, label_column, label_names=label_names, tokens=tokens)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    return corpus.X, corpus.y


def write_jsonl(
    path: StrPath,
    X: Iterable[Any],
    y: Iterable[Any],
    *,
    encoding: str = "utf-8",
    texts: Iterable[str] | None = None,
) -> None:
    """Write ``tokens``, ``tags`` and, for column rows, ``features``.

    Given the ``texts`` that the tokens were split from, write ``text`` and ``label`` as doccano does.
    """
    write_text(path, (dumps(record) + "\n" for record in to_records(X, y, texts)), encoding)


def to_records(X: Iterable[Any], y: Iterable[Any], texts: Iterable[str] | None) -> Iterator[Record]:
    sources = None if texts is None else list(texts)
    for number, rows in rows_of(X, y):
        tokens, tags = [row[0] for row in rows], [row[-1] for row in rows]
        record: Record = {"tokens": tokens, "tags": tags}
        if sources is not None:
            try:
                starts = starts_in(sources[number], tokens)
            except (IndexError, ValueError):
                raise ValueError(f"the tokens of sequence {number} are not in texts[{number}]") from None
            spans = [
                [starts[span.start], starts[span.end - 1] + len(tokens[span.end - 1]), span.label]
                for span in to_spans(tags)
            ]
            record = {"text": sources[number], "label": spans}
        if rows and len(rows[0]) > 2:
            record["features"] = [row[1:-1] for row in rows]
        yield record


_encode = json.JSONEncoder(ensure_ascii=False).encode


def dumps(record: Record) -> str:
    """A record on one line, in a form that UTF-8 can hold."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(record))


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    batches: Iterable[Records] = records_in(name, blocks)
    if options.labelled:
        batches = [list(chain.from_iterable(batches))]
    for records in filter(None, batches):
        token_key = _find_key(records, _TOKEN_KEYS, options.token_column, _is_strings)
        tag_key = _find_key(records, _TAG_KEYS, options.label_column, _is_tags)
        text_key = _find_key(records, _TEXT_KEYS, options.token_column, lambda value: isinstance(value, str))
        if token_key and (tag_key or not text_key):
            yield _from_tokens(name, records, token_key, tag_key, options)
        elif text_key:
            yield _from_texts(name, records, text_key, options)
        else:
            wanted = repr(options.token_column) if options.token_column else '"tokens" or "text"'
            problem = f"expected {wanted} among the keys {excerpt(list(records[0][1]))}"
            raise fault(name, records[0][0], f"{problem}; name the key with --token-column")


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {str}


def _is_tags(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) <= {str, int}


def _is_spans(value: Any) -> bool:
    return bool(value) and isinstance(value, list | dict) and not _is_tags(value)


def _find_key(records: Records, usual: Sequence[str], given: Any, fits: Any) -> str | None:
    """The likeliest key under which some record has a fitting value."""
    keys = usual if given is None else [given]
    return next((key for key in keys if any(fits(record.get(key)) for _, record in records)), None)


def _no_labels(name: str, records: Records, options: Options) -> ValueError:
    wanted = f"under {options.label_column!r}" if options.label_column else "under the usual keys"
    problem = f"found no tags or spans {wanted}; the keys are {excerpt(list(records[0][1]))}"
    return fault(name, records[0][0], f"{problem}. {CHOOSE_LABELS}")


def _check_text(name: str, number: int, text: str) -> None:
    if _SURROGATE.search(text) or "\0" in text:
        raise fault(name, number, "the text holds NUL or half of a surrogate pair")


def _from_tokens(
    name: str, records: Records, token_key: str, tag_key: str | None, options: Options
) -> Corpus:
    if options.labelled and not tag_key:
        raise _no_labels(name, records, options)
    corpus = Corpus(taken=f"tokens from {token_key!r}; labels from {tag_key!r}", label_key=tag_key)
    corpus.records = [record for _, record in records]
    wanted = options.n_columns != 1 and (options.feature_columns is None or bool(options.feature_columns))
    with_features = wanted and _find_key(records, ["features"], None, lambda v: _is_spans(v) and _is_rows(v))
    for number, record in records:
        tokens, tags = record.get(token_key), record.get(tag_key or "")
        if not (tokens == [] or _is_strings(tokens)):
            raise fault(
                name, number, f"expected a list of strings under {token_key!r}, not {excerpt(tokens)}"
            )
        assert tokens is not None
        _check_text(name, number, "".join(tokens))
        if options.labelled:
            if not (tags == [] or _is_tags(tags)):
                raise fault(name, number, f"expected a list of labels under {tag_key!r}, not {excerpt(tags)}")
            assert tags is not None
            if len(tags) != len(tokens):
                raise fault(name, number, f"{len(tokens)} tokens but {len(tags)} labels")
            corpus.y.append(tags)
        if with_features and tokens:
            features = record.get("features")
            if not _is_rows(features) or len(record["features"]) != len(tokens):
                raise fault(name, number, "expected a list of strings for each token under 'features'")
            tokens = [Row([token, *row]) for token, row in zip(tokens, record["features"], strict=True)]
        corpus.X.append(tokens)
        corpus.lines.append(number)
    if with_features:
        corpus.taken += "; features from 'features'"
    if options.labelled:
        _settle_labels(name, corpus, options)
    return corpus


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_strings, value))


def _settle_labels(name: str, corpus: Corpus, options: Options) -> None:
    offsets = [0, *accumulate(map(len, corpus.y))]

    def line_of(token: int) -> int:
        return corpus.lines[bisect_right(offsets, token) - 1]

    labels = [label.strip() if isinstance(label, str) else label for label in chain.from_iterable(corpus.y)]
    labels = named(labels, options.label_names, name, line_of)
    for token, label in enumerate(labels):
        if label == "" or type(label) is not type(labels[0]):
            problem = f"the label {label!r} is empty, or numbers and strings are mixed"
            raise fault(name, line_of(token), problem)
    if options.label_column is None:
        check_tags(labels, name, line_of)
    corpus.y = [labels[start : start + len(tags)] for start, tags in zip(offsets, corpus.y, strict=False)]


def _from_texts(name: str, records: Records, text_key: str, options: Options) -> Corpus:
    span_key = _find_key(records, _SPAN_KEYS, options.label_column, _is_spans)
    span_key = span_key or _find_key(records, _SPAN_KEYS, options.label_column, lambda v: v in ([], {}))
    if options.labelled and not span_key:
        raise _no_labels(name, records, options)
    for number, record in records:
        if not isinstance(text := record.get(text_key), str):
            raise fault(name, number, f"expected a string under {text_key!r}, not {excerpt(text)}")
        _check_text(name, number, text)
    kind = options.tokens or usual_tokens(record[text_key] for _, record in records)
    split = splitter(kind)
    texts: list[str] = []
    corpus = Corpus(taken=f"tokens ({kind}) from {text_key!r}; labels from {span_key!r}", texts=texts)
    corpus.records, corpus.label_key = [], span_key
    remarks = defaultdict(list)
    for number, record in records:
        text = record[text_key]
        tokens = split(text)
        if options.labelled:
            if record.get("answer") in ("reject", "ignore"):
                remarks["record(s) were marked as rejected or ignored and were left out"].append(number)
                continue
            # Some tools leave the key out where there are no spans.
            keys = [span_key or "", *(_SPAN_KEYS if options.label_column is None else ())]
            stored = next((record[key] for key in keys if _is_spans(record.get(key))), record.get(keys[0]))
            if stored is None:
                remarks[f"record(s) had no {span_key!r} and were read as holding no spans"].append(number)
            try:
                tags, changes = to_tags(text, tokens, parse_spans([] if stored is None else stored, text))
            except ValueError as error:
                raise fault(name, number, str(error)) from None
            for change in changes:
                remarks[change].append(number)
            corpus.y.append(tags)
        corpus.X.append(tokens)
        corpus.lines.append(number)
        corpus.records.append(record)
        texts.append(text)
    if remarks:
        counted = [f"{len(lines)} {remark} ({_listed(lines)})" for remark, lines in remarks.items()]
        warnings.warn(f"{name}: {'; '.join(counted)}", stacklevel=5)
    return corpus


def _listed(numbers: list[int]) -> str:
    lines = list(dict.fromkeys(numbers))
    more = f" and {len(lines) - _LINES_SHOWN} more" if len(lines) > _LINES_SHOWN else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_LINES_SHOWN]))}{more}"
