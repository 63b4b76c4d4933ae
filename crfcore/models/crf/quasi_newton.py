"""A CRF's likelihood as a problem for L-BFGS."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from crfcore._arrays import Floats, Ints
from crfcore._threads import Pool
from crfcore.models.crf.conditioning import Plan, TokenSample, examine
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.likelihood import Likelihood
from crfcore.models.crf.scaling import Survey, has_values, units_and_scales
from crfcore.models.crf.settings import Settings
from crfcore.optimize.lbfgs import LBFGS
from crfcore.optimize.objective import Loss, Objective
from crfcore.optimize.stopping import Controls
from crfcore.optimize.whitened import Whitened
from crfcore.optimize.whitening import Block, ridge_for

# Before the preconditioner is made, the model should make the kinds of mistake that the optimum does.
PLAIN_ITERATIONS = 10
PLAIN_ITERATIONS_WARM = 0
MOST_INFLATION_IN_FLOAT32 = 1e5


class WatchedLoss(Loss, Protocol):
    """A loss with a term for each token."""

    layout: Layout

    @property
    def residuals(self) -> Floats:
        """The latest gradient by the scores of the watched tokens."""

    def watch(self, tokens: Ints) -> None:
        """Change to float64, expect huge scores, and keep the `residuals` of these ascending tokens."""


def local_lbfgs(
    dataset: Dataset,
    layout: Layout,
    w: Floats,
    frequencies: Floats,
    settings: Settings,
    pool: Pool,
    *,
    warm: bool,
) -> LBFGS:
    n_attributes = len(layout.state.offsets) - 1
    survey = Survey.of(dataset, n_attributes) if has_values(dataset) else None
    draw = partial(TokenSample.of, dataset, n_attributes)
    loss = Likelihood(dataset, layout, pool)
    return quasi_newton(loss, survey, draw, w, frequencies, Controls.among(settings), pool, warm=warm)


def quasi_newton(
    loss: WatchedLoss,
    survey: Survey | None,
    draw: Callable[[Plan], TokenSample],
    w: Floats,
    frequencies: Floats,
    settings: Controls,
    pool: Pool,
    *,
    warm: bool,
) -> LBFGS:
    c1, c2 = settings.c1, settings.c2
    ridge = ridge_for(c1, c2, loss.total_weight)
    units, scale = units_and_scales(survey, loss.layout, frequencies, ridge * loss.n_terms)
    found = None if survey is None else examine(survey, loss.layout, loss.n_terms, ridge, not c1, draw)
    if found is None:
        objective = Objective(loss, units, scale, c1, c2)
    else:
        tokens, values, boosts, _ = found.outliers
        if len(tokens) or found.inflation > MOST_INFLATION_IN_FLOAT32:
            loss.watch(tokens)
        block = Block(found.places, found.factor, values, lambda: loss.residuals * boosts[:, None])
        objective = Whitened(loss, units, scale, c1, c2, block, settings.delta)
    return LBFGS(objective, w, settings, pool, PLAIN_ITERATIONS_WARM if warm else PLAIN_ITERATIONS)
