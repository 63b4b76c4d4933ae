"""Where JSON records keep their text, tokens and labels, and what the offsets of their spans count."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from types import NoneType
from typing import Any

from crfcore.io import label_studio
from crfcore.io.character_spans import in_code_points, is_wide
from crfcore.io.corpus import Options
from crfcore.io.dialect import CHOICES, advice
from crfcore.io.json_records import Record, Records, dig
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
MENTION = ("text", "mention", "word", "span", "entity")

_SAMPLE_RECORDS = 200
_MOSTLY = 5  # times as many
#: A span that the units place differently: its line, its text, and its bounds in each unit.
_Doubt = tuple[int, str, Sequence[tuple[int, int]]]


def propose_records_key(records: Records) -> str | None:
    """Where the records lie within another, as Rasa's do."""
    first = records[0][1]
    if (
        "tokens" in first
        or isinstance(first.get("data"), dict)
        or any(_is_text(dig(first, key)) for key in TEXT)
    ):
        return None
    return next((key for key in RECORDS if _is_list(dig(first, key), dict, list, NoneType)), None)


def may_hold_spans(records: Records) -> bool:
    return not any(_is_tags(dig(records[0][1], key)) for key in TAGS)


class _Sample:
    """The keys of some records."""

    def __init__(self, name: str, records: Records) -> None:
        self.name, self.records = name, [record for _, record in records]
        self.line, self.first = records[0]
        self.present = set().union(*self.records)
        nested = [(key, value) for key, value in self.first.items() if isinstance(value, dict)]
        self.all_keys = [*self.first, *(f"{key}.{inner}" for key, value in nested for inner in value)]

    def keys(self, usual: Iterable[str], chosen: object, fits: Callable[[Any], bool]) -> list[str]:
        """The chosen key, or else the usual ones, under which some record has a fitting value."""
        keys = usual if chosen is None else [str(chosen)]
        keys = [key for key in keys if key in self.present or key.partition(".")[0] in self.present]
        return [key for key in keys if any(fits(dig(record, key)) for record in self.records)]

    def letters_under(self, key: str) -> int:
        return sum(map(str.isalpha, str([dig(record, key) for record in self.records[:_SAMPLE_RECORDS]])))

    def question(self, problem: str, remedy: str) -> ValueError:
        return fault(
            self.name, self.line, f"{problem}; the keys are {excerpt(list(self.first), 200)}. {remedy}"
        )


def propose_keys(name: str, records: Records, given: Options) -> Options:
    sample = _Sample(name, records)
    text, tokens = _input_keys(sample, given)
    tags = sample.keys(TAGS, given.label_column, _is_tags)[:1]
    spans = sample.keys(SPANS, given.label_column, _is_spans)
    if given.labelled and len(choices := spans + (tags if tokens else [])) > 1:
        remedy = " or ".join(advice("label_column", key) for key in choices)
        raise sample.question("more than one key holds labels", f"Choose with {remedy}")
    if tokens and (tags or not (text or spans or given.labelled)):
        features = given.feature_columns
        if features is None and given.n_columns != 1:
            features = sample.keys(["features"], None, lambda value: _is_list(value, list))
        given = replace(given, token_column=tokens, text_key=None, feature_columns=features)
        return replace(given, label_column=next(iter(tags), None), span_keys=None)

    spans = spans or sample.keys(SPANS, given.label_column, lambda value: value in ([], {}))
    if given.labelled and not spans and not tags:
        likely = sample.keys(sample.all_keys, None, _is_spans) + sample.keys(sample.all_keys, None, _is_tags)
        key = next((key for key in likely if key not in (tokens, "tokens", "sents")), "KEY")
        raise sample.question(
            "found no tags or spans", f"Name their key, as in {advice('label_column', key)}"
        )
    if given.labelled and given.label_column is None and any(map(_is_one_answer, sample.records)):
        remedy = f"If the other tokens are no entities, add {advice('label_column', (spans + tags)[0])}"
        raise sample.question("an answer of yes or no says nothing of the rest of its text", remedy)
    # A tool's own tokens are those that its spans were drawn on.
    if text and given.tokens is not None and not (given.tokens == "words" and given.known_labels):
        tokens = None
    elif tokens is None and sample.keys(["tokens.start"], None, _is_tags):
        tokens = "tokens"
    options = replace(given, token_column=tokens, text_key=text, label_column=next(iter(spans + tags), None))
    if tokens is None and given.tokens is None:
        kind = usual_tokens(filter(_is_text, (dig(record, text) for record in sample.records)))
        options = replace(options, tokens="whitespace" if kind == "words" and tags and not spans else kind)
    if not given.labelled or not spans:
        return options
    keys = given.span_keys or _span_keys(name, records, spans[0])
    options = _settle_offsets(name, records, replace(options, span_keys=keys))
    # What only may be a mention, as Rasa's `value`, shows how offsets count, and is not checked.
    return options if given.span_keys or keys[-1] in MENTION else replace(options, span_keys=keys[:3])


def _input_keys(sample: _Sample, given: Options) -> tuple[str | None, str | None]:
    """The keys of the text and of the tokens. One may be missing."""
    texts = sample.keys(TEXT, given.text_key or given.token_column, _is_text)
    tokens = sample.keys(TOKENS, given.token_column, lambda value: _is_list(value, str))
    inner = sample.keys([key for key in sample.all_keys if key.startswith("data.")], None, _is_text)
    if not texts and not given.text_key and len(inner) == 1:
        texts = inner
    if texts or tokens:
        return next(iter(texts), None), next(iter(tokens), None)
    if likely := sample.keys(sample.all_keys, None, lambda value: _is_text(value) or _is_list(value, str)):
        remedy = f"Name their key, as in {advice('token_column', max(likely, key=sample.letters_under))}"
    else:
        lists = sample.keys(sample.all_keys, None, lambda value: _is_list(value, dict, list)) or ["KEY"]
        remedy = f"If the records lie within, add {advice('records_key', lists[0])}"
    raise sample.question("found no text or tokens", remedy)


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_list(value: object, *types: type) -> bool:
    return bool(value) and holds(value, *types)


def _is_tags(value: object) -> bool:
    return _is_list(value, str, int)


def _is_spans(value: object) -> bool:
    return _is_list(list(value.values()), dict) if isinstance(value, dict) else _is_list(value, dict, list)


def _is_one_answer(record: Record) -> bool:
    """Prodigy's binary recipes ask about a single span."""
    return record.get("_is_binary") is True or record.get("_view_id") == "ner"


def _span_keys(name: str, records: Records, key: str) -> Sequence[str]:
    for line, record in records:
        value = dig(record, key)
        value = label_studio.spans_of(value)[0] if label_studio.is_task(record, key) else value
        if not value or not holds(value, dict):
            continue
        span = value[0]
        found = [next((key for key in keys if key in span), "") for keys in (START, END, TYPE)]
        others = [key for key in span if key not in found and key != "id"]
        words = [key for key in others if type(span[key]) is str]
        if all(found):
            texts = "\n".join(filter(_is_text, record.values()))
            mentions = [key for key in MENTION if key in others] + [
                key for key in words if span[key] in texts
            ]
            return found + mentions[:1]
        numbers = iter([key for key in others if type(span[key]) is int])
        guess = [
            found[0] or next(numbers, "KEY"),
            found[1] or next(numbers, "KEY"),
            found[2] or [*words, "KEY"][0],
        ]
        problem = f"a span needs a start, an end and a type, and has {excerpt(list(span), 200)}"
        raise fault(name, line, f"{problem}. Name those three, as in {advice('span_keys', guess)}")
    return START[0], END[0], TYPE[0], MENTION[0]


def _settle_offsets(name: str, records: Records, options: Options) -> Options:
    """Stored mentions settle the ends and the unit. Without them, the unit must make likelier mentions."""
    declared = [record["offsets"] for _, record in records if record.get("offsets") in CHOICES["offsets"]]
    units = [options.offsets] if options.offsets else declared[:1]
    units = units or list(CHOICES["offsets"][: 3 if options.token_column else 2])
    readings = list(product([options.ends] if options.ends else CHOICES["ends"], units))
    matched: Counter[tuple[str, str]] = Counter()
    certain: set[str] = set()
    doubtful: list[_Doubt] = []
    for index, (line, record) in enumerate(records):
        with on_line(name, line):
            spans = spans_of(record, options)[0] or []
            text, tokens = text_and_tokens(record, options) if spans else ("", [])
        if index >= _SAMPLE_RECORDS and matched and not is_wide(text):
            continue
        bounds = [in_code_points(spans, text, tokens, ends, unit) for ends, unit in readings]
        for span, places in zip(spans, zip(*bounds, strict=True), strict=True):
            for reading, (start, end) in zip(readings, places, strict=True):
                if text[start:end] == span.mention:
                    matched[reading] += 1
            if len(set(places[: len(units)])) == 1:
                certain.add(text[slice(*places[0])])
            else:
                doubtful.append((line, text, places[: len(units)]))
    ends, unit = max(readings, key=matched.__getitem__)
    if not matched and doubtful:
        unit = _likeliest_unit(name, units, doubtful, certain)
    if not matched and options.ends is None:
        _check_exclusive(name, records[:_SAMPLE_RECORDS], replace(options, offsets=unit))
    return replace(options, ends=ends, offsets=unit)


def _check_exclusive(name: str, records: Records, options: Options) -> None:
    """Names often end before a space or a sign. Where they do so only one character later, that is asked."""
    n_at_break, early = 0, []
    for line, record in records:
        spans = spans_of(record, options)[0] or []
        text, tokens = text_and_tokens(record, options) if spans else ("", [])
        for start, end in in_code_points(spans, text, tokens, "exclusive", options.offsets):
            if not text[end : end + 1].isalnum():
                n_at_break += 1
            elif not text[end + 1 : end + 2].isalnum():
                early.append((line, text[start : end + 1]))
    if len(early) >= _MOSTLY * (n_at_break + 1):
        line, longer = early[0]
        readings = zip((longer[:-1], longer), ("exclusive", "inclusive"), strict=True)
        choices = [f"{excerpt(mention)} with {advice('ends', ends)}" for mention, ends in readings]
        raise fault(name, line, f"is a span's end its last character? A span is {', or '.join(choices)}")


def _likeliest_unit(name: str, units: list[str], doubtful: list[_Doubt], certain: set[str]) -> str:
    votes = [0] * len(units)
    for _, text, places in doubtful:
        scores = [_plausibility(text, start, end, certain) for start, end in places]
        best = {place for place, score in zip(places, scores, strict=True) if score == max(scores)}
        for index, place in enumerate(places):
            votes[index] += place not in best
    index = votes.index(min(votes))
    for rival, count in enumerate(votes):
        for line, text, places in doubtful if count <= 4 * votes[index] else ():
            if places[rival] != places[index]:
                shown = {n: excerpt(text[slice(*places[n])]) for n in (index, rival)}
                choices = [f"{mention} with {advice('offsets', units[n])}" for n, mention in shown.items()]
                raise fault(name, line, f"what do the offsets count? A span is {', or '.join(choices)}")
    return units[index]


def _plausibility(text: str, start: int, end: int, known: set[str]) -> tuple[bool, bool]:
    """Whether a span is possible, and starts and ends with words of a spaced script; whether it recurs."""
    if not 0 <= start < end <= len(text) or text[start:end] != text[start:end].strip():
        return False, False
    edges = [text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text)]
    cuts_word = any(pair.isalpha() and max(pair) < "\u0e00" for pair in edges)
    return not cuts_word, text[start:end] in known
