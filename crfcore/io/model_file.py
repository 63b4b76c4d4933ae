"""crfcore's model file: JSON and raw arrays under one checksum, with no pickle.

    0   8 bytes   MAGIC
    8   uint32    format version
    12  uint32    CRC-32 of everything from byte 16 on
    16  uint64    size of the file
    24  uint64    size of the header
    32            the header, as JSON; then the arrays that it lists, each starting on a multiple of 8

All numbers are little-endian.
"""

import json
import math
import os
import struct
import zlib
from typing import NamedTuple

import numpy as np

from crfcore._state import Values
from crfcore.io import crfsuite_model, migration
from crfcore.io.narrowing import NARROW_TYPES, narrowed, widened
from crfcore.models.base import Model
from crfcore.models.conventions import OPEN, Conventions
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import MAX_LABELS, LabelEncoder
from crfcore.models.log import TrainingLog
from crfcore.models.registry import model_class

MAGIC = b"crfcore\0"
VERSION = 2
PREAMBLE = struct.Struct("<8sIIQQ")
ARRAY_TYPES = ("|u1", "|b1", "<i4", "<i8", "<f2", "<f4", "<f8")


class SavedModel(NamedTuple):
    model: Model
    params: Values  # the estimator's, as JSON values
    log: TrainingLog

    def __reduce__(self) -> tuple[object, ...]:
        return from_bytes, (to_bytes(self), "the pickled model")


def to_bytes(saved: SavedModel) -> bytes:
    model = saved.model
    values, arrays = model.state()
    stored = {name: narrowed(array) for name, array in arrays.items()}
    header = {
        "kind": model.kind,
        "labels": model.labels,
        "scheme": model.scheme,
        "conventions": model.conventions.state(),
        "model": values,
        "params": saved.params,
        "log": saved.log.to_json(),
        "arrays": [
            [name, array.dtype.str, array.shape, stored[name].dtype.str] for name, array in arrays.items()
        ],
    }
    parts = [
        json.dumps(header, separators=(",", ":")).encode(),
        *(array.tobytes() for array in stored.values()),
    ]
    body = b"".join(piece for part in parts for piece in (part, bytes(-len(part) % 8)))
    sizes = PREAMBLE.size + len(body), len(parts[0])
    checksum = zlib.crc32(body, zlib.crc32(struct.pack("<QQ", *sizes)))
    return PREAMBLE.pack(MAGIC, VERSION, checksum, *sizes) + body


def from_crfsuite(data: bytes, source: str) -> CRFModel:
    """A model that can predict, from CRFsuite's format."""
    model = crfsuite_model.from_bytes(data, source)
    if not model.labels:
        raise ValueError(f"{source} has no labels: it was trained on no data")
    return model


def from_bytes(data: bytes, source: str = "the model") -> SavedModel:
    """A model in this format or in CRFsuite's. `source` names the data in errors."""
    if crfsuite_model.recognises(data):
        return SavedModel(from_crfsuite(data, source), {}, TrainingLog())
    if data[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
        raise ValueError(
            f"{source} is a pickle, not a model file. If you trust it, open it with pickle or joblib; an "
            "estimator of sklearn-crfsuite then has a model file at the path `.modelfile.name`"
        )
    if not data or not MAGIC.startswith(data[:8]):
        raise ValueError(f"{source} is not a model file, or is damaged: it does not start as one does")
    if len(data) < PREAMBLE.size:
        raise ValueError(f"{source} is damaged: it has only {len(data)} bytes")
    _, version, checksum, size, header_size = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this crfcore reads up to {VERSION}: "
            "it was saved by a newer release, so upgrade crfcore (or the file is damaged)"
        )
    if size != len(data):
        raise ValueError(f"{source} is damaged: it has {len(data)} bytes, and should have {size}")
    if version < 1 or checksum != zlib.crc32(memoryview(data)[16:]):
        raise ValueError(f"{source} is damaged: its checksum does not match")
    try:
        return _parse(data, version, header_size)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{source} is damaged: {error!r:.200}") from error


def _parse(data: bytes, version: int, header_size: int) -> SavedModel:
    place = PREAMBLE.size + header_size
    header = json.loads(data[PREAMBLE.size : place])
    arrays = {}
    for name, dtype, shape, *others in header["arrays"]:
        stored_type = others[0] if others else dtype
        known = dtype in ARRAY_TYPES and stored_type in (dtype, *NARROW_TYPES)
        if not known or not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError(f"{name} has the type {dtype} and shape {shape}")
        place += -place % 8
        stored = np.frombuffer(data, stored_type, math.prod(shape), place).reshape(shape)
        arrays[name] = widened(stored, dtype)
        place += stored.nbytes
    if version == 1:
        migration.from_version_1(header, arrays)
    labels = header["labels"]
    encoder = LabelEncoder()
    if not 0 < len(labels) <= MAX_LABELS or encoder.targets([labels]).n_partial or encoder.labels != labels:
        raise ValueError("the labels are not a list of different strings or integers")
    model = model_class(header["kind"]).from_state(labels, header["model"], arrays)
    conventions = Conventions.from_state(header["conventions"])
    model = model.following(conventions, header["scheme"] or OPEN)
    params = dict(header["params"])
    phrases = params.get("phrases")
    if phrases is not None and not all(isinstance(name, str) for name in phrases.values()):  # never a path
        raise ValueError("a phrase's type is not a string")
    return SavedModel(model, params, TrainingLog.from_json(header["log"]))


def write_model(path: str | os.PathLike[str], saved: SavedModel) -> None:
    from crfcore.io.atomic import replace_atomically  # `Tagger` starts sooner without it

    data = to_bytes(saved)
    with replace_atomically(path) as file:
        file.write(data)


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    with open(path, "rb") as file:
        data = file.read(len(MAGIC))
        if data == MAGIC or crfsuite_model.recognises(data):  # a corpus given by mistake stays unread
            data += file.read()
    return from_bytes(data, os.fspath(path))
