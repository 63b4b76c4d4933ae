"""The loop over the passes of training, for every model."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

from crfcore.models.log import Entry, TrainingLog

M = TypeVar("M")
Callback = Callable[[Entry], object]


class Learner(Protocol):
    """Iterating runs it, and yields each pass's log entry."""

    stop_reason: str | None

    @property
    def value(self) -> float:
        """The objective of the model as it stands."""

    def __iter__(self) -> Iterator[Entry]: ...


class Observer:
    """Is told how training goes. An exception from it ends training."""

    def on_start(self, algorithm: str, settings: dict[str, float | str]) -> None:
        pass

    def on_features(self) -> None:
        pass

    def on_pass(self, entry: Entry) -> None:
        pass

    def on_end(self) -> None:
        pass


class EachPass(Observer):
    """Calls a user's function, if there is one."""

    def __init__(self, callback: Callback | None) -> None:
        self._callback = callback

    def on_pass(self, entry: Entry) -> None:
        if self._callback is not None:
            self._callback(entry)


class Development(NamedTuple, Generic[M]):
    """Scores a model into log entries. `patience` turns on early stopping."""

    score: Callable[[M], Entry]
    patience: int | None


def run_passes(
    learner: Learner,
    snapshot: Callable[[], M],
    log: TrainingLog,
    observers: Iterable[Observer],
    development: Development[M] | None = None,
) -> M:
    """Run a learner, fill in the log, and return the last `snapshot`, or the first of the best."""
    started = before = time.perf_counter()
    best, best_score, best_number = None, (-1.0, -1.0), 0
    patience = development and development.patience
    for number, figures in enumerate(learner, start=1):
        entry = {"num": number, **figures, "time": time.perf_counter() - before, "scores": {}}
        if development is not None:
            model = snapshot()
            entry |= development.score(model)
        log.iterations.append(entry)
        for observer in observers:
            observer.on_pass(entry)
        if patience:
            score = entry.get("entity_f1", 0), entry["item_accuracy_float"]
            if score > best_score:
                best, best_score, best_number = model, score, number
                log.best_iteration, log.objective = number, learner.value
            elif number - best_number >= patience:
                break
        before = time.perf_counter()
    log.stop_reason = learner.stop_reason or "early_stopping"
    log.training_seconds = time.perf_counter() - started
    if best is None:
        best, log.objective = snapshot(), learner.value
    return best
