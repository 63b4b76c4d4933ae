"""Names that are added to a trained model.

An entry with a type from one of the model's dictionaries joins that dictionary, so the weights judge it as
they do the others. An entry with an entity type, with a dictionary's type that stands for one, or with none,
has a bonus added to the scores of the states that spell it as an entity. Either way its context can still
overrule it, as it cannot overrule a phrase.
"""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from crfcore._arrays import Floats, spread
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.matching import LEVELS_PER_NAT
from crfcore.features.knowledge.tables import Entries
from crfcore.schemes import marks_entities

if TYPE_CHECKING:
    from crfcore.models.base import Model

M = TypeVar("M", bound="Model")

# What a name adds to the log odds of its entity. Short strings are often other words, or parts of them.
BONUS_FOR_A_CHARACTER = 3.0  # after the first
LETTERS_FOR_A_CHARACTER = 2.5  # where tokens are words
LEAST_BONUS = 1.0
MOST_BONUS = 8.0
NESTED_SHARE = 0.3  # of the bonus goes to any longer entity that holds the name
ONLY, FIRST, MIDDLE, LAST = range(4)


def with_entries(model: M, entries: Entries) -> M:
    if not isinstance(model.input, Tokens) or model.kind == "hmm":
        raise ValueError("entries can be added only to a CRF or BiLSTMCRF that was trained on tokens")
    knowledge = model.knowledge
    is_placed = np.zeros(len(entries.texts), bool)
    entity_types: dict[str, str] = {}
    for lexicon in knowledge.of_kind(Lexicon):
        entity_types = lexicon.entity_types | entity_types
        fits = _has_type(entries, lexicon.types_in_use()) & ~is_placed
        if fits.any():
            knowledge = knowledge.replacing(lexicon, lexicon.with_entries(_selected(entries, fits)))
            is_placed |= fits

    type_names = _type_names(model)
    if type_names == [""]:  # a segmentation, in which every entry is a word
        entries = entries._replace(types=[""] * len(entries.texts))
    else:
        entity_types |= {name: name for name in [*type_names, ""]}
        entries = entries._replace(types=[entity_types.get(name, name) for name in entries.types])
    is_name = _has_type(entries, [*type_names, ""] if _has_tags(model) else type_names)
    for index in np.flatnonzero(~is_name & ~is_placed)[:1]:
        if not entries.types[index]:
            raise ValueError(
                f"the entry {entries.texts[index]!r:.60} has no type (a number is a count). The labels "
                f"are plain, so it needs one of them, as a str: {', '.join(type_names):.300}"
            )
        raise ValueError(
            f"the entry {entries.texts[index]!r:.60} has the type {entries.types[index]!r:.60}, which is not "
            f"in the model's lexicon, nor one of its own: {', '.join(type_names):.300}"
        )
    if is_name.any():
        spaced = not model.input.characters
        added = knowledge.added or Lexicon.of(Entries([], [], []), spaced)
        names = _selected(entries, is_name)
        lengths = np.array(list(map(len, names.texts))) / (LETTERS_FOR_A_CHARACTER if spaced else 1)
        bonuses = np.clip(BONUS_FOR_A_CHARACTER * (lengths - 1), LEAST_BONUS, MOST_BONUS)
        odds = np.rint(np.exp(bonuses)).astype(int).tolist()  # which it holds as counts
        knowledge = replace(knowledge, added=added.with_entries(names._replace(counts=odds)))
    return model.with_knowledge(knowledge)


class Favours:
    """The bonuses of a model's added names."""

    def __init__(self, model: "Model", added: Lexicon) -> None:
        assert isinstance(model.input, Tokens)
        self._input = replace(model.input, fold=True)
        self._added = added
        # By type, place in the name and state: the share of the bonus.
        if not _has_tags(model):
            states = np.array(list(map(str, model.states)))
            self._shares = np.array([[states == name] * 4 for name in added.type_names], float)
            return
        grammar = model.grammar
        steps = grammar.joins & grammar.transitions
        only = grammar.start & grammar.end
        first = grammar.start & steps.any(axis=1)
        middle = steps.any(axis=0) & steps.any(axis=1)
        last = grammar.end & steps.any(axis=0)
        types = np.array([*grammar.type_names, None], object)[grammar.types]
        of_type = np.array([types == name if name else grammar.types >= 0 for name in added.type_names])
        exact = of_type[:, None] & np.array([only, first, middle, last])
        nested = np.array([first | middle | last, first | middle, middle, middle | last])
        self._shares = np.maximum(exact, NESTED_SHARE * nested)

    def add(self, sequences: list[Any], emissions: Floats) -> None:
        starts, sizes, types, levels = self._added.find(self._input.read(sequences))
        tokens = spread(starts, sizes)
        is_first = tokens == np.repeat(starts, sizes)
        is_last = tokens == np.repeat(starts + sizes - 1, sizes)
        places = np.where(is_first, np.where(is_last, ONLY, FIRST), np.where(is_last, LAST, MIDDLE))
        shares = self._shares[np.repeat(types, sizes), places]
        bonuses = np.repeat(levels / LEVELS_PER_NAT / sizes, sizes)
        emissions[tokens, : shares.shape[1]] += shares * bonuses[:, None]


def _has_tags(model: "Model") -> bool:
    return marks_entities(model.labels, model.scheme)


def _type_names(model: "Model") -> list[str]:
    return model.grammar.type_names if _has_tags(model) else list(map(str, model.labels))


def _has_type(entries: Entries, names: list[str]) -> np.ndarray:
    known = set(names)
    return np.array([name in known for name in entries.types], bool)


def _selected(entries: Entries, mask: np.ndarray) -> Entries:
    texts, counts, types = entries
    return Entries(list(compress(texts, mask)), list(compress(counts, mask)), list(compress(types, mask)))
