"""Fitting through a `trainer_cls`, the class by which sklearn-crfsuite's users watch or steer training."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crfcore.compat.pycrfsuite import BaseTrainer
from crfcore.compat.pycrfsuite.parameters import TRAINER_NAMES
from crfcore.io import model_file
from crfcore.io.atomic import replace_atomically
from crfcore.models.base import Model
from crfcore.models.crf.training import Training
from crfcore.models.labels import aligned
from crfcore.optimize.log import TrainingLog
from crfcore.trainer import LinePerIterationTrainer


def create(trainer_cls: Any, algorithm: str | None, params: Mapping[str, Any], verbose: bool) -> Any:
    given = {TRAINER_NAMES[name]: value for name, value in params.items() if value is not None}
    return (trainer_cls or LinePerIterationTrainer)(algorithm=algorithm, params=given, verbose=verbose)


def only_watches(trainer: Any) -> bool:
    """Whether it has crfcore's own `append` and `train`, so that the data need not pass through them."""
    return all(
        getattr(type(trainer), name, None) is getattr(BaseTrainer, name) for name in ("append", "train")
    )


def hand_over(trainer: Any, training: Training, **options: Any) -> None:
    """Give a trainer with its own `append` or `train` the settings that it takes; refuse the others."""
    options.update(
        edge_features=training.edge_features,
        warm_start=training.previous,
        early_stopping=training.patience,
        callback=training.on_iteration,
        scheme=training.scheme,
    )
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"a trainer_cls with its own append or train cannot be given {' or '.join(given)}")
    if isinstance(trainer, BaseTrainer):
        trainer.n_jobs, trainer.random_state = training.n_jobs, training.random_state


def append_and_train(
    trainer: Any, data: tuple[Any, Any], dev: tuple[Any, Any] | None, path: str | None
) -> tuple[Model, TrainingLog]:
    """Drive any trainer through its public methods, and read the file that it writes."""
    for (X, y), names, group in [(data, "X y", ()), (dev or ((), ()), "X_dev y_dev", (1,))]:
        label_rows: list[Any] = []
        for sequence in aligned(X, y, label_rows, names=names):
            if any(isinstance(item, str) for item in sequence):
                raise ValueError("a trainer_cls with its own append or train takes feature dicts, not tokens")
            trainer.append(sequence, label_rows.pop(), *group)
    with tempfile.TemporaryDirectory() as folder:
        written = os.path.join(folder, "model.crfsuite")
        trainer.train(written, holdout=-1 if dev is None else 1)
        contents = Path(written).read_bytes()
    model = model_file.from_bytes(contents, "the model from trainer_cls").model
    if path is not None:
        with replace_atomically(path) as file:
            file.write(contents)
    log = getattr(trainer, "logparser", None)
    if not isinstance(log, TrainingLog):  # python-crfsuite's own has some of the fields
        log = TrainingLog(**{name: getattr(log, name) for name in vars(TrainingLog()) if hasattr(log, name)})
    return model, log
