"""A frozen transformer as a source. The model file pins it, and PyTorch is imported on its first use."""

import copy
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from crfcore._arrays import Floats, offsets_of, partition, split
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.columns import Columns
from crfcore.features.knowledge.cells import number_cells
from crfcore.features.knowledge.encodings import encodings
from crfcore.features.knowledge.projection import SAMPLE, STEP, Projection, add_neighbours
from crfcore.features.knowledge.source import Source
from crfcore.features.strings import StringTable

if TYPE_CHECKING:
    from crfcore.features.knowledge.transformer import Transformer

BLEND = (0.4, 0.85)  # the layers that are averaged by default, as shares of the encoder's depth
COMPONENTS = 640  # of a token's own vector
SIDE = 64  # of each neighbour's
PAIRED = 128  # that are also multiplied by each neighbour's, which shows where a phrase ends
PAIR_GAIN = 7
FILES = ["config.json", "model*.safetensors", "tokenizer*", "special_tokens_map.json", "added_tokens.json"]
FILES += ["vocab.*", "merges.txt", "*.model"]

_loading = threading.Lock()


class Pin(NamedTuple):
    """Which encoder a model was trained with, and how it reads it."""

    name: str
    revision: str  # "" for a folder
    checksum: str
    first_layer: int  # the vectors are the mean of these layers; 0 is the embeddings
    last_layer: int
    spaced: bool  # whether tokens are words, with a space before each


class Runtime(NamedTuple):
    """Where an encoder is and how it runs, which a model file leaves out."""

    location: str | None = None  # a folder or name that stands in for the pinned one
    device: str = "cpu"
    n_jobs: int | None = 1  # in training; in prediction, the chunks are what runs in parallel
    verbose: bool = False


class Encoder(Source):
    """The block has a token's components, the first of each neighbour's, and then their products.

    Saved models depend on SIDE, PAIRED and PAIR_GAIN.
    """

    kind = "encoder"

    def __init__(self, pin: Pin, projection: Projection, runtime: Runtime) -> None:
        self.pin = pin
        self.projection = projection
        self.runtime = runtime
        self._n_own = projection.matrix.shape[1]
        self._side = min(SIDE, self._n_own)
        self._n_paired = min(PAIRED, self._n_own)
        self.width = self._n_own + 2 * self._side + 2 * self._n_paired
        self.origin = f"{pin.checksum}:{pin.first_layer}"
        self._transformer: Transformer | None = None

    @classmethod
    def learn(cls, name: str, layer: int | None, tokens: Columns, characters: bool, runtime: Runtime) -> Self:
        folder, revision = locate(name, "")
        from crfcore.features.knowledge.transformer import count_layers

        first, last = _layers(layer, count_layers(folder, name))
        transformer = load(folder, name, last, runtime.device)
        pin = Pin(name, revision, transformer.checksum, first, last, not characters)
        sample = _sequences(tokens)[:: 1 + tokens.n_tokens // SAMPLE]
        vectors = np.concatenate([part for _, part in _encode(transformer, pin, sample, runtime, True)])
        return cls(pin, Projection.learn(vectors, COMPONENTS), runtime)

    def running(self, runtime: Runtime) -> Self:
        if runtime == self.runtime:
            return self
        encoder = copy.copy(self)
        encoder.runtime = runtime
        return encoder

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_transformer": None}

    def _pinned(self) -> "Transformer":
        if self._transformer is None:
            pin, name = self.pin, self.runtime.location or self.pin.name
            folder, _ = locate(name, pin.revision if name == pin.name else "")
            transformer = load(folder, name, pin.last_layer, self.runtime.device)
            if transformer.checksum != pin.checksum or transformer.width != len(self.projection.mean):
                revision = f" at revision {pin.revision}" if pin.revision else ""
                raise ValueError(
                    f"the encoder {name} is not the one that this model was trained with, "
                    f"{pin.name}{revision}: its weights or tokenizer have another checksum"
                )
            self._transformer = transformer
        return self._transformer

    def fill(self, tokens: Columns, block: np.ndarray, training: bool) -> None:
        training |= tokens.n_tokens > 2 * STEP and encodings(create=False) is not None  # a development set
        runtime = self.runtime if training else self.runtime._replace(n_jobs=1)
        for start, vectors in _encode(self._pinned(), self.pin, _sequences(tokens), runtime, training):
            block[start : start + len(vectors), : self._n_own] = self.projection(vectors)
        offsets, end = tokens.sequence_offsets(), self._n_own + 2 * self._side
        add_neighbours(block[:, :end], block[:, : self._side], offsets)
        paired = block[:, : self._n_paired]
        add_neighbours(block, paired, offsets)
        for start in range(0, len(block), STEP):
            factors = np.multiply(paired[start : start + STEP], PAIR_GAIN, dtype=np.float32)
            block[start : start + STEP, end:] *= np.tile(factors, 2)

    def state(self) -> tuple[Values, Arrays]:
        return self.pin._asdict(), self.projection._asdict()

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        pin = Pin(*(values[name] for name in Pin._fields))
        mean = checked_array(arrays, "mean", np.float32, None)
        matrix = checked_array(arrays, "matrix", np.float32, len(mean), None)
        is_typed = list(map(type, pin)) == [str, str, str, int, int, bool]
        if not is_typed or not 0 <= pin.first_layer <= pin.last_layer or not matrix.size:
            raise ValueError("the encoder's description is not sound")
        return cls(pin, Projection(mean, matrix), Runtime())


def _layers(layer: int | None, depth: int) -> tuple[int, int]:
    if layer is None:
        return round(BLEND[0] * depth), round(BLEND[1] * depth)
    if not -depth - 1 <= layer <= depth:
        raise ValueError(f"encoder_layer is {layer}, but the encoder has {depth} layers")
    return layer % (depth + 1), layer % (depth + 1)


def _sequences(tokens: Columns) -> list[list[str]]:
    """Those that are not empty. One of more than STEP tokens is cut, which bounds the memory."""
    table = StringTable()
    numbers = number_cells(tokens, 0, table, True)
    texts = np.array([table[number] for number in range(len(table))], object)
    offsets = tokens.sequence_offsets()
    cuts = [cut for start, end in pairwise(offsets.tolist()) for cut in range(start, end, STEP)]
    return split(texts[numbers].tolist(), np.array([*cuts, tokens.n_tokens]))


def encoding_key(pin: Pin, sequence: list[str]) -> bytes:
    import hashlib  # most models never need it

    text = "\0".join([pin.checksum, str(pin.first_layer), str(pin.spaced), *sequence])
    return hashlib.sha256(text.encode()).digest()


def _encode(
    transformer: "Transformer", pin: Pin, sequences: list[list[str]], runtime: Runtime, training: bool
) -> Iterator[tuple[int, Floats]]:
    """Float16 vectors for some tokens at a time, and the number of the first."""
    from tqdm import tqdm

    store = encodings(create=training)
    offsets = offsets_of(map(len, sequences))
    n_tokens = int(offsets[-1])
    # Unless it is asked for, the bar shows only on a terminal, and if encoding takes long.
    hidden = (False if runtime.verbose else None) if training else True
    delay = 0 if runtime.verbose else 2
    with tqdm(
        desc="encoding", total=n_tokens, unit=" tokens", leave=False, disable=hidden, delay=delay
    ) as bar:
        for first, last in partition(offsets, 1 + n_tokens // STEP):
            keys = [encoding_key(pin, sequence) for sequence in sequences[first:last]]
            distinct = dict(zip(keys, sequences[first:last], strict=True))
            found = {key: store and store.get(key) for key in distinct}
            missing = [key for key, data in found.items() if data is None]
            wanted = [distinct[key] for key in missing]
            n_wanted = sum(map(len, wanted))
            vectors = transformer.encode(wanted, pin.first_layer, pin.spaced, runtime.n_jobs, bar.update)
            bounds = pairwise(offsets_of(map(len, wanted)).tolist())
            new = [
                (key, vectors[start:end].tobytes()) for key, (start, end) in zip(missing, bounds, strict=True)
            ]
            if store is not None and new:
                store.update(new)
            found.update(new)
            bar.update(int(offsets[last] - offsets[first]) - n_wanted)
            data = b"".join([found[key] or b"" for key in keys])
            yield int(offsets[first]), np.frombuffer(data, np.float16).reshape(-1, transformer.width)


def locate(name: str, revision: str) -> tuple[Path, str]:
    """The folder of an encoder, which is downloaded if need be, and its revision."""
    for module in ("torch", "transformers"):
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f"an encoder needs {module}: pip install torch transformers", name=module
            )
    if Path(name).is_dir():
        return Path(name), ""
    from huggingface_hub import snapshot_download

    download = partial(snapshot_download, name, revision=revision or None, allow_patterns=FILES)
    with suppress(OSError, ValueError):  # what is cached needs no network
        folder = Path(download(local_files_only=True))
        if any(folder.glob("model*.safetensors")) and any(folder.glob("tokenizer*")):
            return folder, folder.name
    try:
        folder = Path(download())
    except Exception as error:  # the client's errors share no other base
        reason = str(error).strip().partition("\n")[0]
        raise FileNotFoundError(
            f"the encoder {name}{revision and f' (revision {revision})'} is not a folder, and Hugging "
            f"Face did not supply it: {reason}. A folder with a copy can stand in, as encoder= or --encoder"
        ) from error
    return folder, folder.name


def load(folder: Path, name: str, depth: int, device: str) -> "Transformer":
    """Estimators that use the same files share the network."""
    stamps = sorted((path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in folder.glob("*.*"))
    with _loading:
        return _load(folder.resolve(), name, depth, device, tuple(stamps))


@lru_cache(maxsize=1)
def _load(folder: Path, name: str, depth: int, device: str, stamps: object) -> "Transformer":
    from crfcore.features.knowledge.transformer import Transformer

    return Transformer(folder, name, depth, device)
