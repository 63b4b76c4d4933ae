"""The network: embeddings, an LSTM in each direction, and a linear layer that scores the labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from crfcore.models.bilstm.vocabulary import N_RESERVED, PADDING, Inputs, Vocabulary

MAX_SIZE = 4096  # of an embedding or a hidden state
WINDOW = 3  # characters of a word that one filter sees


class Network(nn.Module):
    """It starts with shapes alone: `initialise` or `load_state_dict` gives it weights.

    Model files hold the parameters under their names.
    """

    def __init__(self, vocabulary: Vocabulary, n_labels: int, embedding_size: int, hidden_size: int) -> None:
        super().__init__()
        self.sizes = {"embedding_size": embedding_size, "hidden_size": hidden_size}
        half = (embedding_size + 1) // 2

        def table(n_entries: int, size: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(N_RESERVED + n_entries, size, device="meta"))

        self.tokens = table(len(vocabulary.tokens), embedding_size)
        if vocabulary.spelled:
            self.letters = table(len(vocabulary.letters), half)
            self.filters = nn.Linear(WINDOW * half, 2 * half, device="meta")
        else:
            self.bigrams = table(len(vocabulary.bigrams), half)
        width = embedding_size + 2 * half + vocabulary.dense_width
        if vocabulary.cells:
            self.cells = table(sum(map(len, vocabulary.cells)), embedding_size)
            width += embedding_size
        self.rightward = nn.LSTM(width, hidden_size, batch_first=True, device="meta")
        self.leftward = nn.LSTM(width, hidden_size, batch_first=True, device="meta")
        self.output = nn.Linear(2 * hidden_size, n_labels, device="meta")

    def initialise(self, random: np.random.Generator) -> None:
        """Draw the weights from `random`, which leaves torch's global generator alone."""
        weights, hidden_size = {}, self.sizes["hidden_size"]
        for name, parameter in self.named_parameters():
            if "." not in name:  # an embedding table
                values = random.normal(0, 0.1, parameter.shape)
            else:
                values = random.uniform(-1, 1, parameter.shape) / np.sqrt(hidden_size)
            if "bias_ih" in name:
                values[hidden_size : 2 * hidden_size] += 1  # the forget gate starts open
            weights[name] = torch.tensor(values, dtype=torch.float32, device="cpu")
        self.load_state_dict(weights, assign=True)

    def forward(self, inputs: Inputs, dropout: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """Scores by (sequence, position, label).

        Each sequence is reversed in place for the leftward LSTM. Padding then comes last in both directions,
        where it reaches no token, and that is faster than packing.
        """
        tensors: list[Any] = [a if a is None else torch.from_numpy(a).to(self.tokens.device) for a in inputs]
        ids, mirror, bigrams, spellings, spelling_rows, cells, dense = tensors
        parts = [embedding(ids, self.tokens)]
        if spellings is None:
            parts.append(embedding(bigrams, self.bigrams).flatten(2))
        else:
            parts.append(embedding(spelling_rows, self._spelled(spellings)))
        if cells is not None:
            parts.append(embedding(cells, self.cells).sum(dim=2))
        if dense is not None:
            parts.append(dense)
        x = dropout(torch.cat(parts, dim=2))

        def mirrored(rows: Tensor) -> Tensor:
            return rows.flatten(0, 1).index_select(0, mirror).view(rows.shape)

        states = self.rightward(x)[0], mirrored(self.leftward(mirrored(x))[0])
        return self.output(dropout(torch.cat(states, dim=2)))

    def _spelled(self, spellings: Tensor) -> Tensor:
        """For each word, each filter's strongest response to any window of its characters."""
        windows = spellings.unfold(1, WINDOW, 1)
        responses = self.filters(embedding(windows, self.letters).flatten(2))
        return (responses * (windows[..., -1:] != PADDING)).max(dim=1).values.relu()
