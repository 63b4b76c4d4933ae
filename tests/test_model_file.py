"""crfcore's own model file."""

import json
import pickle
import struct
import zlib

import numpy as np
import pytest

from crfcore import CRF, load
from crfcore.io.model_file import from_bytes
from crfcore.io.narrowing import narrowed, widened

# Written out from the documented layout. Every release must open it.
ARRAYS = {
    "attributes": np.frombuffer(b"w:a\0n\0", np.uint8),
    "state_sizes": np.array([1, 2], "<i4"),
    "state_labels": np.array([1, 0, 1], "<i4"),
    "edge_sizes": np.array([], "<i4"),
    "edge_steps": np.array([], "<i4"),
    "transition_steps": np.array([2], "<i4"),
    "weights": np.array([0.5, 1, -1, 2], "<f8"),
}
MODEL = {"input": ["attributes", 0, 0], "template": None, "vectors": {}}


def version_1(arrays=(), version=1, **changes):
    arrays = {**ARRAYS, **dict(arrays)}
    header = {
        **{"kind": "crf", "labels": ["x", "y"], "scheme": None, "model": MODEL, "params": {"c2": 3}},
        "log": {"iterations": [{"num": 1, "loss": 2.5}], "stop_reason": "delta", "objective": 2.5},
        "arrays": [[name, array.dtype.str, array.shape] for name, array in arrays.items()],
        **changes,
    }
    parts = [json.dumps(header).encode(), *(array.tobytes() for array in arrays.values())]
    body = b"".join(part + bytes(-len(part) % 8) for part in parts)
    checked = struct.pack("<QQ", 32 + len(body), len(parts[0])) + body
    return b"crfcore\0" + struct.pack("<II", version, zlib.crc32(checked)) + checked


@pytest.fixture
def opened(tmp_path):
    def load_bytes(data):
        (tmp_path / "the.model").write_bytes(data)
        return load(tmp_path / "the.model")

    return load_bytes


def test_version_1_opens(opened):
    crf = opened(version_1())
    assert crf.state_features_ == {("w:a", "y"): 0.5, ("n", "x"): 1, ("n", "y"): -1}
    assert crf.transition_features_ == {("y", "x"): 2}
    assert (crf.c2, crf.objective_, crf.predict_single([{"w": "a"}, {}])) == (3, 2.5, ["y", "x"])


def test_a_later_version_asks_for_an_upgrade(opened):
    with pytest.raises(ValueError, match="upgrade crfcore"):
        opened(version_1(version=1000))


def test_every_truncation_and_changed_byte_is_refused():
    data = version_1()
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(ValueError, match=r"the file.*damaged"):
                from_bytes(damaged, "the file")


@pytest.mark.parametrize(
    "changes",
    [
        {"kind": "os"},
        {"labels": ["x", "x"]},
        {"labels": ["x"]},
        {"params": {"template": 2**31}},
        {"params": {"phrases": "some/other.file"}},
        {"params": {"phrases": {"a": 1}}},
        {"model": {**MODEL, "vectors": {"v": 2**31}}},
        {"arrays": {"weights": np.zeros(3)}},
        {"arrays": {"weights": np.full(4, np.nan)}},
        {"arrays": {"state_labels": np.array([2, 0, 1], "<i4")}},
        {"arrays": {"state_sizes": np.array([-1, 4], "<i4")}},
        {"arrays": {"transition_steps": np.array([4], "<i4")}},
    ],
)
def test_nonsense_behind_a_right_checksum_is_refused(opened, changes):
    with pytest.raises(ValueError, match=r"the\.model is damaged"):
        opened(version_1(**changes))


def test_a_claimed_width_costs_nothing(opened):
    crf = opened(version_1(model={**MODEL, "input": ["matrix", 2**31 - 1, 0]}))
    assert crf.predict_single([]) == []
    with pytest.raises(ValueError, match="shape"):
        crf.predict_single(np.eye(2))


def test_training_refuses_vectors_that_a_file_could_not_hold():
    with pytest.raises(ValueError, match="the limit is"):
        CRF().fit([[{"v": np.zeros(2**20 + 1)}]], [["x"]])


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_is_named_and_not_opened(protocol, tmp_path):
    (tmp_path / "crf.pkl").write_bytes(pickle.dumps(CRF(), protocol))
    with pytest.raises(ValueError, match=r"crf\.pkl is a pickle"):
        load(tmp_path / "crf.pkl")


@pytest.mark.parametrize(
    ("values", "dtype", "size"),
    [
        ([-128, 127], "<i4", 1),
        ([0, 128], "<i4", 2),
        ([-32769], "<i8", 4),
        ([2**31], "<i8", 8),
        ([-1.5, 127 + 1 / 256], "<f8", 2),
        ([0.1], "<f8", 8),
        ([1, -np.inf], "<f8", 8),
        ([1e308], "<f8", 8),
        ([1], "<f4", 4),
    ],
)
def test_arrays_are_stored_in_the_fewest_bytes_that_are_exact(values, dtype, size):
    array = np.array(values, dtype)
    assert narrowed(array).itemsize == size
    assert widened(narrowed(array), dtype).tobytes() == array.tobytes()
