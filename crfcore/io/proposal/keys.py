"""Where JSON records keep their text, tokens and labels, and what the offsets of their spans count."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from types import NoneType
from typing import Any

from crfcore.io import label_studio
from crfcore.io.character_spans import in_code_points
from crfcore.io.corpus import Options
from crfcore.io.dialect import CHOICES, advice
from crfcore.io.json_records import Records, dig
from crfcore.io.jsonl import holds, on_line, spans_of, text_and_tokens
from crfcore.io.text import excerpt, fault
from crfcore.io.tokens import usual_tokens

# The keys of Hugging Face, doccano, Label Studio, Prodigy, spaCy, Rasa, CLUENER, CMeEE and CCKS.
RECORDS = ("rasa_nlu_data.common_examples", "paragraphs.sentences", "annotations", "examples", "data")
TEXT = ("text", "data", "data.text", "content", "sentence", "originalText")
TOKENS = ("tokens", "words", "token", "chars", "characters", "sentence", "text", "tokens.orth")
TAGS = ("ner_tags", "tags", "labels", "label", "ner", "tag", "pos_tags", "upos", "chunk_tags", "tokens.ner")
SPANS = ("entities", "ents", "spans.sc", "spans", "label", "labels", "annotations", "completions", "ner")
START = ("start", "start_offset", "start_char", "start_idx", "start_pos", "begin")
END = ("end", "end_offset", "end_char", "end_idx", "end_pos")
TYPE = ("label", "labels", "type", "label_type", "tag", "entity_type", "entity_group", "entity")
MENTION = ("text", "mention", "word", "span", "entity")  # Rasa's `value` is a synonym

_SAMPLE_RECORDS = 200


def propose_records_key(records: Records) -> str | None:
    """Where the records lie within another, as Rasa's do."""
    first = records[0][1]
    if (
        any(isinstance(dig(first, key), str) for key in TEXT)
        or "tokens" in first
        or isinstance(first.get("data"), dict)
    ):
        return None
    return next(
        (key for key in RECORDS if (value := dig(first, key)) and holds(value, dict, list, NoneType)), None
    )


def may_hold_spans(records: Records) -> bool:
    return not any(value and holds(value, str, int) for value in (dig(records[0][1], key) for key in TAGS))


def propose_keys(name: str, records: Records, given: Options) -> Options:
    def fitting(usual: Iterable[str], chosen: object, fits: Callable[[Any], object]) -> list[str]:
        """The keys under which some record has a fitting value, the likeliest first."""
        keys = [
            key
            for key in (usual if chosen is None else [str(chosen)])
            if key in present or key.partition(".")[0] in present
        ]
        return [key for key in keys if any(fits(dig(record, key)) for _, record in records)]

    def ask(problem: str, remedy: str) -> ValueError:
        return fault(name, line, f"{problem}; the keys are {excerpt(list(first), 200)}. {remedy}")

    line, first = records[0]
    present = set().union(*(record for _, record in records))
    inner = [f"data.{key}" for key in first["data"]] if isinstance(first.get("data"), dict) else []
    texts = fitting(TEXT, given.text_key or given.token_column, lambda value: isinstance(value, str))
    if (
        not texts
        and not given.text_key
        and len(found := fitting(inner, None, lambda value: isinstance(value, str))) == 1
    ):
        texts = found
    tokens = fitting(TOKENS, given.token_column, lambda value: value and holds(value, str))
    if not texts and not tokens:
        for key in fitting(
            [*inner, *first], None, lambda value: isinstance(value, str) or (value and holds(value, str))
        )[-1:]:
            raise ask("found no text or tokens", f"Name their key, as in {advice('token_column', key)}")
        lists = fitting(first, None, lambda value: value and holds(value, dict, list)) or ["KEY"]
        raise ask(
            "found no text or tokens", f"If the records lie within, add {advice('records_key', lists[0])}"
        )

    tags = fitting(TAGS, given.label_column, lambda value: value and holds(value, str, int)) if tokens else []
    spans = fitting(SPANS, given.label_column, _is_spans)
    spans = [key for key in spans if f"{key}.sc" not in spans]
    if given.labelled and len(tags[:1] + spans) > 1:
        choices = " or ".join(advice("label_column", key) for key in tags[:1] + spans)
        raise ask("more than one key holds labels", f"Choose with {choices}")
    if tags or (tokens and not texts and not spans and not given.labelled):
        features = given.feature_columns
        if features is None:
            features = fitting(
                ["features"] * (given.n_columns != 1), None, lambda value: value and holds(value, list)
            )
        return replace(
            given,
            token_column=tokens[0],
            text_key=None,
            label_column=next(iter(tags), None),
            feature_columns=features,
            span_keys=None,
        )

    spans = spans or fitting(SPANS, given.label_column, lambda value: value in ([], {}))
    if given.labelled and not spans:
        likely = (
            fitting(first, None, _is_spans)
            or [key for key in first if isinstance(first[key], list) and key not in tokens]
            or ["KEY"]
        )
        raise ask("found no tags or spans", f"Name their key, as in {advice('label_column', likely[0])}")
    # A tool's own tokens are those that its spans were drawn on.
    if given.tokens is None or (given.tokens == "words" and given.known_labels) or not texts:
        tokens = tokens or fitting(
            ["tokens"], None, lambda value: isinstance(value, list) and dig(value, "start")
        )
    else:
        tokens = []
    options = replace(
        given,
        token_column=next(iter(tokens), None),
        text_key=next(iter(texts), None),
        label_column=next(iter(spans), None),
    )
    if not tokens and given.tokens is None:
        options = replace(
            options,
            tokens=usual_tokens(
                text for _, record in records if isinstance(text := dig(record, options.text_key), str)
            ),
        )
    if not given.labelled:
        return options
    return _settle_offsets(
        name, records, replace(options, span_keys=given.span_keys or _span_keys(name, records, spans[0]))
    )


def _is_spans(value: object) -> bool:
    return bool(value) and (
        holds(value, dict, list) or (isinstance(value, dict) and holds(list(value.values()), dict))
    )


def _span_keys(name: str, records: Records, key: str) -> Sequence[str]:
    for line, record in records:
        value = dig(record, key)
        value = label_studio.spans_of(value)[0] if label_studio.is_task(record, key) else value
        if value and holds(value, dict):
            found = [next((key for key in keys if key in value[0]), "") for keys in (START, END, TYPE)]
            if not all(found):
                numbers = [key for key in value[0] if type(value[0][key]) is int and key != "id"]
                words = [key for key in value[0] if type(value[0][key]) is str and key != "id"]
                guess = [
                    usual or next(iter(keys), "KEY")
                    for usual, keys in zip(found, [numbers, numbers[1:], words], strict=True)
                ]
                problem = f"a span needs a start, an end and a type, and has {excerpt(list(value[0]), 200)}"
                raise fault(name, line, f"{problem}. Name those three, as in {advice('span_keys', guess)}")
            return found + [key for key in MENTION if key in value[0] and key not in found][:1]
    return START[0], END[0], TYPE[0], MENTION[0]


def _settle_offsets(name: str, records: Records, options: Options) -> Options:
    """Stored mentions settle the ends and the unit. Without them, the unit must make likelier mentions."""
    declared = next(
        (record["offsets"] for _, record in records if record.get("offsets") in CHOICES["offsets"]), None
    )
    unit = options.offsets or declared
    units = [str(unit)] if unit else list(CHOICES["offsets"][: 2 + bool(options.token_column)])
    readings = list(product([options.ends] if options.ends else CHOICES["ends"], units))
    matched: Counter[tuple[str, str]] = Counter()
    certain, doubtful = set(), []
    for index, (line, record) in enumerate(records):
        with on_line(name, line):
            text, tokens = text_and_tokens(record, options)
            if index >= _SAMPLE_RECORDS and matched and max(text, default="") <= "\uffff":
                continue
            spans = spans_of(record, options)[0] or []
        wide = max(text, default="") > "\uffff"
        bounds = [
            in_code_points(spans, text, tokens, ends, unit if wide or unit != "utf-16" else None)
            for ends, unit in readings
        ]
        for span, places in zip(spans, zip(*bounds, strict=True), strict=True):
            if span.mention is not None:
                matched.update(
                    reading
                    for reading, (start, end) in zip(readings, places, strict=True)
                    if text[start:end] == span.mention
                )
            elif len(set(places[: len(units)])) == 1:
                certain.add(text[slice(*places[0])])
            else:
                doubtful.append((line, text, places[: len(units)]))
    if matched or not doubtful:
        ends, unit = max(readings, key=matched.__getitem__)
        return replace(options, ends=ends, offsets=unit)

    votes = [0] * len(units)
    for _, text, places in doubtful:
        scores = [_plausibility(text, start, end, certain) for start, end in places]
        best = {place for place, score in zip(places, scores, strict=True) if score == max(scores)}
        for index, place in enumerate(places):
            votes[index] += place not in best
    index = votes.index(min(votes))
    rivals = [
        other
        for other in range(len(units))
        if votes[other] <= 4 * votes[index]
        and any(places[other] != places[index] for _, _, places in doubtful)
    ]
    if rivals:
        line, text, places = next(each for each in doubtful if each[2][index] != each[2][rivals[0]])
        choices = [
            f"{excerpt(text[slice(*places[n])])} with {advice('offsets', units[n])}"
            for n in (index, rivals[0])
        ]
        raise fault(name, line, f"what do the offsets count? A span is {', or '.join(choices)}")
    return replace(options, ends=readings[0][0], offsets=units[index])


def _plausibility(text: str, start: int, end: int, known: set[str]) -> tuple[bool, bool]:
    """Whether a span is possible, and starts and ends with words of a spaced script; whether it recurs."""
    if not 0 <= start < end <= len(text) or text[start:end] != text[start:end].strip():
        return False, False
    pairs = text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1]
    return not any(
        len(pair) == 2 and pair.isalpha() and max(pair) < "\u0e00" for pair in pairs[not start :]
    ), text[start:end] in known
