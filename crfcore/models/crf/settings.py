"""CRFsuite's training parameters: which trainer takes which, their defaults, and their ranges."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from crfcore.models import checks
from crfcore.optimize.line_search import METHODS

Settings = dict[str, Any]  # by the estimator's names

_FEATURES = {"min_freq": 0.0, "all_possible_states": False, "all_possible_transitions": False}
_ONLINE = {**_FEATURES, "max_iterations": 100, "epsilon": 0.0}

# A default's type is the parameter's type.
DEFAULTS: dict[str, Settings] = {
    "lbfgs": {
        **_FEATURES,
        "c1": 0.0,
        "c2": 1.0,
        "max_iterations": 2**31 - 1,
        "num_memories": 6,
        "epsilon": 1e-5,
        "period": 10,
        "delta": 1e-5,
        "linesearch": "MoreThuente",
        "max_linesearch": 20,
    },
    "l2sgd": {
        **_FEATURES,
        "c2": 1.0,
        "max_iterations": 1000,
        "period": 10,
        "delta": 1e-6,
        "calibration_eta": 0.1,
        "calibration_rate": 2.0,
        "calibration_samples": 1000,
        "calibration_candidates": 10,
        "calibration_max_trials": 20,
    },
    "ap": _ONLINE,
    "pa": {**_ONLINE, "pa_type": 1, "c": 1.0, "error_sensitive": True, "averaging": True},
    "arow": {**_ONLINE, "variance": 1.0, "gamma": 1.0},
}
NAMES = frozenset(name for defaults in DEFAULTS.values() for name in defaults)
_ALIASES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
_POSITIVE = {
    "num_memories",
    "max_linesearch",
    "c",
    "variance",
    "gamma",
    *(n for n in NAMES if "calibration" in n),
}
_MOST = {"pa_type": 2, "num_memories": 1000}


def check_algorithm(algorithm: object) -> str:
    name = "lbfgs" if algorithm is None else str(algorithm).lower()
    name = _ALIASES.get(name, name)
    if name not in DEFAULTS:
        raise ValueError(f"algorithm must be one of {', '.join(DEFAULTS)}, not {algorithm!r}")
    return name


def check_settings(algorithm: str, given: Mapping[str, object]) -> Settings:
    """The parameters that are not None, typed and checked."""
    return {name: check_value(algorithm, name, value) for name, value in given.items() if value is not None}


def check_value(algorithm: str, name: str, value: object) -> float | str:
    if name not in DEFAULTS[algorithm]:
        takers = ", ".join(other for other, defaults in DEFAULTS.items() if name in defaults)
        raise ValueError(f"{name} is not a parameter of {algorithm}" + (takers and f", but of {takers}"))
    kind = type(DEFAULTS[algorithm][name])
    if kind is str:
        if value not in METHODS:
            raise ValueError(f"{name} must be one of {', '.join(METHODS)}, not {value!r}")
        return str(value)
    if isinstance(value, str):  # text, as from a configuration file, is what CRFsuite itself takes
        with suppress(ValueError):
            value = float(value)
    if kind is bool:
        return checks.flag(name, value)
    positive = name in _POSITIVE or (algorithm == "l2sgd" and name in ("c2", "period"))
    if kind is float:
        least = -math.inf if name == "min_freq" else 0
        return checks.number(name, value, least, exclude=0 if positive else None)
    if isinstance(value, float | np.floating) and value.is_integer():  # as a parameter search may give it
        value = int(value)
    return checks.whole(name, value, int(positive), _MOST.get(name, math.inf))
