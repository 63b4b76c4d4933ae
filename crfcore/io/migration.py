"""The header and arrays of an earlier format version, as the present version has them."""

import numpy as np

from crfcore._state import Arrays, Values
from crfcore.text import Tokenizer


def from_version_1(header: Values, arrays: Arrays) -> None:
    """Changes both in place."""
    model, scheme = header["model"], header["scheme"]
    schemes = {None: [], "IO": ["IO", "IOB1"]}.get(scheme, [scheme])
    kind = model["input"][0]
    tokenizer = Tokenizer.plain(kind).state() if kind in ("characters", "words") else None
    header["conventions"] = {"schemes": schemes, "usual_scheme": None, "tokenizer": tokenizer}
    if header["kind"] == "crf":
        _crf(model)
        has_own_template = isinstance(header["params"].get("template"), str)
        model["built_in"] = model["template"] is not None and not has_own_template
        return
    model["input"] = _input(*model["input"])
    if header["kind"] == "bilstm":
        _vectors(model, arrays)
        if model["sparse"] is not None:
            _crf(model["sparse"])
        if (
            header["params"].get("early_stopping") is True
        ):  # it was the default, and needed no development set
            header["params"]["early_stopping"] = None
        return
    model["emissions"] = "categorical"
    if model["input"]["kind"] == "tokens":  # an HMM's symbols were attributes of a template
        symbols = (b"\0" + arrays["symbols"].tobytes()).replace(b"\0U00:", b"\0")[1:]
        arrays["symbols"] = np.frombuffer(symbols, np.uint8)


def _crf(model: Values) -> None:
    kind, n_columns, longest = model["input"]
    model["input"] = _input("words" if kind == "symbols" else kind, n_columns, longest)
    model["built_in"] = False
    model["inner_scheme"] = None


def _vectors(model: Values, arrays: Arrays) -> None:
    """A BiLSTM's vectors were part of its vocabulary, after three rows of zeros."""
    tokens, table = model.pop("vector_tokens"), arrays.pop("vectors")
    model["dense_gain"] = 1.0
    if not tokens:
        return
    source = {"kind": "vectors", "side": 0, "products": False, "origin": ""}
    model["knowledge"] = {"sources": [source], "template": None, "added": False, "folds": False}
    arrays["knowledge.0.words"] = np.frombuffer("".join(token + "\0" for token in tokens).encode(), np.uint8)
    arrays["knowledge.0.rows"] = np.append(3 + np.arange(len(tokens)), 0).astype(np.int32)
    arrays["knowledge.0.table"] = table


def _input(kind: str, n_columns: int, longest: int) -> Values:
    if kind not in ("characters", "words", "columns"):
        return {"kind": kind, "n_columns": n_columns}
    return {
        "kind": "tokens",
        "characters": kind == "characters",
        "n_columns": n_columns,
        "longest": longest,
        "fold": False,
    }
