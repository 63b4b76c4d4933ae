"""Which kind of emission suits the data and the parameters."""

from itertools import chain
from typing import Any

import numpy as np

from crfcore.features.inputs import Matrices, WrongInput
from crfcore.features.sequences import is_matrix, length_of
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.categorical_trainer import CategoricalTrainer
from crfcore.models.hmm.columns import ROW_TYPES, CategoricalColumns, ColumnsTrainer
from crfcore.models.hmm.covariances import Shape
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.emissions import Emissions, EmissionTrainer
from crfcore.models.hmm.gaussian import Gaussians
from crfcore.models.hmm.gaussian_trainer import GaussianTrainer
from crfcore.models.hmm.poisson import Poisson, PoissonTrainer
from crfcore.models.hmm.recipe import HMMRecipe
from crfcore.models.hmm.symbols import alphabet_for

CELL_TYPES = (str, int, float, np.number, np.bool_, type(None))


def trainer_for(data: HMMData, recipe: HMMRecipe) -> EmissionTrainer:
    index, sequence = next((i, s) for i, s in enumerate(data.sequences) if length_of(s))
    row = _first_row(sequence, index)
    has_floats = not any(isinstance(cell, str) for cell in row) and _has_floats(data.sequences)
    kind = recipe.emissions or ("gaussian" if has_floats else "categorical")
    if kind == "gaussian":
        shape = Shape(recipe.covariance_type, len(data.labels), recipe.n_mix, len(row))
        return GaussianTrainer(data, recipe.smoothing, shape, None)
    if recipe.n_mix > 1:
        raise ValueError(f'n_mix is for emissions="gaussian", but these are {kind}')
    if kind == "poisson":
        return PoissonTrainer(data, recipe.smoothing, Matrices(len(row)), None)
    is_row = isinstance(sequence[0], ROW_TYPES) and not is_matrix(sequence)
    if len(row) > 1 or is_row or has_floats:
        return ColumnsTrainer(data, recipe.smoothing, [None] * len(row), None)
    return CategoricalTrainer(data, recipe.smoothing, alphabet_for(row[0], data.input))


def warm_trainer(data: HMMData, recipe: HMMRecipe, previous: Emissions) -> EmissionTrainer:
    if recipe.emissions not in (None, previous.kind):
        raise ValueError(
            f"emissions is {recipe.emissions!r}, but warm_start begins from {previous.kind} ones"
        )
    if isinstance(previous, Gaussians):
        shape = previous.shape
        if (recipe.covariance_type, recipe.n_mix) != (shape.covariance_type, shape.n_mix):
            raise ValueError(
                f"warm_start begins from covariance_type={shape.covariance_type!r} and n_mix={shape.n_mix}"
            )
        return GaussianTrainer(data, recipe.smoothing, shape, previous)
    if isinstance(previous, Poisson):
        return PoissonTrainer(data, recipe.smoothing, previous.input, previous)
    if isinstance(previous, CategoricalColumns):
        return ColumnsTrainer(data, recipe.smoothing, previous.fillers, previous)
    assert isinstance(previous, Categorical)
    return CategoricalTrainer(data, recipe.smoothing, previous.alphabet, previous)


def _first_row(sequence: Any, index: int) -> list[Any]:
    """The cells of the first token that is not missing."""
    row: list[Any]
    if is_matrix(sequence):
        row = [0] * sequence.shape[1]
    else:
        token = next((token for token in sequence if token is not None), None)
        row = list(token) if isinstance(token, ROW_TYPES) else [token]
    if not row or not all(isinstance(cell, CELL_TYPES) for cell in row):
        raise WrongInput(
            f"sequence {index}, position 0: an HMM's token is a str, a number or a row of them, not "
            f"{row[0] if len(row) == 1 else row!r:.60}. For feature dicts, use a CRF"
        )
    return row


def _has_floats(sequences: list[Any]) -> bool:
    for sequence in sequences:
        if hasattr(sequence, "dtype") and sequence.dtype != object:
            types = {sequence.dtype.type} if length_of(sequence) else set()
        else:
            types = set(map(type, sequence))
            if any(issubclass(kind, ROW_TYPES) for kind in types):
                types = set(map(type, chain.from_iterable(t for t in sequence if isinstance(t, ROW_TYPES))))
        if any(issubclass(kind, str | float | np.floating) for kind in types):
            return not any(issubclass(kind, str) for kind in types)
    return False
