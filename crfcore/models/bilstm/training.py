"""Training a BiLSTM: read the data, train the sparse CRF, and run the epochs."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crfcore._arrays import offsets_of
from crfcore._threads import thread_count
from crfcore._torch_runtime import checked_device, torch_threads
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.knowledge import Knowledge
from crfcore.features.knowledge.resources import Resources
from crfcore.features.template import Template
from crfcore.models import checks
from crfcore.models.bilstm.epochs import Epochs
from crfcore.models.bilstm.model import BiLSTMModel
from crfcore.models.bilstm.recipe import NetworkRecipe
from crfcore.models.bilstm.vocabulary import MAX_ENTRIES, Vocabulary
from crfcore.models.conventions import OPEN, Conventions
from crfcore.models.crf import training as crf
from crfcore.models.crf.data import LocalData
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.recipe import Recipe
from crfcore.models.development import DevelopmentSet, Holdout
from crfcore.models.labelled import Labelled
from crfcore.models.labels import Label, training_labels
from crfcore.models.log import Entry, TrainingLog
from crfcore.models.passes import Development, Observer, run_passes
from crfcore.models.tokens import learn_tokenizer, read_tokens
from crfcore.schemes import check_gold

SPARSE_SETTINGS = {"c2": 0.1, "max_iterations": 100}


def train(
    labelled: Labelled, recipe: NetworkRecipe, dev: Holdout | None, observers: Sequence[Observer]
) -> tuple[BiLSTMModel, TrainingLog]:
    started = time.perf_counter()
    device, random = checked_device(recipe.device), checks.generator(recipe.random_state)
    # The default network is too small to share between threads.
    n_threads = min(thread_count(recipe.n_jobs), max(1, recipe.hidden_size // 128))
    labelled.peek()
    input, sequences, label_rows = read_tokens(
        Tokens(fold=True), list(labelled), labelled.label_rows, recipe.tokens
    )
    labels, targets = training_labels(label_rows)
    offsets = offsets_of(map(len, sequences))
    tokenizer = learn_tokenizer(input, sequences, recipe.tokens)
    conventions = Conventions.learn(labels, targets.ids, offsets, recipe.scheme, tokenizer, constrain=True)
    check_gold(targets.ids, offsets, labels, conventions.scheme_for(recipe.scheme))
    development = None if dev is None else _development(input, labels, dev)
    knowledge = replace(recipe.resources, n_other_vectors=MAX_ENTRIES).learn(input, sequences, label_rows)
    sparse = _sparse_crf(sequences, label_rows, recipe, knowledge)
    reading = knowledge.read(input, sequences, 0, training=True)
    vocabulary = Vocabulary.learn(input, sequences, reading)
    text = vocabulary.encode(sequences, reading)
    epochs = Epochs(recipe, vocabulary, text, labels, targets, device, random)

    def snapshot() -> BiLSTMModel:
        network = copy.deepcopy(epochs.network).eval().requires_grad_(False)
        model = BiLSTMModel(labels, vocabulary, network, epochs.chain(), sparse, knowledge, recipe.device)
        return model.following(conventions, recipe.scheme)

    log = TrainingLog(n_partial_tokens=targets.n_partial, featgen_seconds=time.perf_counter() - started)
    with torch_threads(n_threads):
        return run_passes(epochs, snapshot, log, observers, development), log


def _sparse_crf(
    sequences: list[Any], label_rows: list[Any], recipe: NetworkRecipe, knowledge: Knowledge
) -> CRFModel | None:
    """Trained apart from the network: trained together, it would leave the network little to learn."""
    if not (recipe.crf and recipe.sparse_weight):
        return None
    own = Recipe(
        "lbfgs",
        SPARSE_SETTINGS,
        Template.default(),
        scheme=OPEN,
        n_jobs=recipe.n_jobs,
        tokens=recipe.tokens,
        resources=Resources(ready=knowledge),
    )
    model = crf.train(LocalData.read(sequences, label_rows, own), own, TrainingLog())
    return CRFModel(model.labels, model.extractor, model.layout, recipe.sparse_weight * model.weights)


def _development(input: Tokens, labels: list[Label], dev: Holdout) -> Development[BiLSTMModel]:
    gold = DevelopmentSet(dev, input, labels)
    input.read(gold.sequences)  # so that a bad token fails before training

    def score(model: BiLSTMModel) -> Entry:
        return gold.score(model.batch(model.scores(gold.sequences, 0)).viterbi()[0])

    return Development(score, dev.patience)
