"""Training a CRF: choose the weights, run a trainer, watch the development set."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from crfcore._arrays import Bools, Floats
from crfcore._threads import Pool
from crfcore.models.crf.data import TrainingData, roles
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.online import online_trainer
from crfcore.models.crf.parameters import Counts, Layout, Selection, count_features
from crfcore.models.crf.quasi_newton import local_lbfgs
from crfcore.models.development import DevelopmentLabels
from crfcore.models.labels import aligned
from crfcore.optimize.log import TrainingLog
from crfcore.schemes import check_gold

Callback = Callable[[dict[str, Any]], object]


class Trainer(Protocol):
    """Iterating runs it, and yields each pass's log entry."""

    stop_reason: str | None

    @property
    def w(self) -> Floats: ...

    @property
    def value(self) -> float:
        """The objective at `w`."""

    def __iter__(self) -> Iterator[dict[str, Any]]: ...


@dataclass
class Training:
    """`settings` are the algorithm's, resolved. `patience` turns on early stopping."""

    algorithm: str
    settings: dict[str, Any]
    scheme: str | None = None
    edge_features: Any = None
    previous: CRFModel | None = None
    patience: int | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    on_features: Callable[[TrainingLog], object] | None = None
    on_iteration: Callback | None = None

    def run(
        self, read: Callable[[], TrainingData], dev: tuple[Any, Any] | None = None
    ) -> tuple[CRFModel, TrainingLog]:
        """`read` is called here, so that the rows can be freed once the trainer has compiled them."""
        started = time.perf_counter()
        extractor, labels, dataset = data = read()
        n_partial = self._check_labels(data)
        layout, w, frequencies = self._choose_weights(data)
        log = TrainingLog(n_partial_tokens=n_partial, featgen_num_features=layout.size)

        def model_at(w: Floats) -> CRFModel:
            return CRFModel(labels, extractor, layout, w.astype(np.float64)).with_scheme(self.scheme)

        evaluate = None if dev is None else _evaluator(model_at(w), *dev)
        with Pool(self.n_jobs) as pool:
            dataset = self._without_zeros(dataset)
            del data
            trainer = self._trainer(dataset, layout, w, frequencies, pool)
            del dataset, w, frequencies
            log.featgen_seconds = time.perf_counter() - started
            if self.on_features is not None:
                self.on_features(log)
            w = self.iterate(trainer, log, (lambda w: evaluate(model_at(w))) if evaluate else None)
            del trainer
        return model_at(w).pruned().with_scheme(self.scheme), log

    def _check_labels(self, data: TrainingData) -> int:
        """Check the labels against the scheme, and return how many tokens have no single one."""
        check_gold(data.dataset.targets.ids, data.dataset.rows.offsets, data.labels, self.scheme)
        return data.dataset.targets.n_partial

    def _count(
        self, data: TrainingData, is_edge: Bools
    ) -> tuple[tuple[Counts, Counts, Counts], Floats | None]:
        """The features' counts, and each dense column's sum of squares."""
        rows, targets, weights, _ = data.dataset
        counts = count_features(rows, targets.ids, len(data.labels), is_edge, weights)
        return counts, None if rows.dense is None else np.einsum("td,td->d", rows.dense, rows.dense)

    def _without_zeros(self, dataset: Dataset) -> Dataset:
        """Values of 0 make weights, and after that they only take time."""
        return dataset._replace(rows=dataset.rows._replace(sparse=dataset.rows.sparse.simplified()))

    def _choose_weights(self, data: TrainingData) -> tuple[Layout, Floats, Floats]:
        """The layout, the starting weights, and the weights' frequencies."""
        extractor, labels, dense_ids = data.extractor, data.labels, data.extractor.dense_ids
        is_state, is_edge = roles(extractor, self.edge_features)
        counts, squares = self._count(data, is_edge)
        dense = np.unique(dense_ids) if squares is not None else dense_ids[:0]
        plain = extractor.template is None or extractor.template.has_transitions
        selection = Selection(*(self.settings[name] for name in Selection._fields))
        layout = selection.layout(counts, len(labels), is_state, dense, plain)
        w = np.zeros(layout.size)
        if self.previous is not None:
            if not np.isfinite(self.previous.weights).all():
                raise ValueError(
                    "warm_start needs finite weights, but this model forbids some paths outright"
                )
            shape = len(is_state), len(labels)
            old = self.previous.layout.keys(*shape)
            keys = np.union1d(old, layout.keys(*shape))
            layout, w = Layout.from_keys(keys, *shape), np.zeros(len(keys))
            w[np.searchsorted(keys, old)] = self.previous.weights
        frequencies = layout.frequencies(counts)
        if squares is not None:
            squares = squares / len(labels)
            frequencies[layout.state.offsets[dense_ids, None] + np.arange(len(labels))] += squares[:, None]
        return layout, w, frequencies

    def _trainer(
        self, dataset: Dataset, layout: Layout, w: Floats, frequencies: Floats, pool: Pool
    ) -> Trainer:
        if self.algorithm != "lbfgs":
            return online_trainer(self.algorithm, dataset, layout, w, self.settings, self.random_state)
        return local_lbfgs(
            dataset, layout, w, frequencies, self.settings, pool, warm=self.previous is not None
        )

    def iterate(
        self, trainer: Trainer, log: TrainingLog, evaluate: Callable[[Floats], dict[str, Any]] | None
    ) -> Floats:
        """Run the trainer, fill in the log, and return the weights to keep."""
        started = before = time.perf_counter()
        best, best_score = None, (-1.0, -1.0)
        for number, entry in enumerate(trainer, start=1):
            entry = {"num": number, **entry, "time": time.perf_counter() - before, "scores": {}}
            if evaluate is not None:
                entry.update(evaluate(trainer.w))
            log.iterations.append(entry)
            if self.on_iteration is not None:
                self.on_iteration(entry)
            if self.patience is not None:
                score = entry.get("entity_f1", 0), entry["item_accuracy_float"]
                if score > best_score:
                    best, best_score, log.best_iteration, log.objective = (
                        trainer.w.copy(),
                        score,
                        number,
                        trainer.value,
                    )
                elif number - (log.best_iteration or 0) >= self.patience:
                    break
            before = time.perf_counter()
        log.stop_reason = trainer.stop_reason or "early_stopping"
        log.training_seconds = time.perf_counter() - started
        if log.stop_reason == "line_search":
            warnings.warn(
                f"training stopped after {len(log.iterations)} iterations, short of the optimum, because "
                "the line search failed; raise max_linesearch, or scale real-valued features to about 1",
                RuntimeWarning,
                stacklevel=5,
            )
        if best is None:
            best, log.objective = trainer.w.copy(), trainer.value
        return best


def _evaluator(model: CRFModel, X: Any, y: Any) -> Callable[[CRFModel], dict[str, Any]]:
    label_rows: list[Any] = []
    rows = model.extractor.encode(aligned(X, y, label_rows, model.input, "X_dev y_dev"))
    gold = DevelopmentLabels(model.labels, label_rows, rows.offsets)
    return lambda model: gold.score(model.score(rows).viterbi()[0])
