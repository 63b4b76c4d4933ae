"""CRFsuite's binary model file.

A header, then five chunks that each begin with a name and a size: the features (FEAT), the labels and the
attributes (CQDB), and the lists of each label's transitions (LFRF) and each attribute's features (AFRF).
Numbers are little-endian: uint32, and float64 for weights.
"""

import struct
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, owners
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.inputs import Attributes, Input, Tokens
from crfcore.features.strings import StringTable
from crfcore.io import cqdb
from crfcore.io.crfsuite_references import follow
from crfcore.models.base import Model
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import MAX_LABELS, Label

MAGIC, TYPE, VERSION = b"lCRF", b"FOMC", 100
HEADER = struct.Struct("<4sI4s9I")
CHUNK = struct.Struct("<4sII")
FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
STATE, TRANSITION = 0, 1


class Header(NamedTuple):
    magic: bytes
    size: int
    type: bytes
    version: int
    num_features: int  # always 0; the real count is in FEAT
    num_labels: int
    num_attrs: int
    off_features: int
    off_labels: int
    off_attrs: int
    off_labelrefs: int
    off_attrrefs: int


class Unwritable(ValueError):
    """The model has something that CRFsuite's format has no place for."""


def recognises(data: bytes) -> bool:
    return data.startswith(MAGIC)


def header_of(data: bytes) -> Header:
    return Header(*HEADER.unpack_from(data))


def from_bytes(data: bytes, source: str = "the model") -> CRFModel:
    """`source` names the data in errors. A model trained on no data has no labels, and cannot predict."""
    if len(data) < HEADER.size:
        raise ValueError(f"{source} is damaged: it has only {len(data)} bytes")
    header = header_of(data)
    if header.size > len(data):
        raise ValueError(f"{source} is damaged: it has {len(data)} bytes, and should have {header.size}")
    if header.num_labels > MAX_LABELS:
        raise ValueError(
            f"{source} is damaged, or has too many labels: {header.num_labels}, and the limit is {MAX_LABELS}"
        )
    try:
        return _parse(memoryview(data)[: header.size], header)
    except ValueError as error:
        raise ValueError(f"{source} is damaged: {error}") from None


def _parse(data: memoryview, header: Header) -> CRFModel:
    def chunk(start: int, name: bytes) -> memoryview:
        if start + CHUNK.size <= len(data):
            found, size, _ = CHUNK.unpack_from(data, start)
            if found == name and CHUNK.size <= size <= len(data) - start:
                return data[start : start + size]
        raise ValueError(f"there is no whole {name.decode()} chunk at byte {start}")

    def features_of(start: int, name: bytes, kind: int, n_sources: int) -> tuple[Pairs, Floats]:
        sizes, targets, weights = follow(features, chunk(start, name), start, kind, n_sources)
        try:
            return Pairs.checked(sizes, targets, n_sources, len(labels)), weights
        except ValueError:  # CRFsuite lists the labels in order, but the format does not require it
            order = np.lexsort((targets, owners(offsets_of(sizes))))
            return Pairs.checked(sizes, targets[order], n_sources, len(labels)), weights[order]

    if (header.magic, header.type, header.version) != (MAGIC, TYPE, VERSION):
        raise ValueError(f"it has the type {header.type!r} and version {header.version}")
    features = chunk(header.off_features, b"FEAT")
    labels = cqdb.read(chunk(header.off_labels, b"CQDB"), header.num_labels).tobytes().decode().split("\0")
    del labels[-1]
    if len(set(labels)) != len(labels):
        raise ValueError("a label occurs twice")
    names = StringTable(cqdb.read(chunk(header.off_attrs, b"CQDB"), header.num_attrs))
    state, state_weights = features_of(header.off_attrrefs, b"AFRF", STATE, len(names))
    steps, step_weights = features_of(header.off_labelrefs, b"LFRF", TRANSITION, len(labels))
    weights = np.concatenate([state_weights, step_weights])
    if len(weights) != CHUNK.unpack_from(features)[2]:
        raise ValueError("a feature belongs to no attribute or label")
    return _model(list(labels), names, state, steps.keys(len(labels)), weights)


def _model(labels: list[Label], names: StringTable, state: Pairs, steps: Ints, weights: Floats) -> CRFModel:
    no_edges = Pairs(np.zeros(len(names) + 1, np.int64), np.empty(0, np.int32))
    layout = Layout(len(labels), state, no_edges, steps)
    return CRFModel(labels, DictExtractor(names), layout, weights)


def empty_model() -> CRFModel:
    """What CRFsuite writes after training on no data."""
    nothing = Pairs(np.zeros(1, np.int64), np.empty(0, np.int32))
    return _model([], StringTable(), nothing, np.empty(0, np.int64), np.empty(0))


def check_writable(input: Input, labels: list[Label], scheme: str | None, has_edges: bool) -> None:
    """Refuse, from what is known before training, a model that would give other answers in CRFsuite."""
    lost = {
        "the built-in features or a template": isinstance(input, Tokens),
        f"{input.name} input": not isinstance(input, Attributes | Tokens),
        f"the scheme {scheme}": scheme is not None,
        "transitions that depend on the input": has_edges,
        "integer labels": not all(isinstance(label, str) for label in labels),
    }
    if any(lost.values()):
        raise _refusal(" and ".join(reason for reason, applies in lost.items() if applies))


def _refusal(what: str) -> Unwritable:
    return Unwritable(
        f"a CRFsuite model file (save_crfsuite, model_filename) cannot hold this model, which has {what}; "
        "save(path) keeps all of it, in crfcore's format"
    )


def to_bytes(model: Model) -> bytes:
    """The file, laid out exactly as CRFsuite would. Raises Unwritable where something would be lost."""
    if not isinstance(model, CRFModel):
        raise _refusal(f"the kind {model.kind}")
    check_writable(model.input, model.labels, model.scheme, model.has_edges)
    if not np.isfinite(model.weights).all():
        raise _refusal("infinite weights")
    n_labels, state = len(model.labels), model.layout.state
    steps = Pairs.from_keys(model.layout.transitions, n_labels, max(1, n_labels))
    strings = "".join(f"{label}\0" for label in model.labels).encode(), model.extractor.names.pack()
    if 24 * len(model.weights) + 36 * len(state.offsets) + sum(map(len, strings)) >= 2**32 - 2**20:
        raise _refusal("a size of 4 GiB or more")

    features = np.empty(len(model.weights), FEATURE)
    features["kind"] = np.repeat([STATE, TRANSITION], [len(state.labels), len(steps.labels)])
    features["source"] = np.concatenate([owners(state.offsets), owners(steps.offsets)])
    features["label"] = np.concatenate([state.labels, steps.labels])
    features["weight"] = model.weights
    chunks = [_chunk(b"FEAT", len(features), features), *(cqdb.write(s).tobytes() for s in strings)]

    def end() -> int:
        return HEADER.size + sum(map(len, chunks))

    chunks[-1] += bytes(-end() % 4)
    chunks.append(_references(b"LFRF", end(), steps.offsets, len(state.labels), n_spare=2))
    chunks.append(_references(b"AFRF", end(), state.offsets, 0, n_spare=0))
    starts = (HEADER.size + offsets_of(map(len, chunks[:-1]))).tolist()
    header = HEADER.pack(MAGIC, end(), TYPE, VERSION, 0, n_labels, len(model.extractor.names), *starts)
    return b"".join([header, *chunks])


def _chunk(name: bytes, count: int, body: np.ndarray) -> bytes:
    return CHUNK.pack(name, CHUNK.size + body.nbytes, count) + body.tobytes()


def _references(name: bytes, start: int, offsets: Ints, first_feature: int, n_spare: int) -> bytes:
    """Where in the file each source's list is, `n_spare` zeros, then the lists: a count and feature ids."""
    n_sources = len(offsets) - 1
    lists = np.insert(first_feature + np.arange(offsets[-1]), offsets[:-1], np.diff(offsets))
    places = start + CHUNK.size + 4 * (n_sources + n_spare + offsets[:-1] + np.arange(n_sources))
    body = np.concatenate([places, np.zeros(n_spare, np.int64), lists]).astype("<u4")
    return _chunk(name, n_sources + n_spare, body)
