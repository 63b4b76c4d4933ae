"""The parameters of `crfcore.HMM`, checked."""

import math
from dataclasses import dataclass

from crfcore._threads import thread_count
from crfcore.models import checks
from crfcore.models.conventions import checked_scheme
from crfcore.models.hmm.covariances import check_type
from crfcore.models.labels import MAX_LABELS

EMISSIONS = ("categorical", "gaussian", "poisson")
MAX_MIX = 4096

STARTS_FOR_MIXTURES = 4


@dataclass
class HMMRecipe:
    n_states: int | None
    emissions: str | None
    covariance_type: str
    n_mix: int
    smoothing: float
    unlabelled_weight: float | None
    max_iterations: int
    tol: float
    n_init: int | None
    scheme: str | None
    tokens: str | None
    n_jobs: int | None
    random_state: checks.Seed

    def __post_init__(self) -> None:
        if self.n_states is not None:
            checks.whole("n_states", self.n_states, most=MAX_LABELS)
        if self.emissions not in (None, *EMISSIONS):
            raise ValueError(f"emissions must be None or one of {EMISSIONS}, not {self.emissions!r}")
        check_type(self.covariance_type)
        self.n_mix = checks.whole("n_mix", self.n_mix, most=MAX_MIX)
        checks.number("smoothing", self.smoothing, most=checks.MAX_WEIGHT)
        if self.unlabelled_weight is not None:
            self.unlabelled_weight = checks.number("unlabelled_weight", self.unlabelled_weight, most=1)
        checks.whole("max_iterations", self.max_iterations)
        if self.n_init is None:
            self.n_init = 1 if self.n_mix == 1 else STARTS_FOR_MIXTURES
        checks.whole("n_init", self.n_init)
        if self.tol not in (math.inf, -math.inf):
            checks.number("tol", self.tol, least=-math.inf)
        self.scheme = checked_scheme(self.scheme)
        thread_count(self.n_jobs)  # checked here, since counting opens no pool
