import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora."""
    folder = os.environ.get("CRFCORE_CORPORA")
    if not folder:
        pytest.skip("set CRFCORE_CORPORA to the folder of corpora")
    return Path(folder)
