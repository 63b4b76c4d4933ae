"""Training a BiLSTM: read the data, train the sparse CRF, run the epochs, watch the development set."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from crfcore._threads import thread_count
from crfcore.features.builtin import TRAINING_DEFAULTS
from crfcore.features.template import Template
from crfcore.models.bilstm.epochs import Settings, Trainer
from crfcore.models.bilstm.model import BiLSTMModel
from crfcore.models.bilstm.runtime import checked_device, torch_threads
from crfcore.models.bilstm.vocabulary import VectorSource, Vocabulary
from crfcore.models.crf import data
from crfcore.models.crf import training as crf_training
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.settings import resolve
from crfcore.models.development import DevelopmentLabels
from crfcore.models.labels import Label, LabelEncoder, aligned
from crfcore.optimize.log import TrainingLog
from crfcore.schemes import check_gold

SPARSE_SETTINGS = {**TRAINING_DEFAULTS, "max_iterations": 100}


@dataclass
class Training:
    """`patience` turns on early stopping, where there is a development set."""

    settings: Settings
    sparse_weight: float
    vectors: VectorSource | None
    patience: int | None
    device: Any
    scheme: str | None
    n_jobs: int | None
    random: np.random.Generator
    on_epoch: Callable[[dict[str, Any]], object]

    def run(self, X: Any, y: Any, dev: tuple[Any, Any] | None) -> tuple[BiLSTMModel, TrainingLog]:
        started, device = time.perf_counter(), checked_device(self.device)
        # The default network is too small to share between threads.
        n_threads = min(thread_count(self.n_jobs), max(1, self.settings.hidden_size // 128))
        label_rows: list[Any] = []
        sequences = list(aligned(X, y, label_rows))
        vocabulary, encoder = Vocabulary.learn(sequences, self.vectors), LabelEncoder()
        text, targets, labels = vocabulary.encode(sequences), encoder.targets(label_rows), encoder.labels
        if not labels:
            raise ValueError("there is nothing to train on: no token in y has a label")
        check_gold(targets.ids, text.offsets, labels, self.scheme)
        development = None if dev is None else _Development(vocabulary, labels, *dev)

        sparse = self._sparse_crf(sequences, label_rows)
        trainer = Trainer(self.settings, vocabulary, text, labels, targets, device, self.random)

        def snapshot() -> BiLSTMModel:
            network = copy.deepcopy(trainer.network).eval().requires_grad_(False)
            model = BiLSTMModel(labels, vocabulary, network, trainer.chain(), sparse, self.device)
            return model.with_scheme(self.scheme)

        log = TrainingLog(n_partial_tokens=targets.n_partial, featgen_seconds=time.perf_counter() - started)
        with torch_threads(n_threads):
            return self._iterate(trainer, log, snapshot, development), log

    def _sparse_crf(self, sequences: list[Any], label_rows: list[Any]) -> CRFModel | None:
        """Trained apart from the network: trained together, it would leave the network little to learn."""
        if not (self.settings.crf and self.sparse_weight):
            return None
        training = crf_training.Training("lbfgs", resolve("lbfgs", SPARSE_SETTINGS), n_jobs=self.n_jobs)
        model, _ = training.run(partial(data.read, sequences, label_rows, Template.default()))
        return CRFModel(model.labels, model.extractor, model.layout, self.sparse_weight * model.weights)

    def _iterate(
        self,
        trainer: Trainer,
        log: TrainingLog,
        snapshot: Callable[[], BiLSTMModel],
        development: "_Development | None",
    ) -> BiLSTMModel:
        started = time.perf_counter()
        best, best_score, last_rise, log.stop_reason = None, (-1.0, -1.0), 0, "max_epochs"
        for number in range(1, trainer.n_epochs + 1):
            before = time.perf_counter()
            entry: dict[str, Any] = {"num": number, "loss": trainer.epoch(number - 1), "scores": {}}
            if development is not None:
                entry.update(development.score(model := snapshot()))
                score = entry.get("entity_f1", 0), entry["item_accuracy_float"]
                if self.patience is not None and score >= best_score:  # of equals, the better trained
                    last_rise = number if score > best_score else last_rise
                    best, best_score, log.best_iteration = model, score, number
            entry.update(time=time.perf_counter() - before, total=trainer.n_epochs)
            log.iterations.append(entry)
            self.on_epoch(entry)
            if best is not None and number - last_rise == self.patience:
                log.stop_reason = "early_stopping"
                break
        log.objective = log.losses[(log.best_iteration or number) - 1]
        log.training_seconds = time.perf_counter() - started
        return best or snapshot()


class _Development:
    """A development set, which is read before training starts so that its errors come at once."""

    def __init__(self, vocabulary: Vocabulary, labels: list[Label], X: Any, y: Any) -> None:
        label_rows: list[Any] = []
        self.sequences = list(aligned(X, y, label_rows, vocabulary.input, "X_dev y_dev"))
        self.gold = DevelopmentLabels(labels, label_rows, vocabulary.encode(self.sequences).offsets)

    def score(self, model: BiLSTMModel) -> dict[str, Any]:
        return self.gold.score(model.lattice(self.sequences, 0).viterbi()[0])
