"""Names that are added to a trained model.

An entry with a type from one of the model's dictionaries joins that dictionary, so the weights judge it as
they do the others. An entry with an entity type, or with none, has a bonus added to the scores of the states
that spell it as an entity. Either way its context can still overrule it, as it cannot overrule a phrase.
"""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from crfcore._arrays import Floats, spread
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.tables import Entries
from crfcore.schemes import detect

if TYPE_CHECKING:
    from crfcore.models.base import Model

M = TypeVar("M", bound="Model")

# Added to the log odds of a name: for each of its tokens, and once more for its two ends together.
TOKEN_BONUS = 2.0
NAME_BONUS = 4.0
ONLY, FIRST, MIDDLE, LAST = range(4)


def with_entries(model: M, entries: Entries) -> M:
    if not isinstance(model.input, Tokens) or model.kind == "hmm":
        raise ValueError("entries can be added only to a CRF or BiLSTMCRF that was trained on tokens")
    knowledge = model.knowledge
    is_placed = np.zeros(len(entries.texts), bool)
    for lexicon in knowledge.of_kind(Lexicon):
        fits = _has_type(entries, lexicon.type_names) & ~is_placed
        if fits.any():
            knowledge = knowledge.replacing(lexicon, lexicon.with_entries(_selected(entries, fits)))
            is_placed |= fits

    type_names = _type_names(model)
    if type_names == [""]:  # a segmentation, in which every entry is a word
        entries = entries._replace(types=[""] * len(entries.texts))
    is_name = _has_type(entries, [*type_names, ""] if _has_tags(model) else type_names)
    for index in np.flatnonzero(~is_name & ~is_placed)[:1]:
        raise ValueError(
            f"the entry {entries.texts[index]!r:.60} has the type {entries.types[index]!r:.60}, which is not "
            f"in the model's lexicon, nor one of its own: {', '.join(type_names):.300}"
        )
    if is_name.any():
        added = knowledge.added or Lexicon.of(Entries([], [], []), not model.input.characters)
        names = _selected(entries._replace(counts=[0] * len(is_name)), is_name)
        knowledge = replace(knowledge, added=added.with_entries(names))
    return model.with_knowledge(knowledge)


class Favours:
    """The bonuses of a model's added names."""

    def __init__(self, model: "Model", added: Lexicon) -> None:
        assert isinstance(model.input, Tokens)
        self._input = replace(model.input, fold=True)
        self._added = added
        if _has_tags(model):
            grammar = model.grammar
            steps = grammar.joins & grammar.transitions
            goes_on, follows = steps.any(axis=1), steps.any(axis=0)
            places = [
                grammar.start & grammar.end,
                grammar.start & goes_on,
                goes_on & follows,
                grammar.end & follows,
            ]
            types = np.array([*grammar.type_names, None], object)[grammar.types]
            of_type = [types == name if name else grammar.types >= 0 for name in added.type_names]
        else:
            places = [np.ones(len(model.states), bool)] * 4
            of_type = [np.array(list(map(str, model.states))) == name for name in added.type_names]
        bonuses = TOKEN_BONUS + NAME_BONUS * np.array([1, 0.5, 0, 0.5])
        self._table = np.array(of_type)[:, None] * (np.array(places) * bonuses[:, None])

    def add(self, sequences: list[Any], emissions: Floats) -> None:
        starts, sizes, types = self._added.find(self._input.read(sequences))
        tokens = spread(starts, sizes)
        is_first = tokens == np.repeat(starts, sizes)
        is_last = tokens == np.repeat(starts + sizes - 1, sizes)
        places = np.where(is_first, np.where(is_last, ONLY, FIRST), np.where(is_last, LAST, MIDDLE))
        emissions[tokens, : self._table.shape[2]] += self._table[np.repeat(types, sizes), places]


def _has_tags(model: "Model") -> bool:
    return detect([model.labels]) is not None


def _type_names(model: "Model") -> list[str]:
    return model.grammar.type_names if _has_tags(model) else list(map(str, model.labels))


def _has_type(entries: Entries, names: list[str]) -> np.ndarray:
    known = set(names)
    return np.array([name in known for name in entries.types], bool)


def _selected(entries: Entries, mask: np.ndarray) -> Entries:
    texts, counts, types = entries
    return Entries(list(compress(texts, mask)), list(compress(counts, mask)), list(compress(types, mask)))
