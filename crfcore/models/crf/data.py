"""Training data in this process."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from crfcore._arrays import Bools, Ints, column_squares
from crfcore._threads import Pool
from crfcore.features.extractor import Extractor
from crfcore.features.extractors import continued_extractor, informed, input_like, new_extractor
from crfcore.features.inputs import Tokens
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.conventions import Conventions
from crfcore.models.crf import familiar
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import count_features
from crfcore.models.crf.online import online_trainer
from crfcore.models.crf.quasi_newton import LocalSource, quasi_newton
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.study import LocalStudy, Study, Syllabus
from crfcore.models.crf.training import Census, DataSource, Optimizer, Problem
from crfcore.models.labelled import Labelled, Sequences
from crfcore.models.labels import Label, training_labels
from crfcore.models.limits import check_lengths
from crfcore.models.tokens import as_in_training, learn_tokenizer, read_tokens
from crfcore.schemes import check_gold
from crfcore.text import Tokenizer


class LocalData(DataSource):
    def __init__(
        self, extractor: Extractor, labels: list[Label], dataset: Dataset, tokenizer: Tokenizer | None = None
    ) -> None:
        self.extractor = extractor
        self.labels = labels
        self.dataset = dataset
        self._tokenizer = tokenizer
        self.n_partial = dataset.targets.n_partial

    @classmethod
    def read(
        cls, X: Sequences, y: Sequences, recipe: Recipe, sample_weight: Iterable[float] | None = None
    ) -> Self:
        """Read X and y once. In a warm start, the previous model's attributes and labels keep their ids."""
        previous = recipe.previous
        labelled = Labelled(X, y, previous.input if previous else None, sample_weight)
        first = labelled.peek()
        input = input_like(first, recipe.template) if previous is None else previous.input
        sequences: Sequences = labelled
        label_rows, tokenizer = labelled.label_rows, None
        if isinstance(input, Tokens):
            sequences = list(labelled)
            if previous is None:
                input, sequences, label_rows = read_tokens(input, sequences, label_rows, recipe.tokens)
            else:
                sequences, label_rows = as_in_training(input, sequences, label_rows, recipe.tokens)
        if previous is None:
            extractor = new_extractor(input, recipe.template)
        else:
            extractor = continued_extractor(previous.extractor, recipe.template)
        extractor = informed(extractor, recipe.resources, sequences, label_rows, warm=previous is not None)
        rows = extractor.encode(sequences, grow=True)
        if isinstance(input, Tokens):
            tokenizer = learn_tokenizer(input, list(sequences), recipe.tokens)
        labels, targets = training_labels(label_rows, previous.labels if previous else ())
        check_lengths(rows.offsets, len(labels))
        return cls(
            extractor,
            labels,
            Dataset(rows, targets, labelled.weights, extractor.dense_ids_in(rows)),
            tokenizer,
        )

    def conventions(self, recipe: Recipe) -> Conventions:
        ids, offsets = self.dataset.targets.ids, self.dataset.rows.offsets
        conventions = Conventions.learn(
            self.labels,
            ids,
            offsets,
            recipe.scheme,
            self._tokenizer,
            constrain=self.extractor.is_built_in,
            previous=None if recipe.previous is None else recipe.previous.conventions,
        )
        check_gold(ids, offsets, self.labels, conventions.scheme_for(recipe.scheme))
        return conventions

    def some_labels(self) -> tuple[Ints, Ints]:
        return self.dataset.targets.ids, self.dataset.rows.offsets

    def study(self, syllabus: Syllabus, random: np.random.Generator, pool: Pool) -> Study:
        extractor = self.extractor
        if isinstance(extractor, TemplateExtractor) and familiar.suits(extractor, syllabus.states):
            return familiar.FamiliarStudy(self.dataset, extractor, syllabus, random, pool)
        return LocalStudy(self.dataset, len(self.extractor.names), syllabus, random, pool)

    def count(self, is_edge: Bools) -> Census:
        rows, targets, weights, _ = self.dataset
        counts = count_features(rows, targets.ids, len(self.labels), is_edge, weights)
        return Census(counts, None if rows.dense is None else column_squares(rows.dense))

    def optimizer(self, problem: Problem, recipe: Recipe, pool: Pool) -> Optimizer:
        """The optimizer takes the dataset over, and frees the rows once it has compiled them."""
        dataset = self.dataset.simplified()
        del self.dataset
        algorithm, settings, layout, w, frequencies = problem
        if algorithm == "lbfgs":
            source = LocalSource(dataset, layout, pool)
            return quasi_newton(
                source, layout, w, frequencies, settings, pool, warm=recipe.previous is not None
            )
        return online_trainer(algorithm, dataset, layout, w, settings, recipe.random_state)
