"""A word that the training text has without a capital is seldom a name, even where it has one.

A rare word's own weights cannot learn that, since its few tokens are right from the start and take no step.
So in training, such familiar words have a bias of their own, and the difference is then added to each word's
weights. A token does not make its own word familiar, so the usual bias is learned as new words will need it.
"""

import numpy as np

from crfcore._threads import Pool
from crfcore.features.builtin import BIAS
from crfcore.features.template import Macro
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.crf.course import outside
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.study import Learned, LocalStudy, Syllabus
from crfcore.models.states import States


def suits(extractor: TemplateExtractor, states: States) -> bool:
    """Whether these built-in features are those of words, and a token can be outside the entities."""
    return bool(_prefixes(extractor, "lower") and _prefixes(extractor, "shape") and outside(states).any())


def _prefixes(extractor: TemplateExtractor, function: str) -> list[str]:
    """Those of the lines that read only this of the token itself."""
    macros = (Macro(function, 0, 0, 0, ""),)
    return [line.prefix for line in extractor.template.lines if line.macros == macros]


class FamiliarStudy(LocalStudy):
    """It changes the rows of `data`, which have an entry for each line of the template."""

    def __init__(
        self,
        data: Dataset,
        extractor: TemplateExtractor,
        syllabus: Syllabus,
        random: np.random.Generator,
        pool: Pool,
    ) -> None:
        names = extractor.names
        ids = data.rows.sparse.ids.reshape(len(data.targets.ids), -1)

        def column_of(prefix: str) -> int:
            return [names[attribute].startswith(prefix) for attribute in ids[0].tolist()].index(True)

        word_prefixes, shape_prefix = _prefixes(extractor, "lower"), _prefixes(extractor, "shape")[0]
        words = ids[:, column_of(word_prefixes[0])]
        has_capital = np.zeros(len(names), bool)
        has_capital[names.starting_with([f"{shape_prefix}X"])[:, 0]] = True
        is_plain = ~has_capital[ids[:, column_of(shape_prefix)]]
        counts = np.bincount(words[is_plain], minlength=len(names))
        self._familiar = np.flatnonzero(counts)
        self._n_lines = len(word_prefixes)
        self._bias, self._own_bias = names.ids([BIAS])[0], len(names)
        ids[counts[words] > is_plain, column_of(BIAS)] = self._own_bias
        super().__init__(data, len(names) + 1, syllabus, random, pool)

    def resume(self, learned: Learned) -> None:
        """Both biases start from the one that there is."""
        bias = learned.rows[learned.attributes == self._bias]
        attributes = np.append(learned.attributes, np.full(len(bias), self._own_bias))
        super().resume(Learned(attributes, np.concatenate([learned.rows, bias]), learned.transitions))

    def learned(self) -> Learned:
        attributes, rows, transitions = self.main.learned(
            np.append(self._familiar, [self._bias, self._own_bias])
        )
        weights = rows[:, 0]
        difference = weights[-1] - weights[attributes.searchsorted(self._bias)]
        difference -= np.median(difference)  # which changes no probability, and leaves more to prune
        weights[attributes.searchsorted(self._familiar)] += difference / self._n_lines
        return Learned(attributes[:-1], rows[:-1], transitions)
