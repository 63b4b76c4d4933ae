"""The corpus in JSON records, which hold tokens and tags, or a text and its spans."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crfcore.features.inputs import Row
from crfcore.io import label_studio
from crfcore.io.character_spans import Stored, placed, stored_spans, to_tags
from crfcore.io.corpus import Corpus, Options
from crfcore.io.dialect import advice
from crfcore.io.json_records import Record, Records, dig
from crfcore.io.text import excerpt, fault, place
from crfcore.io.tokens import joined, splitter, starts_in

REJECTED = "record(s) were marked as rejected or ignored and were left out"
_LINES_SHOWN = 10
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")


def select(name: str, records: Records, options: Options) -> Corpus:
    corpus = Corpus(taken=_taken(options), all_records=[record for _, record in records])
    corpus.label_key = None if options.label_column is None else str(options.label_column)
    corpus.raw = not options.labelled and not options.token_column
    split = options.tokenizer.tokens if options.tokenizer else splitter(options.tokens or "words")
    corpus.records, texts = [], []
    remarks = defaultdict(list)
    for number, record in records:
        with on_line(name, number):
            spans, changes = spans_of(record, options) if options.labelled else ([], [])
            if spans is not None:
                text, tokens = text_and_tokens(record, options)
                tokens = tokens if tokens or corpus.raw else split(text)
                if options.labelled and options.span_keys:
                    tags, more = to_tags(text, tokens, placed(spans, text, tokens, options))
                    corpus.y.append(tags)
                    changes += more
                elif options.labelled:
                    corpus.y.append(_tags(record, str(options.label_column), len(tokens)))
                items = _rows(record, tokens, options) if options.feature_columns and tokens else tokens
                corpus.X.append(text if corpus.raw else items)
                corpus.lines.append(number)
                corpus.records.append(record)
                texts.append(text)
        for change in changes:
            remarks[change].append(number)
    corpus.texts = texts if options.text_key or options.span_keys else None
    if remarks:
        counted = [f"{len(lines)} {remark} ({_listed(lines)})" for remark, lines in remarks.items()]
        warnings.warn(f"{name}: {'; '.join(counted)}", stacklevel=7)
    return corpus


def _taken(options: Options) -> str:
    tokens = f"tokens ({options.tokens}) from {options.text_key!r}"
    if options.token_column:
        tokens = f"tokens from {options.token_column!r}"
    features = [f"features from {key!r}" for key in options.feature_columns or ()]
    return "; ".join([tokens, *features, f"labels from {options.label_column!r}"])


@contextmanager
def on_line(name: str, number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise fault(name, number, str(error)) from None


def holds(value: Any, *types: type) -> bool:
    """Whether a value is a list of items of these types."""
    return isinstance(value, list) and set(map(type, value)).issubset(types)


def text_and_tokens(record: Record, options: Options) -> tuple[str, list[str]]:
    """The text, and the record's own tokens: strings, or objects as Prodigy and spaCy write them."""
    text = dig(record, options.text_key) if options.text_key else ""
    tokens = dig(record, str(options.token_column)) if options.token_column else []
    if not isinstance(text, str):
        raise ValueError(f"expected a string under {options.text_key!r}, not {excerpt(text)}")
    if tokens is None and options.text_key:  # this record has only its text
        tokens = []
    if holds(tokens, dict) and all(holds([each.get("start"), each.get("end")], int) for each in tokens):
        tokens = [token for each in tokens if (token := _token(each, text)).strip()]
    if not holds(tokens, str):
        raise ValueError(f"expected a list of strings under {options.token_column!r}, not {excerpt(tokens)}")
    if _NOT_TEXT.search(text or "".join(tokens)):
        raise ValueError("the text holds NUL or half of a surrogate pair")
    if not options.text_key:
        return joined(tokens) if options.span_keys else "", tokens
    try:
        starts_in(text, tokens)
    except ValueError:
        remedy = f"to split it anew, add {advice('tokens', 'words')}"
        raise ValueError(f"the tokens are not those of the text; {remedy}") from None
    return text, tokens


def _token(token: Record, text: str) -> str:
    """A word piece such as ``##ra`` is not in the text as it is spelt."""
    spelt, found = token.get("text"), text[token["start"] : token["end"]]
    return spelt if isinstance(spelt, str) and (not text or spelt == found or spelt in text) else found


def spans_of(record: Record, options: Options) -> tuple[list[Stored] | None, list[str]]:
    """The spans as stored, or None for a record that is not to be learnt from; and remarks."""
    key = str(options.label_column)
    value = dig(record, key)
    remarks: list[str] = []
    if record.get("answer") in ("reject", "ignore"):
        return None, [REJECTED]
    if not options.span_keys:
        return [], []
    if label_studio.is_task(record, key):
        value, remarks = label_studio.spans_of(value)
    elif value is None:  # some tools leave the key out where there are no spans
        value, remarks = [], [f"record(s) had no {key!r} and were read as holding no spans"]
    return None if value is None else list(stored_spans(value, options.span_keys)), remarks


def _tags(record: Record, key: str, length: int) -> list[str | int]:
    tags = dig(record, key)
    if not holds(tags, str, int):
        raise ValueError(f"expected a list of labels under {key!r}, not {excerpt(tags)}")
    if len(tags) != length:
        raise ValueError(f"{length} tokens but {len(tags)} labels")
    return [tag.strip() if isinstance(tag, str) else tag for tag in tags]


def _rows(record: Record, tokens: list[str], options: Options) -> list[Row]:
    """Under each key of the features, a token has one value or a list of them."""
    rows = [Row([token]) for token in tokens]
    for key in options.feature_columns or ():
        values = dig(record, str(key))
        values = values if isinstance(values, list) else []
        cells = [each if isinstance(each, list) else [each] for each in values]
        if len(cells) != len(rows) or not all(holds(each, str, int, float) for each in cells):
            raise ValueError(f"expected strings or numbers for each token under {key!r}")
        for row, each in zip(rows, cells, strict=True):
            row += [str(cell) if type(cell) is int else cell for cell in each]
    return rows


def _listed(numbers: list[int]) -> str:
    lines = list(dict.fromkeys(numbers))
    more = f" and {len(lines) - _LINES_SHOWN} more" if len(lines) > _LINES_SHOWN else ""
    return ", ".join([place(lines[0]), *map(str, lines[1:_LINES_SHOWN])]) + more
