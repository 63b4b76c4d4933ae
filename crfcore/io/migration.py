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
