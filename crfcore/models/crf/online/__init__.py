"""A CRF's data and weights, as a problem for the online trainers."""

import numpy as np

from crfcore._arrays import Floats
from crfcore.models.checks import Seed, generator
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.likelihood import LONGEST_IN_FLOAT32, SMALLEST_SHARD
from crfcore.models.crf.online.arow import AROW
from crfcore.models.crf.online.passive_aggressive import PassiveAggressive
from crfcore.models.crf.online.perceptron import AveragedPerceptron
from crfcore.models.crf.online.sgd import SGD
from crfcore.models.crf.online.visits import Itinerary, OnlineTrainer, plan_visits
from crfcore.models.crf.settings import Settings
from crfcore.models.labels import require_labelled

TRAINERS = {"l2sgd": SGD, "ap": AveragedPerceptron, "pa": PassiveAggressive, "arow": AROW}
LARGEST_IN_FLOAT32 = 100  # a larger feature value would round the other features' scores away


def online_trainer(
    algorithm: str, data: Dataset, layout: Layout, w: Floats, settings: Settings, random_state: Seed
) -> OnlineTrainer:
    instead = f'algorithm="lbfgs", not "{algorithm}"'
    require_labelled(data.targets, data.rows.offsets, f"partial labels need {instead}")
    if len(layout.edge.labels):
        raise ValueError(f"edge features (edge_features, or a template's B lines with macros) need {instead}")
    if data.rows.dense is not None:
        raise ValueError(f"dense features (arrays in X, vectors or an encoder) need {instead}")
    if not settings["max_iterations"]:
        raise ValueError(f"max_iterations=0 means no limit, which needs {instead}")
    rows, values = data.rows, data.rows.sparse.values
    precise = (
        rows.offsets[-1] < SMALLEST_SHARD
        or np.diff(rows.offsets).max() > LONGEST_IN_FLOAT32
        or (values is not None and max(values.max(), -values.min()) > LARGEST_IN_FLOAT32)
    )
    dtype = np.float64 if precise else np.float32
    visits, shares, unit = plan_visits(rows.offsets, data.weights)
    problem = Itinerary(
        rows, data.targets.ids, layout.n_labels, layout.state, layout.transitions, dtype, visits, shares, unit
    )
    return TRAINERS[algorithm](problem, w, settings, generator(random_state))
