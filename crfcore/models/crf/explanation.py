"""Why a CRF chose each label."""

from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats
from crfcore.models import checks
from crfcore.models.base import Allowed, Scores
from crfcore.models.crf.layout import Pairs
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label


class Explanation(NamedTuple):
    """One token's share of the best path's score: `contributions`, largest first, add up to `score`."""

    label: Label
    score: float
    contributions: list[tuple[str, float]]


def explain(model: CRFModel, sequence: Any, top: int | None, allowed: Allowed) -> list[Explanation]:
    top = None if top is None else checks.whole("top", top, 0)
    chunk = model.single(sequence, allowed)
    path, rows = chunk.best_path().tolist(), model.extractor.encode(chunk.sequences)
    state_weights, edge_weights, _ = model.layout.split(model.weights)
    nothing = Scores(np.zeros((len(path), len(model.states))), chunk.batch.offsets)
    bonuses = model.favoured(chunk.sequences, nothing).emissions
    explanations = []
    for t, label in enumerate(path):
        _, ids, values = rows.sparse.slice(t, t + 1)
        features = list(
            zip(ids.tolist(), [1.0] * len(ids) if values is None else values.tolist(), strict=True)
        )
        if rows.dense is not None:
            features += zip(model.extractor.dense_ids.tolist(), rows.dense[t].tolist(), strict=True)
        step = f"(after {model.states[path[t - 1]]})"
        terms = {step: float(model.transitions[path[t - 1], label])} if t else {}
        terms["(added entry)"] = float(bonuses[t, label])
        for attribute, value in features:
            if attribute < 0:
                continue
            name = model.extractor.names[attribute]
            terms[name] = terms.get(name, 0) + value * _weight(
                model.layout.state, state_weights, attribute, label
            )
            if t and model.has_edges:
                weight = _weight(
                    model.layout.edge, edge_weights, attribute, path[t - 1] * len(model.states) + label
                )
                terms[f"{name} {step}"] = terms.get(f"{name} {step}", 0) + value * weight
        ranked = sorted(((name, x) for name, x in terms.items() if x), key=lambda term: -abs(term[1]))
        if top is not None and len(ranked) > top:
            ranked[top:] = [("(other features)", sum(x for _, x in ranked[top:]))]
        explanations.append(Explanation(model.states[label], sum(terms.values()), ranked))
    return explanations


def _weight(pairs: Pairs, weights: Floats, attribute: int, label: int) -> float:
    own = slice(pairs.offsets[attribute], pairs.offsets[attribute + 1])
    return float(np.sum(weights[own], where=pairs.labels[own] == label))
