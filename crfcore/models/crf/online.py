"""A CRF's data and weights, as a problem for the online trainers."""

from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.likelihood import LONGEST_IN_FLOAT32, SMALLEST_SHARD
from crfcore.models.crf.parameters import Layout
from crfcore.models.labels import require_labelled
from crfcore.optimize.arow import AROW
from crfcore.optimize.online import OnlineTrainer, Problem, plan_visits
from crfcore.optimize.passive_aggressive import PassiveAggressive
from crfcore.optimize.perceptron import AveragedPerceptron
from crfcore.optimize.seeding import generator
from crfcore.optimize.sgd import SGD

TRAINERS = {"l2sgd": SGD, "ap": AveragedPerceptron, "pa": PassiveAggressive, "arow": AROW}
LARGEST_IN_FLOAT32 = 100  # a larger feature value would round the other features' scores away


def online_trainer(
    algorithm: str, data: Dataset, layout: Layout, w: Floats, settings: dict[str, Any], random_state: Any
) -> OnlineTrainer:
    instead = f'algorithm="lbfgs", not "{algorithm}"'
    require_labelled(data.targets, data.rows.offsets, f"partial labels need {instead}")
    if len(layout.edge.labels):
        raise ValueError(f"edge features (edge_features, or a template's B lines with macros) need {instead}")
    if data.rows.dense is not None:
        raise ValueError(f"dense features (arrays in X) need {instead}")
    if not settings["max_iterations"]:
        raise ValueError(f"max_iterations=0 means no limit, which needs {instead}")
    rows, values = data.rows, data.rows.sparse.values
    precise = (
        rows.offsets[-1] < SMALLEST_SHARD
        or np.diff(rows.offsets).max() > LONGEST_IN_FLOAT32
        or (values is not None and max(values.max(), -values.min()) > LARGEST_IN_FLOAT32)
    )
    problem = Problem(
        *(rows, data.targets.ids, layout.n_labels, layout.state, layout.transitions),
        np.float64 if precise else np.float32,
        *plan_visits(rows.offsets, data.weights),
    )
    return TRAINERS[algorithm](problem, w, settings, generator(random_state))
