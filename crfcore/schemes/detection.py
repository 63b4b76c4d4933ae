"""Which scheme labelled data follows, and where it breaks the scheme it claims."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Ints, locate
from crfcore.schemes.flat import LabelIds
from crfcore.schemes.grammar import ALPHABETS, SCHEMES, Grammar
from crfcore.schemes.spelling import USUAL, Tag, spelling_of, split_tags

MAX_ILL_FORMED = 0.05
# Bare letters, or labels such as `SIZE_S`, that break every scheme more often than this are states.
_MAX_ILL_FORMED_IN_DOUBT = 0.25
_PLACES_SHOWN = 3


def detect(sequences: Iterable[Sequence[Any]]) -> str | None:
    """The scheme with the fewest violations in these label sequences, or ``None`` for plain labels.

    Labels are plain if any is not a tag, if typed and untyped tags are mixed, or if all are ``O``. Bare
    letters are tags only if they fit one scheme and are I and O, or hold B with one of I, E, L and O. They,
    and tags not spelt as ``B-PER``, are plain again if over a quarter of their entities would be ill-formed.
    """
    return next(iter(best_fitting(sequences)), None)


def marks_entities(labels: Sequence[Any], scheme: str | None = None) -> bool:
    """Whether the labels of a model are tags, where no data is at hand to show it."""
    if scheme is not None:
        return True
    return bool(_as_tags(labels)) and set(labels) not in ({"B", "E"}, {"B", "L"})


def best_fitting(sequences: Iterable[Sequence[Any]]) -> list[str]:
    """`likely_schemes` of label sequences."""
    index = LabelIds()
    ids, offsets = index.encode(sequences)
    return likely_schemes(ids, offsets, index.labels)


def likely_schemes(label_ids: Ints, offsets: Ints, labels: Sequence[Any]) -> list[str]:
    """The schemes that tie for the fewest violations, the most usual first; none for plain labels."""
    tags = _as_tags(labels)
    if not tags:
        return []
    bare = not any(kind for _, kind in tags)
    in_doubt = bare or spelling_of(labels) != USUAL
    # A tag from another scheme is one violation, and otherwise counts as an O.
    foreigners = {s: np.array([prefix not in ALPHABETS[s] for prefix, _ in tags]) for s in SCHEMES}
    uses = np.bincount(label_ids + 1, minlength=len(labels) + 1)[1:]
    violations: dict[str, tuple[int, bool]] = {}
    for scheme, foreign in sorted(foreigners.items(), key=lambda item: uses[item[1]].sum()):
        n_foreign = int(uses[foreign].sum())
        if violations and n_foreign > min(violations.values())[0]:
            break
        if scheme == "BIEO" and set(labels) == {"B", "E"}:  # it would fit nearly any two states
            continue
        grammar = Grammar(["O" if f else label for f, label in zip(foreign, labels, strict=True)], scheme)
        ill_formed, total = _ill_formed(grammar, label_ids, offsets)
        few_foreign = n_foreign <= (0 if bare else MAX_ILL_FORMED * total)
        if not in_doubt or (few_foreign and len(ill_formed) <= _MAX_ILL_FORMED_IN_DOUBT * total):
            violations[scheme] = n_foreign + len(ill_formed), bool(foreign.any())
    fewest = min(violations.values(), default=None)
    likely = [scheme for scheme in SCHEMES if scheme in violations and violations[scheme] == fewest]
    if likely[:2] == ["BIOES", "BMES"] and bare:
        likely[:2] = "BMES", "BIOES"  # word segmentation with no word longer than two characters
    if likely[:2] == ["IOB1", "BIO"]:
        likely[:2] = "BIO", "IOB1"  # partial labels that hide what comes before each entity
    return likely


def _as_tags(labels: Sequence[Any]) -> list[Tag]:
    """The labels as tags, or nothing if they are plain. Bare letters are often states or parts of speech."""
    tags = [tag for tag in split_tags(labels) if tag is not None]
    typed = {bool(kind) for prefix, kind in tags if prefix != "O"}
    if len(tags) < len(labels) or len(typed) != 1:
        return []
    if typed == {True} and spelling_of(labels) == USUAL:
        return tags
    prefixes = {prefix for prefix, _ in tags}
    if typed == {True}:
        return tags if prefixes & set("BIO") else []
    if not any(prefixes <= alphabet for alphabet in ALPHABETS.values()):
        return []
    likely = not prefixes.isdisjoint("IELO") if "B" in prefixes else prefixes >= {"I", "O"}
    return tags if likely else []


def _ill_formed(grammar: Grammar, label_ids: Ints, offsets: Ints) -> tuple[Ints, int]:
    """Where the ill-formed entities start, and the number of all entities."""
    starts, ends, _ = grammar.spans(label_ids, offsets)
    return starts[~grammar.well_formed(label_ids, offsets, starts, ends)], len(starts)


def describe_ill_formed(grammar: Grammar, label_ids: Ints, offsets: Ints) -> tuple[float, str]:
    """The share of gold entities that are ill formed, and a message about them if there are any."""
    bad, total = _ill_formed(grammar, label_ids, offsets)
    if not len(bad):
        return 0.0, ""
    places = [f"{locate(offsets, t)} ({grammar.labels[label_ids[t]]})" for t in bad[:_PLACES_SHOWN]]
    message = (
        f"{len(bad)} of {total} gold entities {'is' if len(bad) == 1 else 'are'} ill-formed in scheme "
        f"{grammar.scheme}, {'first ' if len(bad) > _PLACES_SHOWN else ''}at {'; '.join(places)}"
    )
    share = len(bad) / total
    if share > MAX_ILL_FORMED:
        used = np.unique(label_ids[label_ids >= 0])
        used_ids = np.where(label_ids >= 0, np.searchsorted(used, label_ids), label_ids)
        likely = likely_schemes(used_ids, offsets, [grammar.labels[n] for n in used])
        if likely and grammar.scheme not in likely:
            message += f". The labels look like {' or '.join(likely)}"
        else:
            message += ". No other scheme fits them better"
    return share, message


def check_gold(label_ids: ArrayLike, offsets: ArrayLike, labels: Sequence[Any], scheme: str | None) -> None:
    """Warn once about ill-formed gold entities, or raise ``ValueError`` if they are more than 5% of all.

    A label id of -1 is an unlabelled or partly labelled token; nothing next to it is a violation.
    """
    if scheme is None:
        return
    ids = np.asarray(label_ids, np.intp)
    share, message = describe_ill_formed(Grammar(labels, scheme), ids, np.asarray(offsets))
    if share > MAX_ILL_FORMED:
        raise ValueError(f"{message}. Correct the scheme or the labels, or use no scheme")
    if share:
        warnings.warn(message, stacklevel=2)
