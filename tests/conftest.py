import gc
import os
import signal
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

# A shell's background job starts with SIGINT ignored, and the tests of interrupts would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora."""
    folder = os.environ.get("CRFCORE_CORPORA")
    if not folder:
        pytest.skip("set CRFCORE_CORPORA to the folder of corpora")
    return Path(folder)


# With CRFCORE_NO_SKIPS=1 a skip is a failure, unless it is for something that no install can supply.
EXCUSED_SKIPS = ("needs a GPU", "needs a free-threaded Python")


def fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CRFCORE_NO_SKIPS") == "1":
        reason = report.longrepr[2]
        if not reason.endswith(EXCUSED_SKIPS):
            report.outcome, report.longrepr = "failed", f"{reason} (CRFCORE_NO_SKIPS is set)"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.fixture
def interruptible():
    """Hypothesis hooks the garbage collector, and an interrupt that landed in its hook would be lost."""
    hooks = gc.callbacks[:]
    gc.callbacks.clear()
    yield
    gc.callbacks.extend(hooks)
