"""A frozen Hugging Face transformer that gives each token a vector. Importing this imports PyTorch."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn.functional import embedding_bag

from crfcore._arrays import Floats, Ints, offsets_of, spread
from crfcore._threads import Pool
from crfcore._torch_runtime import checked_device, torch_threads
from crfcore._unicode import lower

MAX_WINDOW = 256  # pieces that the network reads at a time
PAD_TO = 4
CPU_BATCH = 768  # pieces, padding included
GPU_BATCH = 16_384
LARGEST = 65_000  # that float16 holds
MAX_PIECES = 12  # of one token; the rest of a long address says little
# Settings that choose which files are opened or which code runs, and not what is computed.
IGNORED_SETTINGS = ("_", "auto_map", "attn_implementation", "experts_implementation", "transformers_weights")
PROBE = "Ünïcode's Test, 12.5% 北京"  # its pieces show how a tokenizer treats case, accents and scripts


class Window(NamedTuple):
    """Pieces that the network reads together. It gives the vectors of those from `first` to `last`."""

    pieces: list[int]
    first: int
    last: int


class Transformer:
    """The first `depth` layers of the model in a folder, and its tokenizer."""

    def __init__(self, folder: Path, name: str, depth: int, device: str) -> None:
        self.device = checked_device(device)
        self.depth = depth
        with _opening(name):
            config = _read_config(folder)
            if depth > config.num_hidden_layers:
                raise ValueError(f"it has {config.num_hidden_layers} layers, and the model reads {depth}")
            config.num_hidden_layers = max(1, depth)
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: config.num_hidden_layers]
            network = _load_network(folder, config)
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, config=config, trust_remote_code=False, local_files_only=True
            )
            if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
                raise ValueError("it has no tokenizer that the `tokenizers` library can read")
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a token that reads "[SEP]" stays text
        self._unknown = tokenizer.unk_token_id or 0
        self._padding = tokenizer.pad_token_id or 0

        probe = self._tokenizer.encode(PROBE)
        n_opening = probe.special_tokens_mask.index(0)
        n_closing = probe.special_tokens_mask[::-1].index(0)
        self._opening = probe.ids[:n_opening]
        self._closing = probe.ids[len(probe.ids) - n_closing :]
        self._n_positions = min(MAX_WINDOW, getattr(config, "max_position_embeddings", MAX_WINDOW))
        self.window = self._n_positions - 2 - n_opening - n_closing  # RoBERTa reserves two positions
        self.width: int = config.hidden_size

        vocabulary = sorted(self._tokenizer.get_vocab(with_added_tokens=False).items())
        self.checksum = _checksum(
            network, [config.model_type, config.num_attention_heads, probe.ids, vocabulary]
        )
        self.dtype = torch.bfloat16 if _is_quick_at_bfloat16(self.device) else torch.float32
        self._network = network.to(self.device, self.dtype).eval().requires_grad_(False)

    def encode(
        self,
        sequences: list[list[str]],
        first_layer: int,
        spaced: bool,
        n_jobs: int | None,
        report: Callable[[int], object],
    ) -> Floats:
        """A float16 row for each token: the mean over its pieces, and over the layers from `first_layer`.

        `report` is told how many more tokens are done.
        """
        if not any(sequences):
            return np.empty((0, self.width), np.float16)
        pieces = {token: self.pieces(token, spaced) for token in set(chain.from_iterable(sequences))}
        sizes = np.array([len(pieces[token]) for token in chain.from_iterable(sequences)])
        bounds = offsets_of(sizes)
        windows = []
        for sequence in sequences:
            windows += self.windows([piece for token in sequence for piece in pieces[token]])
        places = offsets_of(window.last - window.first for window in windows)
        n_tokens = np.diff(np.searchsorted(bounds, places))
        vectors = torch.empty(int(bounds[-1]), self.width)

        def run(batch: Ints) -> None:
            rows = spread(places[batch], places[batch + 1] - places[batch])
            vectors[rows] = self.run([windows[index] for index in batch], first_layer)
            report(int(n_tokens[batch].sum()))

        on_cpu = self.device.type == "cpu"
        widths = np.array([self._padded_width(window) for window in windows])
        batches = []
        for width in np.unique(widths)[::-1]:
            alike = np.flatnonzero(widths == width)
            n_batches = math.ceil(len(alike) * width / (CPU_BATCH if on_cpu else GPU_BATCH))
            batches += np.array_split(alike, n_batches)
        # A batch runs on one thread, so that the result does not depend on how many there are.
        with torch_threads(1), Pool(n_jobs if on_cpu else 1) as pool:
            pool.map(run, batches)
            means = embedding_bag(torch.arange(len(vectors)), vectors, torch.from_numpy(bounds[:-1]))
            return means.clamp_(-LARGEST, LARGEST).half().numpy()

    def pieces(self, token: str, spaced: bool) -> list[int]:
        """The ids of a token's pieces, of which there is at least one. `spaced` puts a space before it."""
        for form in (token, lower(token)):  # some vocabularies lack capitals, and yet keep the case
            text = " " * spaced + form[: 16 * MAX_PIECES]
            ids = self._tokenizer.encode(text, add_special_tokens=False).ids
            if self._unknown not in ids:
                break
        return ids[:MAX_PIECES] or [self._unknown]

    def windows(self, pieces: list[int]) -> list[Window]:
        """Windows that overlap, so that each piece is read with context on both sides."""
        windows, margin, done = [], self.window // 8, 0
        while done < len(pieces):
            start = max(0, min(done - margin, len(pieces) - self.window))
            end = min(start + self.window, len(pieces))
            last = end if end == len(pieces) else end - margin
            windows.append(Window(pieces[start:end], done - start, last - start))
            done = last
        return windows

    def _padded_width(self, window: Window) -> int:
        """Padding changes how sums are rounded. So each window has some, and the same in any batch."""
        length = len(self._opening) + len(window.pieces) + len(self._closing)
        return min((length // PAD_TO + 1) * PAD_TO, self._n_positions)

    def run(self, windows: list[Window], first_layer: int) -> torch.Tensor:
        """A row for each piece that the windows give."""
        width = self._padded_width(windows[0])
        ids = np.full((len(windows), width), self._padding, np.int64)
        present = np.zeros(ids.shape, np.int64)
        given = np.zeros(ids.shape, bool)
        for row, window in enumerate(windows):
            pieces = [*self._opening, *window.pieces, *self._closing]
            ids[row, : len(pieces)] = pieces
            present[row, : len(pieces)] = 1
            given[row, len(self._opening) :][window.first : window.last] = True
        with torch.inference_mode():
            output = self._network(
                input_ids=torch.from_numpy(ids).to(self.device),
                attention_mask=torch.from_numpy(present).to(self.device),
                output_hidden_states=True,
            )
            rows = torch.from_numpy(given).to(self.device)
            layers = [states[rows] for states in output.hidden_states[first_layer : self.depth + 1]]
            return torch.stack(layers).mean(dim=0, dtype=torch.float32).cpu()


def count_layers(folder: Path, name: str) -> int:
    with _opening(name):
        return _read_config(folder).num_hidden_layers


def _read_config(folder: Path) -> transformers.PretrainedConfig:
    settings = json.loads((folder / "config.json").read_bytes())
    settings = {name: value for name, value in settings.items() if not name.startswith(IGNORED_SETTINGS)}
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        raise ValueError(
            f"transformers does not know the architecture {settings.get('model_type')!r}, "
            "and crfcore never runs a model's own code"
        )
    if "quantization_config" in settings:
        raise ValueError("its weights are quantised")
    config = transformers.AutoConfig.for_model(**settings)
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise ValueError("it is not a text encoder such as BERT")
    return config


def _load_network(folder: Path, config: transformers.PretrainedConfig) -> torch.nn.Module:
    weights = {}
    for path in sorted(folder.glob("model*.safetensors")):
        try:
            weights.update(load_file(path))
        except SafetensorError as error:
            raise ValueError(f"{path.name} is damaged: {error}") from None
    if not weights:
        raise ValueError("it has no model.safetensors, and other formats can run code when they are opened")
    kind: Any = transformers.MODEL_MAPPING[type(config)]  # its annotations leave out the report
    network, report = kind.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
    )
    missing = sorted(name for name in report["missing_keys"] if not name.startswith("pooler."))
    if missing:
        raise ValueError(f"it lacks weights, such as {missing[0]}")
    return network


def _checksum(network: torch.nn.Module, facts: list[object]) -> str:
    """Of the weights in use and not of their files, so that a copy by `save_pretrained` has the same."""
    digests = [hashlib.sha256(json.dumps(facts).encode()).digest()]
    for name, weights in network.named_parameters():
        if not name.startswith("pooler."):
            digests.append(hashlib.sha256(weights.detach().contiguous().numpy().data).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _is_quick_at_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def _opening(name: str) -> Iterator[None]:
    """Errors name the encoder, and the library does not report the layers that are left out on purpose."""
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, KeyError, AttributeError) as error:
        raise ValueError(f"the encoder {name} cannot be used: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
