"""The grammar of tags: what may follow what, and where entities start and end."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Bools, Ints
from crfcore.schemes.flat import UNLABELLED, boundaries
from crfcore.schemes.spelling import spelling_of, split_tags
from crfcore.schemes.spelling import split_tag as split_tag


class Prefixes(NamedTuple):
    """How a scheme marks the tokens of an entity."""

    first: str
    middle: str
    last: str
    only: str


PREFIXES = {
    "IO": Prefixes(*"IIII"),
    "IOB1": Prefixes(*"IIII"),  # and B, to part two adjacent entities of one type
    "BIO": Prefixes(*"BIIB"),
    "BIOES": Prefixes(*"BIES"),
    "BILOU": Prefixes(*"BILU"),
    "BMES": Prefixes(*"BMES"),
    "BIEO": Prefixes(*"BIEB"),
    "IOE": Prefixes(*"IIEE"),
    "IOE1": Prefixes(*"IIII"),  # and E, likewise
}
_PARTING = {"IOB1": "B", "IOE1": "E"}
SCHEMES = tuple(PREFIXES)
ALPHABETS = {name: {"O", *marks, *_PARTING.get(name, "")} for name, marks in PREFIXES.items()}
_ALIASES = {"IOB2": "BIO", "IOBES": "BIOES", "BILUO": "BILOU", "BIOUL": "BILOU", "BMEOS": "BMES"}
_ALIASES |= {"BIOE": "BIEO", "IOE2": "IOE"}


def check_scheme(name: str) -> str:
    """The canonical name of a scheme. Letter case is free, and names such as IOB2 are understood."""
    if isinstance(name, str):
        canonical = _ALIASES.get(name.upper(), name.upper())
        if canonical in PREFIXES:
            return canonical
    raise ValueError(f"unknown scheme {name!r}: choose from {', '.join(SCHEMES)}")


class Grammar:
    """What a scheme allows over a list of L labels.

    With ``scheme=None`` every sequence is legal, and tags of any scheme are understood.

    Attributes
    ----------
    start, end : bool[L]
        Whether a sequence may start, or end, with a label.
    transitions : bool[L, L]
        Whether label j may follow label i.
    joins : bool[L, L]
        Whether label j, directly after label i, continues its entity.
    may_go_on, may_follow : bool[L]
        Whether an entity can go on after a label, and whether a label can carry one on.
    types : int32[L]
        Each label's index in ``type_names``, or -1 for ``O``.
    type_names : list of str
        The entity types, sorted. Untyped tags have the type ``""``.
    spelling : Spelling
        How the labels are spelt.
    """

    def __init__(self, labels: Iterable[Any], scheme: str | None = None) -> None:
        self.labels = list(labels)
        self.scheme = None if scheme is None else check_scheme(scheme)
        tags = _split_tags(self.labels, self.scheme)
        self.spelling = spelling_of(self.labels)
        self.type_names = sorted({kind for prefix, kind in tags if prefix != "O"})
        number = {name: n for n, name in enumerate(self.type_names)}

        # Each table ends with one more O, which is what the id UNLABELLED selects.
        tags.append(("O", ""))

        def among(prefixes: str) -> Bools:
            return np.array([prefix in prefixes for prefix, _ in tags])

        self._types = np.array([-1 if prefix == "O" else number[kind] for prefix, kind in tags], np.int32)
        self.types = self._types[:-1]
        # As in conlleval, an entity goes on where one tag offers the type that the next one accepts.
        self._offers = np.where(among("BIM"), self._types, -1)
        self._accepts = np.where(among("IMEL"), self._types, -2)
        self.may_go_on = self._offers[:-1] >= 0
        self.may_follow = self._accepts[:-1] >= 0
        if self.scheme is None:
            self._opens = self._closes = np.ones(len(tags), np.bool_)
        else:
            marks = PREFIXES[self.scheme]
            self._opens = among("O" + marks.first + marks.only + ("E" if self.scheme == "IOE1" else ""))
            self._closes = among("O" + marks.last + marks.only + ("B" if self.scheme == "IOB1" else ""))
        self.start = self._opens[:-1]
        self.end = self._closes[:-1]

    @cached_property
    def joins(self) -> Bools:
        return self._offers[:-1, None] == self._accepts[:-1]

    @cached_property
    def transitions(self) -> Bools:
        ids = np.arange(len(self.labels))
        return self.joins | (self._may_close(ids[:, None], ids) & self._may_open(ids[:, None], ids))

    def check_has_entities(self) -> None:
        """Refuse a scheme in which these labels could make no entity, as BIOES is for those of BIO."""
        closed = self.types[self.end]
        if self.type_names and not np.isin(self.types[self.start & (self.types >= 0)], closed).any():
            guess = _guess_from_prefixes(_split_tags(self.labels, None))
            raise ValueError(f"the model's labels make no entity in scheme {self.scheme}; {guess}")

    def _may_open(self, previous: Ints, ids: Ints) -> Bools:
        """Whether each label may come after ``previous`` without continuing its entity."""
        if self.scheme == "IOB1":
            return self._opens[ids] | (self._types[previous] == self._types[ids])
        return self._opens[ids]

    def _may_close(self, ids: Ints, following: Ints) -> Bools:
        """Whether each label may come before ``following`` without that continuing its entity."""
        if self.scheme == "IOE1":
            return self._closes[ids] | (self._types[following] == self._types[ids])
        return self._closes[ids]

    def spans(self, label_ids: ArrayLike, offsets: ArrayLike) -> tuple[Ints, Ints, Ints]:
        """The starts, exclusive ends and type ids of the entities of a flat batch, as conlleval reads them.

        Every token that is not ``O`` or unlabelled falls in an entity, well formed or not.
        """
        ids = np.asarray(label_ids, np.intp)
        cut = boundaries(np.asarray(offsets))
        cut[1:-1] |= self._offers.take(ids[:-1]) != self._accepts.take(ids[1:])
        cuts = np.flatnonzero(cut)
        types = self._types.take(ids.take(cuts[:-1]))
        inside = np.flatnonzero(types >= 0)
        return cuts.take(inside), cuts[1:].take(inside), types.take(inside)

    def well_formed(self, label_ids: Ints, offsets: Ints, starts: Ints, ends: Ints) -> Bools:
        """Whether each entity of `spans` opens and closes as the scheme asks.

        An unlabelled neighbour could be whatever is missing, so it excuses that side.
        """
        edge = boundaries(offsets)
        before = np.where(edge[starts], UNLABELLED, label_ids[starts - 1])
        opened = self._may_open(before, label_ids[starts])
        opened |= ~edge[starts] & (before == UNLABELLED)
        after = np.where(edge[ends], UNLABELLED, label_ids.take(ends, mode="clip"))
        closed = self._may_close(label_ids[ends - 1], after)
        closed |= ~edge[ends] & (after == UNLABELLED)
        return opened & closed

    def strict_spans(self, label_ids: Ints, offsets: Ints) -> tuple[Ints, Ints, Ints]:
        """As `spans`, less the ill-formed entities: seqeval's strict reading."""
        starts, ends, types = self.spans(label_ids, offsets)
        keep = self.well_formed(label_ids, offsets, starts, ends)
        if self.scheme == "IOB1":
            # Only a misplaced B is ill formed here. seqeval skips it, keeps the I tags after it as an
            # entity, and drops a lone B that directly precedes it.
            misplaced = ~keep
            lone_b = (ends - starts == 1) & ~self._opens[label_ids[starts]]
            touching = (ends[:-1] == starts[1:]) & ~boundaries(offsets)[starts[1:]]
            starts = starts + misplaced
            keep = starts < ends
            keep[:-1] &= ~(lone_b[:-1] & touching & misplaced[1:])
        return starts[keep], ends[keep], types[keep]


def _split_tags(labels: list[Any], scheme: str | None) -> list[tuple[str, str]]:
    """The prefix and type of every label, or an error that says why they are not tags of the scheme."""
    tags = []
    for label, tag in zip(labels, split_tags(labels), strict=True):
        if tag is None:
            fault = (
                "has no scheme prefix"
                if isinstance(label, str)
                else "is not a string, so it has no scheme prefix"
            )
            advice = "plain labels mark no entities" if scheme is None else "for plain labels use scheme=None"
            where = "" if scheme is None else f" and does not fit scheme {scheme}"
            raise ValueError(f"label {label!r} {fault} (as in 'B-PER' or 'O'){where}; {advice}")
        tags.append(tag)
    if scheme is not None:
        for label, (prefix, _) in zip(labels, tags, strict=True):
            if prefix not in ALPHABETS[scheme]:
                raise ValueError(
                    f"label {label!r} does not fit scheme {scheme}; {_guess_from_prefixes(tags)}"
                )
    return tags


def _guess_from_prefixes(tags: list[tuple[str, str]]) -> str:
    seen = {prefix for prefix, _ in tags}
    fitting = [name for name in SCHEMES if seen <= ALPHABETS[name]]
    if not fitting:
        return f"no scheme has all of the prefixes {', '.join(sorted(seen - {'O'}))}"
    # A sample of BIOES or BMES with no S looks like BIEO, so that hides neither.
    sizes = {name: len(ALPHABETS[name]) + (name == "BIEO") for name in fitting}
    return "the labels look like " + " or ".join(
        sorted(n for n in fitting if sizes[n] == min(sizes.values()))
    )
