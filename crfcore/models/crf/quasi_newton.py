"""A CRF's likelihood as a problem for L-BFGS."""

import math
from typing import Any

from crfcore._arrays import Floats
from crfcore._threads import Pool
from crfcore.models.crf import scaling
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.likelihood import Likelihood
from crfcore.models.crf.parameters import Layout
from crfcore.optimize import lbfgs
from crfcore.optimize.preconditioner import Preconditioner

# Before the preconditioner is made, the model should make the kinds of mistake that the optimum does.
PLAIN_ITERATIONS = 10
PLAIN_ITERATIONS_WARM = 0


def local_lbfgs(
    dataset: Dataset,
    layout: Layout,
    w: Floats,
    frequencies: Floats,
    settings: dict[str, Any],
    pool: Pool,
    *,
    warm: bool,
) -> lbfgs.LBFGS:
    sizes = scaling.value_sizes(dataset, layout)
    return quasi_newton(Likelihood(dataset, layout, pool), w, frequencies, sizes, settings, pool, warm=warm)


def quasi_newton(
    loss: Any,
    w: Floats,
    frequencies: Floats,
    sizes: Floats | None,
    settings: dict[str, Any],
    pool: Pool,
    *,
    warm: bool,
) -> lbfgs.LBFGS:
    units, c2 = scaling.units(sizes, len(w)), settings["c2"]

    def precondition(w: Floats) -> Preconditioner | None:
        # Its size grows with the data, so that making it takes about as long as a few passes.
        return Preconditioner.of(loss.hessian_root(w), units, c2, math.isqrt(10 * loss.n_tokens))

    return lbfgs.LBFGS(
        loss,
        w,
        scaling.scales(frequencies, sizes),
        lbfgs.Settings.among(settings),
        pool,
        precondition=precondition if loss.has_root else None,
        n_plain=PLAIN_ITERATIONS_WARM if warm else PLAIN_ITERATIONS,
    )
