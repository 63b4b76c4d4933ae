"""CRFsuite's training parameters: which trainer takes which, their defaults, and their ranges."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from crfcore.optimize.line_search import METHODS

_FEATURES = {"min_freq": 0.0, "all_possible_states": False, "all_possible_transitions": False}
_ONLINE = {**_FEATURES, "max_iterations": 100, "epsilon": 0.0}

# A default's type is the parameter's type.
DEFAULTS: dict[str, dict[str, Any]] = {
    "lbfgs": {
        **_FEATURES,
        **{"c1": 0.0, "c2": 1.0, "max_iterations": 2**31 - 1, "num_memories": 6, "epsilon": 1e-5},
        **{"period": 10, "delta": 1e-5, "linesearch": "MoreThuente", "max_linesearch": 20},
    },
    "l2sgd": {
        **_FEATURES,
        **{"c2": 1.0, "max_iterations": 1000, "period": 10, "delta": 1e-6},
        **{"calibration_eta": 0.1, "calibration_rate": 2.0, "calibration_samples": 1000},
        **{"calibration_candidates": 10, "calibration_max_trials": 20},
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


def check_algorithm(algorithm: Any) -> str:
    name = "lbfgs" if algorithm is None else str(algorithm).lower()
    name = _ALIASES.get(name, name)
    if name not in DEFAULTS:
        raise ValueError(f"algorithm must be one of {', '.join(DEFAULTS)}, not {algorithm!r}")
    return name


def resolve(algorithm: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter of a trainer, typed and checked. None selects the default."""
    settings = dict(DEFAULTS[algorithm])
    for name, value in given.items():
        if value is None:
            continue
        if name not in settings:
            takers = ", ".join(other for other, defaults in DEFAULTS.items() if name in defaults)
            raise ValueError(f"{name} is not a parameter of {algorithm}" + (takers and f", but of {takers}"))
        settings[name] = check_value(algorithm, name, value)
    return settings


def check_value(algorithm: str, name: str, value: Any) -> Any:
    def refuse(expected: str) -> ValueError:
        return ValueError(f"{name} must be {expected}, not {value!r}")

    kind = type(DEFAULTS[algorithm][name])
    if kind is str:
        if value not in METHODS:
            raise refuse(f"one of {', '.join(METHODS)}")
        return value
    try:  # text, as from a configuration file, is what CRFsuite itself takes
        number = float(value) if isinstance(value, Real | np.bool_ | str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if kind is bool:
        if number not in (0, 1):
            raise refuse("True or False")
        return bool(number)
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise refuse("a whole number" if kind is int else "a finite number")
    positive = name in _POSITIVE or (algorithm == "l2sgd" and name in ("c2", "period"))
    if (number < 0 and name != "min_freq") or (positive and number == 0):
        raise refuse("above 0" if positive else "at least 0")
    if number > _MOST.get(name, math.inf):
        raise refuse(f"at most {_MOST[name]}")
    return kind(number)
