"""Which states emit a token that training never showed, judged by rare tokens of the same form.

Forms make a tree: any token, then its shape (the classes of its characters), then that shape with ever longer
suffixes. A token belongs to the deepest form that training showed, so forms divide all the unseen tokens
between them. A form's distribution over states is smoothed towards its parent's.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.features.inputs import Tokens
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.hmm.loops import sum_rows
from crfcore.models.hmm.symbols import Alphabet, Strings

# Saved models depend on these lines. No shape holds an "e", so a name has one reading.
FORMS = Template("U0:%shape[0,0]\n" + "".join(f"U{n}:%shape[0,0]end%suffix{n}[0,0]\n" for n in range(1, 7)))
ANY = 0  # the root; the form with attribute id i is number i + 1
MIN_SYMBOLS = 2  # that a form must have been seen with
PARENT_WEIGHT = 3.0  # in symbols


class Unseen:
    """`probabilities` has P(form | state, the token is unseen) by (state, form)."""

    def __init__(self, names: StringTable, probabilities: Floats) -> None:
        self.names, self.probabilities = names, probabilities
        self._extractor = TemplateExtractor(Tokens(), names, FORMS)

    @classmethod
    def formless(cls, n_states: int) -> "Unseen":
        return cls(StringTable(), np.ones((n_states, 1)))

    def forms(self, sequences: list[Any], tokens: Ints) -> Ints:
        """The forms of some tokens, which are counted through all the sequences."""
        if not len(self.names):
            return np.full(len(tokens), ANY)
        flat = list(chain.from_iterable(sequences))
        offsets, ids, _ = self._extractor.encode([list(map(flat.__getitem__, tokens.tolist()))]).sparse
        return np.where(offsets[1:] > offsets[:-1], np.concatenate([[ANY], ids + 1])[offsets[1:]], ANY)


class FormTree(NamedTuple):
    """The forms that an alphabet shows."""

    names: StringTable
    paths: Ints  # by (depth, symbol), from the root on; a path that ends early repeats its last form

    @classmethod
    def of(cls, alphabet: Alphabet) -> "FormTree":
        paths = np.full((1, len(alphabet)), ANY, np.int32)
        if not isinstance(alphabet, Strings):
            return cls(StringTable(), paths)
        extractor = TemplateExtractor(Tokens(), StringTable(), FORMS)
        ids = extractor.encode([alphabet.symbols], grow=True).sparse.ids.reshape(len(alphabet), -1).T
        keep = np.bincount(ids.ravel()) >= MIN_SYMBOLS
        numbers = np.where(keep, np.cumsum(keep), ANY).astype(np.int32)[ids]
        paths = np.vstack([paths, numbers[numbers.any(axis=1)]])
        return cls(extractor.restricted(keep).names, np.maximum.accumulate(paths))  # children follow parents

    def guesses(self, counts: Floats, frequencies: Floats, prior: Floats) -> Floats:
        """P(state | form) by (form, state), from counts by (state, symbol). Rarer symbols weigh more."""
        evidence = np.ascontiguousarray((counts * (_rarity(frequencies) / np.maximum(frequencies, 1))).T)
        guesses = np.empty((len(self.names) + 1, len(prior)))
        guesses[ANY] = _towards(evidence.sum(axis=0), prior)
        for parents, forms in zip(self.paths, self.paths[1:], strict=False):
            deeper = np.flatnonzero(forms != parents)
            level, first, groups = np.unique(forms[deeper], return_index=True, return_inverse=True)
            sums = sum_rows(evidence[deeper], groups.astype(np.int32), len(level))
            guesses[level] = _towards(sums, guesses[parents[deeper[first]]])
        return guesses

    def unseen(self, guesses: Floats, frequencies: Floats) -> Unseen:
        """Bayes' rule, where a form is as likely as the rare symbols that belong to it are many."""
        sizes = np.bincount(self.paths[-1], _rarity(frequencies), len(guesses)) + 0.5
        joint = np.ascontiguousarray(guesses.T) * sizes
        return Unseen(self.names, joint / joint.sum(axis=1, keepdims=True))


def _rarity(frequencies: Floats) -> Floats:
    return 1 / np.sqrt(np.maximum(frequencies, 1))


def _towards(counts: Floats, parent: Floats) -> Floats:
    return (counts + PARENT_WEIGHT * parent) / (counts.sum(axis=-1, keepdims=True) + PARENT_WEIGHT)
