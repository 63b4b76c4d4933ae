"""A linear model needs only each word's product with its weights, which is smaller than the word's vector."""

from dataclasses import replace

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.features.extractor import Extractor
from crfcore.features.knowledge.knowledge import Knowledge
from crfcore.features.knowledge.profiles import Profiles
from crfcore.features.knowledge.vectors import Vectors
from crfcore.features.template import Template
from crfcore.models.conventions import OPEN
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.row_table import GRID

PRODUCT_ROWS = 0, -1, 1  # where each third of a table of products lies, seen from the token that it scores


def with_vector_products(model: CRFModel) -> CRFModel:
    for profiles in model.knowledge.of_kind(Profiles):
        model = _as_attributes(model, profiles)
    for vectors in model.knowledge.of_kind(Vectors):
        if not vectors.products and 3 * len(model.states) <= vectors.table.shape[1]:
            model = _as_table(model, vectors)
    return model


def _as_table(model: CRFModel, vectors: Vectors) -> CRFModel:
    """The same scores from a block with a column for each state, which has the weight 1 for that state."""
    extractor = model.extractor.restricted()
    ids = _block_ids(extractor, vectors)
    knowledge = model.knowledge.replacing(vectors, vectors.times(_weights_of(model, ids)))
    return _with_weights(model, extractor, ids, np.eye(vectors.width, len(model.states)), knowledge)


def _as_attributes(model: CRFModel, profiles: Profiles) -> CRFModel:
    """The same scores from three more lines of the template, which take no time in tagging."""
    extractor = model.extractor.restricted()
    ids = _block_ids(extractor, profiles)
    products = profiles.times(_weights_of(model, ids)).table[:-1].astype(np.float64)
    products = np.vstack(np.split(np.rint(products / GRID) * GRID, 3, axis=1))
    prefixes = [f"U{profiles.kind}[{row}]:" for row in PRODUCT_ROWS]
    characters = [profiles.words[number] for number in range(len(profiles.words))]
    new_ids = extractor.names.ids([prefix + text for prefix in prefixes for text in characters], add=True)

    knowledge = model.knowledge
    lines = [f"{prefix}%lower[{row},0]\n" for prefix, row in zip(prefixes, PRODUCT_ROWS, strict=True)]
    assert knowledge.template is not None  # it reads the dictionaries
    knowledge = replace(
        knowledge,
        sources=tuple(source for source in knowledge.sources if source is not profiles),
        template=Template(knowledge.template.text + "".join(lines)),
    )
    weights = np.pad(products, [(len(ids), 0), (0, 0)])
    return _with_weights(model, extractor, np.append(ids, new_ids), weights, knowledge)


def _block_ids(extractor: Extractor, vectors: Vectors) -> Ints:
    return extractor.names.ids([f"{vectors.kind}:{column}" for column in range(vectors.width)], add=True)


def _weights_of(model: CRFModel, ids: Ints) -> Floats:
    """A row for each of these attributes."""
    pairs = model.layout.state
    rows = np.zeros((len(ids), len(model.states)))
    for row, attribute in zip(rows, ids.tolist(), strict=True):
        if attribute < len(model.extractor.names):
            own = slice(pairs.offsets[attribute], pairs.offsets[attribute + 1])
            row[pairs.labels[own]] = model.weights[own]
    return rows


def _with_weights(
    model: CRFModel, extractor: Extractor, ids: Ints, rows: Floats, knowledge: Knowledge
) -> CRFModel:
    """`extractor` has the model's attributes and maybe more, and those in `ids` get these rows."""
    n_states = len(model.states)
    shape = len(extractor.names), n_states
    keys = model.layout.keys(*shape)
    row_keys = ids.astype(np.int64)[:, None] * n_states + np.arange(n_states)
    all_keys = np.union1d(keys, row_keys)
    weights = np.zeros(len(all_keys))
    weights[np.searchsorted(all_keys, keys)] = model.weights
    weights[np.searchsorted(all_keys, row_keys)] = rows
    changed = CRFModel(model.labels, extractor, Layout.from_keys(all_keys, *shape), weights, model.inner)
    return changed.following(model.conventions, model.scheme or OPEN).with_knowledge(knowledge).pruned()
