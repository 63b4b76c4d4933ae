"""A linear model needs only each word's product with its weights, which is smaller than the word's vector."""

import numpy as np

from crfcore.features.knowledge.vectors import Vectors
from crfcore.models.conventions import OPEN
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.model import CRFModel


def with_vector_products(model: CRFModel) -> CRFModel:
    """The same scores from a block with a column for each state, which has the weight 1 for that state."""
    n_states = len(model.states)
    vectors = next(iter(model.knowledge.of_kind(Vectors)), None)
    if vectors is None or vectors.products or 3 * n_states > vectors.table.shape[1]:
        return model
    extractor = model.extractor.restricted()
    ids = extractor.names.ids([f"{vectors.kind}:{column}" for column in range(vectors.width)], add=True)
    shape = len(extractor.names), n_states
    keys = model.layout.keys(*shape)
    block_keys = ids.astype(np.int64)[:, None] * n_states + np.arange(n_states)
    all_keys = np.union1d(keys, block_keys)
    weights = np.zeros(len(all_keys))
    weights[np.searchsorted(all_keys, keys)] = model.weights
    places = np.searchsorted(all_keys, block_keys)
    knowledge = model.knowledge.replacing(vectors, vectors.times(weights[places]))
    weights[places] = np.eye(vectors.width, n_states)
    reduced = CRFModel(model.labels, extractor, Layout.from_keys(all_keys, *shape), weights, model.inner)
    return reduced.following(model.conventions, model.scheme or OPEN).with_knowledge(knowledge).pruned()
