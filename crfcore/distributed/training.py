"""Training on a cluster."""

from dask.bag import Bag
from distributed import Client, get_client

from crfcore.distributed.data import ClusterData
from crfcore.distributed.driver import Partitions
from crfcore.distributed.errors import check_bag
from crfcore.estimators.crf import CRF, PATIENCE
from crfcore.models.crf.settings import check_algorithm
from crfcore.models.development import holdout
from crfcore.models.labelled import Sequences
from crfcore.models.passes import Callback


def fit(
    crf: CRF,
    bag: Bag,
    X_dev: Sequences | None = None,
    y_dev: Sequences | None = None,
    *,
    callback: Callback | None = None,
    client: Client | None = None,
) -> CRF:
    """Train `crf` on a bag of (sequence, labels) pairs, and return it.

    The data stays on the workers of `client`, which is by default the current one. The development set and
    `callback` are as in `CRF.fit`, and stay in this process. If training fails, the previous model stays.
    """
    if not isinstance(crf, CRF):
        raise TypeError(f"only a crfcore.CRF can be trained on a cluster, not {crf!r:.60}")
    check_bag(bag, "(sequence, labels) pairs")
    if (algorithm := check_algorithm(crf.algorithm)) != "lbfgs":
        raise ValueError(f'a cluster needs algorithm="lbfgs": {algorithm} takes one sequence at a time')
    for name in ("model_filename", "trainer_cls"):
        if getattr(crf, name):
            raise ValueError(
                f"{name} does not work on a cluster; use `callback`, and save the model afterwards"
            )
    if isinstance(X_dev, Bag) or isinstance(y_dev, Bag):
        raise TypeError("X_dev and y_dev are scored in this process: pass lists, not bags")
    dev = holdout(X_dev, y_dev, crf.early_stopping, PATIENCE, crf.tokens)
    recipe = crf._recipe()
    data = ClusterData(Partitions(client or _current_client(), bag, recipe))
    return crf._train(data, recipe, dev, callback)


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError("there is no cluster: create a dask.distributed.Client first") from None
