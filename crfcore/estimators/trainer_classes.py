"""Fitting through a `trainer_cls` that has its own `append` or `train`, and so must be handed the data."""

import os
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any

from crfcore.io import model_file
from crfcore.io.atomic import replace_atomically
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.recipe import Recipe
from crfcore.models.development import Holdout
from crfcore.models.labelled import Labelled, Sequences
from crfcore.models.log import TrainingLog


def hand_over(trainer: Any, recipe: Recipe, **options: object) -> None:
    """Give the trainer the settings that it takes, and refuse the others."""
    options |= {
        "template": recipe.template,
        "edge_features": recipe.edge_features,
        "warm_start": recipe.previous,
        "scheme": recipe.scheme,
        **dict.fromkeys(recipe.resources.given, True),
    }
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"a trainer_cls with its own append or train cannot be given {' or '.join(given)}")
    if hasattr(trainer, "n_jobs"):
        trainer.n_jobs, trainer.random_state = recipe.n_jobs, recipe.random_state


def append_and_train(
    trainer: Any, X: Sequences, y: Sequences, dev: Holdout | None, path: str | None
) -> tuple[CRFModel, TrainingLog]:
    """Drive any trainer through its public methods, and read the file that it writes."""
    _append(trainer, Labelled(X, y))
    if dev is not None:
        _append(trainer, Labelled(dev.X, dev.y, names=("X_dev", "y_dev")), 1)
    with tempfile.TemporaryDirectory() as folder:
        written = os.path.join(folder, "model.crfsuite")
        trainer.train(written, holdout=-1 if dev is None else 1)
        contents = Path(written).read_bytes()
    model = model_file.from_crfsuite(contents, "the model from trainer_cls")
    if path is not None:
        with replace_atomically(path) as file:
            file.write(contents)
    log = getattr(trainer, "logparser", None)
    if not isinstance(log, TrainingLog):  # python-crfsuite's own has some of the fields
        log = TrainingLog(
            **{f.name: getattr(log, f.name) for f in fields(TrainingLog) if hasattr(log, f.name)}
        )
    return model, log


def _append(trainer: Any, labelled: Labelled, *group: int) -> None:
    for sequence in labelled:
        if any(isinstance(item, str) for item in sequence):
            raise ValueError("a trainer_cls with its own append or train takes feature dicts, not tokens")
        trainer.append(sequence, labelled.label_rows.pop(), *group)
