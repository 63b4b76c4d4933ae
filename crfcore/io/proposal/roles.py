"""Which columns of a table are the token, its features and its label."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from crfcore.io.columns import DOCUMENT_NAMES, LABEL_NAMES, TOKEN_NAMES, describe, find_named, index_of
from crfcore.io.conllu import FIELDS
from crfcore.io.corpus import Options
from crfcore.io.dialect import NONE, Column, advice
from crfcore.io.numbers import kind_of
from crfcore.io.proposal.times import SAMPLE_TIMES, TIME_NAMES, time_columns
from crfcore.io.table import Table
from crfcore.io.text import excerpt, fault
from crfcore.schemes import marks_entities
from crfcore.schemes.spelling import split_tag

UPOS, XPOS, DEPREL = map(FIELDS.index, ["upos", "xpos", "deprel"])
_UNIVERSAL_TAG = re.compile("ADJ|ADP|ADV|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X|_")
_IDS = ["id", "index"]
_SAMPLE_ROWS = 1000
_MAX_GUESSED = 3  # with more columns of text than this, plain labels are not assumed to be the last
_FEW_ROWS = 5  # in fewer, a real feature may well not vary
_PLACEHOLDERS = ("_", "-", "-X-")


def propose_roles(table: Table, given: Options) -> Options:
    """Follow what is given, then the header, then the content."""
    given = _as_in_training(table, given)
    token = _column(table, given.token_column, TOKEN_NAMES)
    features = [index_of(table, column) for column in given.feature_columns or ()]
    kinds = [kind_of(table.column(index, _SAMPLE_ROWS // 5)) for index in range(table.width)]
    times = set() if token is not None else _times(table, kinds, given)
    usable = _usable(table, given, times, may_have_ids=token is None and float in kinds)
    numbered = len(usable) > 1 + given.labelled and usable[0] != token and _counts_rows(table, usable[0])
    free = usable[1:] if numbered else usable
    named_token = token
    if token is None and features and (kinds[free[0]] is float or free[0] in features):
        token = features.pop(0)  # among numbers, there is no token beside the features
        given = replace(given, feature_columns=features)
    others = [index for index in free if index != token and index not in features]
    label = _label(table, others, token is None, kinds, given)
    if token is None and free == [label]:
        raise ValueError(f"{table.name}: expected a token and a label on each line, found one column")

    rest = [index for index in free if index != label]
    first = rest[0] if token is None else token
    is_compound = given.format == "tagged" and label == table.width - 1
    if given.feature_columns is not None or given.format == "conllu" or is_compound:
        readings: Iterator[list[int]] = iter([[first, *features]])
    else:
        counted = usable[:1] if numbered and token is None and given.format == "conll" else []
        readings = _readings(table, counted, first, rest, label, kinds, given)
    chosen = _inputs(table, readings, given.n_columns)
    if label is not None and (label == chosen[0] or (label in chosen and given.labelled)):
        role = "tokens" if label == chosen[0] else "features"
        raise ValueError(f"{table.name}: {describe(table, label)} cannot be both {role} and labels")

    numeric = given.numeric_columns
    if numeric is None and (given.n_columns is not None or given.for_template):
        numeric = [chosen[position] for position in given.numeric_inputs]
    elif numeric is None:  # whole numbers beside words are more often codes than amounts
        measured = named_token is None and all(kinds[index] is not str for index in chosen)
        measured &= len(chosen) > 1 or given.sentence_column == NONE or bool(times)
        numeric = [index for index in chosen if measured or (kinds[index] is float and index != named_token)]
    given = replace(given, token_column=chosen[0], feature_columns=chosen[1:], numeric_columns=numeric)
    return replace(given, label_column=NONE if label is None else label)


def _times(table: Table, kinds: list[type], given: Options) -> set[int]:
    """Times show by their values only beside measurements, since they can also be tokens."""
    columns = [table.column(index, SAMPLE_TIMES) for index in range(table.width)]
    times = time_columns(table.header, columns)
    ids = _column(table, given.sentence_column, ())
    amounts = {kind for index, kind in enumerate(kinds) if index not in times and index != ids}
    may_count = given.format == "csv" or given.labels_optional or bool(given.numeric_inputs)
    if float in amounts or (int in amounts and may_count):
        return times
    return {index for name in TIME_NAMES if (index := find_named(table.header, [name])) is not None}


def _usable(table: Table, given: Options, times: set[int], *, may_have_ids: bool) -> list[int]:
    """The columns that hold more than nothing, ids, or the times of measurements."""
    skipped = {_column(table, given.sentence_column, ()), find_named(table.header, DOCUMENT_NAMES), *times}
    if may_have_ids:
        skipped |= {find_named(table.header, [name]) for name in _IDS}
    usable = [i for i in range(table.width) if i not in skipped and any(table.column(i, _SAMPLE_ROWS))]
    if not usable:
        raise fault(table.name, table.line(0), "the token is missing")
    return usable


def _as_in_training(table: Table, given: Options) -> Options:
    """A model that knows the names of its input columns finds them in any order."""
    names = given.input_names
    if not names or not table.header:
        return given
    found = [find_named(table.header, [name]) for name in names]
    if given.token_column is not None:
        found[0] = index_of(table, given.token_column)
    elif found[0] is None and 0 not in given.numeric_inputs:  # tokens go by many names
        found[0] = find_named(table.header, TOKEN_NAMES)
    features = [index for index in found[1:] if index is not None]
    chosen = {index_of(table, column) for column in given.feature_columns or ()}
    if given.feature_columns is not None and chosen | {found[0]} != set(found):
        return given
    if len(features) == len(names) - 1 and (found[0] is not None or 0 not in given.numeric_inputs):
        return replace(given, token_column=found[0], feature_columns=features)
    if "feature_1" in (*names, *table.header):  # a writer's name, which says nothing
        return given
    raise ValueError(
        f"{table.name}: the model was trained on the columns {excerpt(list(names), 200)}, and the file has "
        f"{excerpt(table.header, 200)}. Rename them, or give them in that order with --feature-columns"
    )


def _readings(
    table: Table,
    counted: list[int],
    first: int,
    rest: list[int],
    label: int | None,
    kinds: list[type],
    given: Options,
) -> Iterator[list[int]]:
    """Ways to take the inputs, the likeliest first. `counted` has the row numbers that a template counts."""
    following = [index for index in rest if index > first]
    between = following
    if label is not None and (kinds[first] is str or label > first):
        between = [index for index in following if index < label]
    if given.for_template:
        yield [*counted, first, *between]
    # A column that never varies says nothing, and one with the labels' own types would give them away.
    telling = [index for index in following if not _says_nothing(table, index, label)]
    yield [first, *(index for index in between if index in telling)]
    # The model may have been trained on a file in which other columns varied.
    yield [first, *(index for index in between if table.cells[index] not in _PLACEHOLDERS)]
    yield [first, *between]
    if given.n_columns == 1 or not given.labelled:
        yield [first, *telling][: given.n_columns]
        yield [first, *following][: given.n_columns]


def _inputs(table: Table, readings: Iterator[list[int]], wanted: int | None) -> list[int]:
    """The first reading that gives a model as many columns as it takes."""
    likeliest = next(readings)
    for reading in chain([likeliest], readings):
        if wanted in (None, len(reading)):
            return reading
    problem = f"the model takes {wanted} input column(s), but this gives {len(likeliest)}"
    raise ValueError(f"{table.name}: {problem}; choose them with --token-column and --feature-columns")


def best_matches(
    table: Table, candidates: Iterable[int], labels: Collection[str], share: float = 0.5
) -> list[int]:
    """The columns most like these labels, among those where they fill over a share of the rows."""
    meanings = _meanings(labels)
    likeness = {}
    for index in candidates if labels else ():
        counts = Counter(table.column(index))
        found = [
            value
            for value in counts
            if value in labels or (len(counts) < 5000 and _meanings([value]) <= meanings)
        ]
        if sum(counts[value] for value in found) > share * len(table):
            likeness[index] = len(set(found) - {"O"}) / len({*counts, *labels}), len(found) / len(counts)
    return [index for index in likeness if likeness[index] == max(likeness.values())]


def column_for(table: Table, labels: Collection[str]) -> int:
    """Where a model's labels go in CoNLL-U: the column that holds such labels, or an empty one that suits."""
    for match in best_matches(table, [UPOS, XPOS, DEPREL], labels):
        return match
    index = UPOS if all(map(_UNIVERSAL_TAG.fullmatch, labels)) else XPOS
    if set(table.column(index)) != {"_"}:
        raise ValueError(f"{table.name} has no column for the model's labels; add one with --to columns")
    return index


def _column(table: Table, column: Column | None, names: Iterable[str]) -> int | None:
    if column is None:
        return find_named(table.header, names)
    return None if column == NONE else index_of(table, column)


def _label(
    table: Table, others: list[int], with_token: bool, kinds: list[type], given: Options
) -> int | None:
    """The labels among `others`, which hold the token too if `with_token`. Data to tag may have some."""
    if given.label_column is not None:
        return _column(table, given.label_column, ())
    if given.format == "conllu":
        filled = [index for index in (UPOS, XPOS) if set(table.column(index)) != {"_"}]
        found = best_matches(table, [UPOS, XPOS, DEPREL], given.known_labels) + filled
        if given.labelled and not found:
            raise ValueError(f"{table.name}: UPOS and XPOS are empty; choose the labels with --label-column")
        return next(iter(found), None)
    spare = len(others) - with_token
    matches = best_matches(table, others, given.known_labels) if spare else []
    named = find_named(table.header, LABEL_NAMES + ["state", "class", "target"] * (float in kinds))
    if not given.labelled:
        surplus = spare + len(given.feature_columns or ()) >= (given.n_columns or 1)
        if matches and (surplus or marks_entities(list(given.known_labels))):
            return matches[-1]
        return named if surplus else None
    if len(matches) == 1 or named is not None:
        return matches[0] if len(matches) == 1 else named
    if given.labels_optional and all(kinds[index] is not str for index in others):
        return None
    discrete = [index for index in others if kinds[index] is not float]
    if not spare and given.sentence_column == NONE and [kinds[index] for index in others] == [int]:
        problem = f"{describe(table, others[0])} is the only one of numbers, and no other holds labels"
        raise ValueError(f"{table.name}: {problem}; if there are none, add {advice('label_column', NONE)}")
    if not spare and discrete == others:
        line = f"line {table.line(0)} is {excerpt(' '.join(table.cells[: table.width]))}"
        problem = f"expected a token and a label on each line, but {line}"
        raise ValueError(f"{table.name}: {problem}; name another layout with --format or --separator")
    candidates = matches or [index for index in others if _holds_tags(table, index)]
    if len(candidates) == 1 or (not candidates and 0 < len(discrete) <= _MAX_GUESSED - (not with_token)):
        return (candidates or discrete)[-1]
    texts = [index for index in others if kinds[index] is str]
    if not candidates and len(texts) == 1 and with_token:  # the one name among numbers
        return texts[0]
    candidates = candidates or others[-3:]
    offered = " or ".join(describe(table, index) for index in candidates)
    lacking = f"; if there are none, add {advice('label_column', NONE)}" * (not discrete)
    raise ValueError(
        f"{table.name}: which of the {table.width} columns holds the labels, {offered}? Choose with "
        f"{' or '.join(advice('label_column', index) for index in candidates)}{lacking}"
    )


def _meanings(labels: Iterable[str]) -> set[str]:
    """Plain labels, and the types of tags."""
    return {tag[1] if (tag := split_tag(label)) and tag[1] else label for label in labels}


def _holds_tags(table: Table, index: int) -> bool:
    """A few typing errors are let through, for the check on labels to point out."""
    head = table.column(index, _SAMPLE_ROWS // 5)
    if 10 * sum(split_tag(value) is not None for value in head) < 8 * len(head):
        return False
    counts = Counter(table.column(index))
    tags = list(filter(split_tag, counts))
    return 10 * sum(counts[tag] for tag in tags) >= 9 * len(table) and marks_entities(tags)


def _says_nothing(table: Table, index: int, label: int | None) -> bool:
    if len(set(table.column(index, _SAMPLE_ROWS))) == 1 and len(set(table.column(index))) == 1:
        return len(table) >= _FEW_ROWS or table.cells[index] in _PLACEHOLDERS
    if label is None or not _holds_tags(table, index):
        return False
    return bool(_meanings(set(table.column(index))) & _meanings(set(table.column(label))) - {"O", *"BIMELSU"})


def _counts_rows(table: Table, index: int) -> bool:
    """Whether a column goes up by one within sequences."""
    values = table.column(index, _SAMPLE_ROWS)
    if not all(value.isdecimal() and len(value) < 19 for value in values):
        return False
    starts = set(table.offsets[:_SAMPLE_ROWS])
    steps = [int(b) - int(a) for row, (a, b) in enumerate(pairwise(values), 1) if row not in starts]
    return 10 * steps.count(1) >= 9 * len(steps) if steps else values[0] in ("0", "1")
