"""A CRF's likelihood as a problem for L-BFGS."""

from typing import Protocol

from crfcore._arrays import Floats, Ints
from crfcore._threads import Pool
from crfcore.features.twins import first_twins
from crfcore.models.crf.conditioning import Plan, TokenSample, examine
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.likelihood import Likelihood
from crfcore.models.crf.scaling import Survey, has_values, units_and_scales
from crfcore.models.crf.settings import Settings
from crfcore.optimize.lbfgs import LBFGS
from crfcore.optimize.merged import Merged
from crfcore.optimize.objective import Loss, Objective
from crfcore.optimize.stopping import Controls
from crfcore.optimize.whitened import Whitened
from crfcore.optimize.whitening import Block, ridge_for

# Before the preconditioner is made, the model should make the kinds of mistake that the optimum does.
PLAIN_ITERATIONS = 10
PLAIN_ITERATIONS_WARM = 0
MOST_INFLATION_IN_FLOAT32 = 1e5
MOST_AFTER_MERGING = 0.95  # the share of the weights that is left


class WatchedLoss(Loss, Protocol):
    """A loss with a term for each token."""

    @property
    def residuals(self) -> Floats:
        """The latest gradient by the scores of the watched tokens."""

    def watch(self, tokens: Ints) -> None:
        """Change to float64, expect huge scores, and keep the `residuals` of these ascending tokens."""


class LossSource(Protocol):
    """The data of a loss, in this process or on a cluster."""

    n_terms: int
    total_weight: float

    def survey(self) -> Survey | None:
        """None if all values are 1."""

    def sample(self, plan: Plan) -> TokenSample: ...

    def loss(self) -> WatchedLoss: ...

    def merged_loss(self) -> tuple[Loss, Ints] | None:
        """A loss with one weight for each set of twins, and where each weight went; if that would pay."""


class LocalSource:
    def __init__(self, dataset: Dataset, layout: Layout, pool: Pool) -> None:
        self._dataset = dataset
        self._layout = layout
        self._pool = pool
        self._n_attributes = len(layout.state.offsets) - 1
        self.n_terms = int(dataset.rows.offsets[-1])
        self.total_weight = dataset.total_weight

    def survey(self) -> Survey | None:
        return Survey.of(self._dataset, self._n_attributes) if has_values(self._dataset) else None

    def sample(self, plan: Plan) -> TokenSample:
        return TokenSample.of(self._dataset, self._n_attributes, plan)

    def loss(self) -> WatchedLoss:
        return Likelihood(self._dataset, self._layout, self._pool)

    def merged_loss(self) -> tuple[Loss, Ints] | None:
        if self._dataset.rows.dense is not None:  # its columns may have sparse entries too
            return None
        layout, places = self._layout.merged(first_twins(*self._dataset.rows.sparse, *self._layout.state))
        if layout.size >= MOST_AFTER_MERGING * self._layout.size:
            return None
        return Likelihood(self._dataset, layout, self._pool), places


def quasi_newton(
    source: LossSource,
    layout: Layout,
    w: Floats,
    frequencies: Floats,
    parameters: Settings,
    pool: Pool,
    *,
    warm: bool,
) -> LBFGS:
    settings = Controls.among(parameters)
    c1, c2, n_terms = settings.c1, settings.c2, source.n_terms
    ridge = ridge_for(c1, c2, source.total_weight)
    survey = source.survey()
    units, scale = units_and_scales(survey, layout, frequencies, ridge * n_terms)
    found = None if survey is None else examine(survey, layout, n_terms, ridge, not c1, source.sample)
    objective: Objective
    # In a warm start, twins may differ in what earlier data has taught.
    if found is None and not warm and (merged := source.merged_loss()) is not None:
        objective = Merged(merged[0], units, scale, c1, c2, merged[1])
    elif found is None:
        objective = Objective(source.loss(), units, scale, c1, c2)
    else:
        loss = source.loss()
        tokens, values, boosts, _ = found.outliers
        if len(tokens) or found.inflation > MOST_INFLATION_IN_FLOAT32:
            loss.watch(tokens)
        block = Block(found.places, found.factor, values, lambda: loss.residuals * boosts[:, None])
        objective = Whitened(loss, units, scale, c1, c2, block, settings.delta)
    return LBFGS(objective, w, settings, pool, PLAIN_ITERATIONS_WARM if warm else PLAIN_ITERATIONS)
