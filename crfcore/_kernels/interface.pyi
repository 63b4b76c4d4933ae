"""What each of the four builds of the kernels offers."""

from enum import IntEnum
from typing import Any

import numpy as np

from crfcore._arrays import Floats, Ints

dtype: np.dtype[Any]

def padded(n_labels: int) -> int: ...
def empty(n_rows: int, width: int) -> Floats: ...
def drain(total: Floats, part: Floats) -> None: ...
def multiply_add(out: Floats, a: Floats, b: Floats) -> None: ...

class WeightTable:
    def __init__(
        self, offsets: Ints, labels: Ints, weights: Floats, width: int, spans: Ints | None = None
    ) -> None: ...
    def score_spans(self, sequences: Ints, lead: int, ids: Ints) -> Floats: ...
    def score(self, offsets: Ints, ids: Ints, values: Floats | None) -> Floats: ...

class DesignMatrix:
    n_tokens: int
    n_rows: int
    width: int
    def __init__(self, design: Any) -> None: ...
    def score(self, w: Floats, table: Floats) -> None: ...
    def add_gradient(self, table: Floats, gradient: Floats) -> None: ...

def gold_score(scores: Floats, labels: Ints, weights: Floats | None) -> float: ...
def subtract_gold(marginals: Floats, labels: Ints, weights: Floats | None) -> None: ...

class Transitions:
    n_kinds: int
    n_labels: int
    width: int
    matrices: Floats
    def __init__(self, matrices: Floats) -> None: ...
    def rounded_scores(self) -> Floats: ...

def viterbi(
    emissions: Floats, offsets: Ints, transitions: Transitions, kinds: Ints | None
) -> tuple[Ints, Floats]: ...
def label_sentence(
    table: WeightTable, transitions: Transitions, labels: list[Any], offsets: bytes, ids: bytes, values: bytes
) -> list[Any] | None: ...
def nbest(
    emissions: Floats, offsets: Ints, transitions: Transitions, kinds: Ints | None, n: int
) -> tuple[Ints, Floats]: ...
def forward_backward(
    emissions: Floats,
    offsets: Ints,
    transitions: Transitions,
    kinds: Ints | None,
    weights: Floats | None = None,
    marginals: Floats | None = None,
    counts: Floats | None = None,
    log_alpha: Floats | None = None,
) -> Floats: ...

abreast: int

def suits_sparse(scores: Floats) -> bool: ...

class SparseTransitions:
    def __init__(self, n_labels: int, steps: Ints, scores: Floats) -> None: ...
    def rounded_scores(self) -> Floats: ...
    def forward_backward(
        self, table: Floats, offsets: Ints, order: Ints, weights: Floats | None, counts: Floats
    ) -> Floats: ...

def span_probabilities(
    marginals: Floats,
    log_alpha: Floats,
    transitions: Transitions,
    kinds: Ints | None,
    is_first: Ints,
    label_types: Ints,
    joins: Ints,
    starts: Ints,
    ends: Ints,
    types: Ints,
) -> Floats: ...

class Cholesky:
    def __init__(self, offsets: Ints, columns: Ints, values: Floats, size: int) -> None: ...
    def solve(self, b: Floats) -> Floats: ...

class Sum(IntEnum):
    SLOPE = 0
    SQUARES = 1
    ABSOLUTES = 2
    ACTIVE = 3
    CHANGE = 4
    STEP_SQUARES = 5
    TRIAL_SLOPE = 6
    GRADIENT_SQUARES = 7
    PRODUCTS = 8

class QuasiNewtonVectors:
    w: Floats
    trial: Floats
    sums: Floats
    n_blocks: int
    def __init__(self, w: Floats, scale: Floats, n_pairs: int, c1: float, c2: float) -> None: ...
    def combine(
        self, first: int, last: int, coefficients: Floats, gamma: float, rest: Floats, places: Ints
    ) -> None: ...
    def step(self, first: int, last: int, size: float) -> None: ...
    def measure(self, first: int, last: int, loss_gradient: Floats, pair: int, n_pairs: int) -> None: ...
    def gather(self, places: Ints, pair: int) -> Floats: ...
    def accept(self) -> None: ...

class OnlineLearner:
    def weights(self) -> Floats: ...
    def set_weights(self, weights: Floats) -> None: ...
    def save(self) -> Any: ...
    def restore(self, state: Any) -> None: ...
    def run(self, order: Ints, learn: bool) -> float: ...

class PerceptronLearner(OnlineLearner):
    def __init__(self, problem: Any, averaging: bool) -> None: ...

class PassiveAggressiveLearner(OnlineLearner):
    def __init__(
        self, problem: Any, averaging: bool, error_sensitive: bool, limit: float, slack: float
    ) -> None: ...

class AROWLearner(OnlineLearner):
    def __init__(self, problem: Any, variance: float, gamma: float) -> None: ...

class SGDLearner(OnlineLearner):
    eta: float
    def __init__(self, problem: Any) -> None: ...
    def start(self, eta0: float, decay: float) -> None: ...
