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
from crfcore.models.bilstm.model import BiLSTMModel
from crfcore.models.bilstm.network import checked_device, torch_threads
from crfcore.models.bilstm.trainer import Settings, Trainer
from crfcore.models.bilstm.vocabulary import VectorSource, Vocabulary
from crfcore.models.crf import data
from crfcore.models.crf import training as crf_training
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.settings import resolve
from crfcore.models.development import DevelopmentLabels
from crfcore.models.labels import LabelEncoder, aligned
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
        dev_rows: list[Any] = []
        dev_sequences = dev and list(aligned(*dev, dev_rows, vocabulary.input, "X_dev y_dev"))
        dev_text = None if dev_sequences is None else vocabulary.encode(dev_sequences)
        gold = dev_text and DevelopmentLabels(labels, dev_rows, dev_text.offsets)

        sparse = self._sparse_crf(sequences, label_rows)
        dev_features = sparse.extractor.encode(dev_sequences) if sparse and dev_sequences else None
        trainer = Trainer(self.settings, vocabulary, text, labels, targets, device, self.random)

        def snapshot() -> BiLSTMModel:
            network = copy.deepcopy(trainer.network).eval().requires_grad_(False)
            model = BiLSTMModel(labels, vocabulary, network, trainer.chain(), sparse)
            model.device = self.device
            return model.with_scheme(self.scheme)

        def evaluate(model: BiLSTMModel) -> dict[str, Any]:
            assert gold and dev_text
            return gold.score(model.score(dev_text, dev_features).viterbi()[0])

        log = TrainingLog(n_partial_tokens=targets.n_partial, featgen_seconds=time.perf_counter() - started)
        with torch_threads(n_threads):
            return self._iterate(trainer, log, snapshot, evaluate if gold else None), log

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
        evaluate: Callable[[BiLSTMModel], dict[str, Any]] | None,
    ) -> BiLSTMModel:
        started = time.perf_counter()
        best, best_score, last_rise, log.stop_reason = None, (-1.0, -1.0), 0, "max_epochs"
        for number in range(1, trainer.n_epochs + 1):
            before = time.perf_counter()
            entry: dict[str, Any] = {"num": number, "loss": trainer.epoch(number - 1), "scores": {}}
            if evaluate is not None:
                entry.update(evaluate(model := snapshot()))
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
        log.objective = log.losses[(log.best_iteration or 0) - 1]
        log.training_seconds = time.perf_counter() - started
        return best or snapshot()
