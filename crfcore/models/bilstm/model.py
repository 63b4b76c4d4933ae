"""A trained BiLSTM: its scores, plus those of an optional CRF over the built-in sparse features."""

import copy
from typing import Any, Self

import numpy as np
import torch

from crfcore._arrays import Floats
from crfcore._state import Arrays, Values, checked_array, prefixed, unprefixed
from crfcore._torch_runtime import Device, checked_device, torch_threads
from crfcore.features.knowledge.knowledge import NO_KNOWLEDGE, Knowledge
from crfcore.lattice.batch import pad
from crfcore.models.base import Model, Scores
from crfcore.models.bilstm.batches import Rectangle, buckets
from crfcore.models.bilstm.network import MAX_SIZE, Network
from crfcore.models.bilstm.vocabulary import Vocabulary
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label

BATCH_CELLS = 2048


class BiLSTMModel(Model):
    """`chain` is the (transitions, start, end) on top of the network: all zeros for the plain BiLSTM.

    The network and the sparse CRF read the same outside knowledge, which is applied and saved once.
    """

    kind = "bilstm"
    chunk_tokens = 16_384  # enough to find sequences of similar length

    def __init__(
        self,
        labels: list[Label],
        vocabulary: Vocabulary,
        network: Network,
        chain: list[Floats],
        sparse: CRFModel | None,
        knowledge: Knowledge,
        device: Device = "cpu",
    ) -> None:
        transitions, start, end = chain
        total = transitions if sparse is None else transitions + sparse.transitions
        super().__init__(labels, vocabulary.input, total, start, end)
        self.vocabulary, self.network, self.chain, self.sparse = vocabulary, network, chain, sparse
        self.knowledge = knowledge
        self.device = device

    def on(self, device: Device) -> Self:
        """This model, with its network on `device`."""
        if device == self.device:
            return self
        model = copy.copy(self)
        model.network, model.device = copy.deepcopy(self.network).to(checked_device(device)), device
        return model

    def map(self, *args: Any, **kwargs: Any) -> list[Any]:
        with torch_threads(1):  # the chunks are what runs in parallel
            return super().map(*args, **kwargs)

    def scores(self, sequences: list[Any], first: int) -> Scores:
        reading = self.knowledge.read(self.vocabulary.input, sequences, first)
        text = self.vocabulary.encode(sequences, reading)
        scores = np.empty((len(text.types), len(self.labels)), np.float32)
        with torch.inference_mode():
            for bucket in buckets(np.diff(text.offsets), BATCH_CELLS):
                tokens, mask = rectangle = Rectangle.of(text.offsets, bucket)
                padded = self.network(self.vocabulary.inputs(text, rectangle))
                scores[tokens[mask]] = padded.numpy(force=True)[mask]
        emissions = pad(scores)
        if self.sparse is not None:
            emissions += self.sparse.emissions(reading)
        return self.favoured(sequences, Scores(emissions, text.offsets))

    def state(self) -> tuple[Values, Arrays]:
        values, arrays = self.vocabulary.state()
        knowledge_values, knowledge_arrays = self.knowledge.state()
        values |= knowledge_values | self.network.sizes
        arrays |= knowledge_arrays
        arrays |= zip(("transitions", "start", "end"), self.chain, strict=True)
        weights = {name: value.numpy(force=True) for name, value in self.network.state_dict().items()}
        arrays |= prefixed("network", weights)
        values["sparse"] = None
        if self.sparse is not None:
            values["sparse"], sparse_arrays = self.sparse.with_knowledge(NO_KNOWLEDGE).state()
            arrays |= prefixed("sparse", sparse_arrays)
        return values, arrays

    @classmethod
    def from_state(cls, labels: list[Label], values: Values, arrays: Arrays) -> Self:
        knowledge = Knowledge.from_state(values, arrays)
        vocabulary, n_labels = Vocabulary.from_state(values, arrays, knowledge), len(labels)
        sizes = values["embedding_size"], values["hidden_size"]
        if not all(type(size) is int and 0 < size <= MAX_SIZE for size in sizes):
            raise ValueError(f"the network cannot have the sizes {sizes}")
        network = Network(vocabulary, n_labels, *sizes)
        weights = {
            name: torch.from_numpy(checked_array(arrays, f"network.{name}", np.float32, *parameter.shape))
            for name, parameter in network.named_parameters()
        }
        network.load_state_dict(weights, assign=True)
        shapes = {"transitions": (n_labels, n_labels), "start": (n_labels,), "end": (n_labels,)}
        chain = [checked_array(arrays, name, np.float64, *shape) for name, shape in shapes.items()]
        sparse = None
        if values["sparse"] is not None:
            sparse = CRFModel.from_state(labels, values["sparse"], unprefixed("sparse", arrays))
            if sparse.input.name != vocabulary.input.name or sparse.has_edges:
                raise ValueError("the sparse features and the network take different input")
            sparse = sparse.with_knowledge(knowledge)
        return cls(labels, vocabulary, network.eval(), chain, sparse, knowledge)
