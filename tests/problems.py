"""Training data as an optimizer gets it."""

from crfcore.models.crf.data import LocalData
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.training import pose


def posed(X, y, sample_weight=None, edge_features=None, **params):
    """The data, and the layout of its weights."""
    recipe = Recipe("lbfgs", params, edge_features=edge_features)
    data = LocalData.read(X, y, recipe, sample_weight)
    return data, pose(data, recipe).layout
