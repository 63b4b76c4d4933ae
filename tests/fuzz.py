"""Coverage-guided fuzzing of the file readers: a damaged file may only raise ValueError.

On Linux, in a copy of the checkout, with clang and `pip install atheris`:

    CRFCORE_CHECKED=1 CC=clang CFLAGS=-fsanitize=address,fuzzer-no-link python setup.py build_ext -i
    export LD_PRELOAD=$(python -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
    ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=. python tests/fuzz.py crfsuite -max_total_time=60

The targets are crfsuite, crfcore and text. Further arguments go to libFuzzer.
"""

import contextlib
import json
import random
import struct
import sys
import tempfile
import warnings
import zlib
from importlib.util import find_spec
from pathlib import Path

import atheris
import numpy as np
import sklearn.base  # noqa: F401  (imported first, so that it is not instrumented)

with atheris.instrument_imports(include=["crfcore"]):
    from crfcore import CRF, HMM, Template, load
    from crfcore.io import crfsuite_model, model_file, read_crfsuite

DICTS = [{"a": "x", "n": 2}, {"b": True, "n": -1}, {"a": "y"}]
VECTORS = [{"v": np.array([1.0, n]), "a": "x"} for n in range(3)]
ROWS = [("a", "N"), ("b", "V"), ("c", "N")]
WORDS, TAGS = ["Ann", "Lee", "runs"], ["B-X", "I-X", "O"]
INPUTS = [DICTS, VECTORS, ROWS, WORDS, "张三跑", np.eye(3), [0, 1, 2], []]
ODD_VALUES = [None, True, -1, 0, 1, 2, 3, 2**31 - 1, 2**40, 10**30, 0.5, "", "\0", "words", [], [[]], {}]
SCRATCH = tempfile.TemporaryDirectory()
FILE = Path(SCRATCH.name, "input")


@contextlib.contextmanager
def refusals():
    """A failed bounds check is a fault, even where a reader has turned it into a ValueError."""
    try:
        yield
    except ValueError as error:
        if "Out of bounds on buffer access" in str(error):
            raise


def open_and_predict(data):
    with refusals():
        saved = model_file.from_bytes(data)
        FILE.write_bytes(data)
        estimator = load(FILE)
        for sequence in INPUTS:
            with refusals():
                estimator.predict_single(sequence)
                estimator.predict_proba([sequence, sequence])
                estimator.predict_nbest([sequence], 2)
                estimator.predict_spans([sequence])
        if isinstance(estimator, CRF):
            assert len(estimator.state_features_) + len(estimator.edge_features_) <= len(saved.model.weights)
        model_file.from_bytes(model_file.to_bytes(saved))


def crfsuite_seeds():
    models = [CRF(c1=c1).fit([DICTS], [TAGS])._model for c1 in (0, 0.5, 9)] + [crfsuite_model.empty_model()]
    return map(crfsuite_model.to_bytes, models)


def crfsuite(data):
    open_and_predict(data)


def crfcore_seeds():
    """A seed is the JSON header, a NUL, and the arrays."""
    template = Template("U0:%x[0,0]/%x[-1,1]\nB\nB1:%x[0,1]")
    pairs = [(CRF(max_iterations=1), sequence) for sequence in INPUTS[:6] if sequence is not ROWS]
    pairs += [(CRF(max_iterations=1, template=template, scheme="BIO"), ROWS)]
    pairs += [(CRF(max_iterations=1, edge_features=["a"]), DICTS), (HMM(), WORDS), (HMM(), [0, 1, 2])]
    if find_spec("torch"):
        from crfcore import BiLSTMCRF

        pairs.append((BiLSTMCRF(embedding_size=2, hidden_size=2, max_epochs=1), WORDS))
    for estimator, sequence in pairs:
        estimator.fit([sequence], [TAGS]).save(FILE)
        data = FILE.read_bytes()
        end = model_file.PREAMBLE.size + model_file.PREAMBLE.unpack_from(data)[-1]
        yield data[model_file.PREAMBLE.size : end] + b"\0" + data[end + -end % 8 :]


def crfcore(data):
    """The sizes and the checksum are made right, so that the fuzzer gets behind them."""
    with refusals():
        model_file.from_bytes(model_file.MAGIC + data)
    header, _, arrays = data.partition(b"\0")
    body = header + bytes(-len(header) % 8) + arrays
    checked = struct.pack("<QQ", model_file.PREAMBLE.size + len(body), len(header)) + body
    open_and_predict(model_file.MAGIC + struct.pack("<II", model_file.VERSION, zlib.crc32(checked)) + checked)


def crfcore_mutator(data, max_size, seed):
    """Half the time, change one value in the header: random bytes seldom leave it valid JSON."""
    rng, (header, _, arrays) = random.Random(seed), data.partition(b"\0")
    if rng.random() < 0.5:
        with contextlib.suppress(ValueError, IndexError, RecursionError):
            node = root = [json.loads(header)]
            while True:
                key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
                if not isinstance(node[key], dict | list) or rng.random() < 0.1:
                    break
                node = node[key]
            node[key] = rng.choice(ODD_VALUES)
            return (json.dumps(root[0]).encode() + b"\0" + arrays)[:max_size]
    return atheris.Mutate(data, max_size)


def text_seeds():
    return [b"@weight:2\nB\tw\\:a\tn:1.5e3\r\n\\:\tb\\\\:-2\n\nO\t\xe4\xb8\xad", b"\xef\xbb\xbfA\ta\ta:.5\n"]


def text(data):
    FILE.write_bytes(data)
    with refusals():
        X, y, weights = read_crfsuite(FILE, return_weights=True)
        assert list(map(len, X)) == list(map(len, y))
        if zlib.crc32(data) % 32 == 0:  # training takes far longer than reading
            CRF(max_iterations=1).fit(X, y, sample_weight=weights).predict(X)


def main():
    program, name, *options = sys.argv
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(globals()[f"{name}_seeds"]()):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("ignore")
    arguments = [program, "-timeout=10", "-malloc_limit_mb=512", *options, str(corpus)]
    mutator = {"custom_mutator": crfcore_mutator} if name == "crfcore" else {}
    atheris.Setup(arguments, globals()[name], **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
