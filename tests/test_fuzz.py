"""A seeded slice of what ``python tests/fuzz.py`` runs."""

import pytest
from fuzz import fuzz


@pytest.mark.parametrize(
    ("target", "runs"), [("corpora", 1500), ("crfsuite", 300), ("crfcore", 300), ("bilstm", 40)]
)
def test_a_damaged_file_is_read_or_refused(target, runs):
    if target == "bilstm":
        pytest.importorskip("torch")
    fuzz(target, range(runs))
