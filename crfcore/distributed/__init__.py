"""Train a CRF on a Dask bag that is spread over a cluster, and tag a bag."""

try:
    import dask.bag  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ModuleNotFoundError(
        'crfcore.distributed needs Dask: pip install "dask[distributed]"', name=error.name
    ) from error

from crfcore.distributed.prediction import predict
from crfcore.distributed.training import fit

__all__ = ["fit", "predict"]
