"""The epochs of training: AdamW on noisy batches, with a step size that falls to 0."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from crfcore._arrays import Floats
from crfcore._torch_runtime import no_subnormals
from crfcore.models.bilstm.batches import Rectangle, buckets
from crfcore.models.bilstm.network import Network
from crfcore.models.bilstm.noise import EntitySwap, Unknowns
from crfcore.models.bilstm.recipe import NetworkRecipe
from crfcore.models.bilstm.vocabulary import Text, Vocabulary
from crfcore.models.labels import Label, Targets
from crfcore.models.log import Entry
from crfcore.nn import CRF
from crfcore.schemes import Grammar, marks_entities

EPOCHS, MIN_STEPS = 20, 400  # with max_epochs=None
MIN_BATCHES = 32  # in an epoch: a small corpus gets smaller batches
WARM_UP = 0.03  # the share of training in which the step size rises
WEIGHT_DECAY = 0.2
MAX_GRADIENT = 32  # the length to which a batch's gradient is clipped


class Epochs:
    """A network and its CRF layer as they learn. Iterating runs the epochs, and yields their log entries."""

    def __init__(
        self,
        settings: NetworkRecipe,
        vocabulary: Vocabulary,
        text: Text,
        labels: list[Label],
        targets: Targets,
        device: torch.device,
        random: np.random.Generator,
    ) -> None:
        self.settings, self.vocabulary, self.text, self.random = settings, vocabulary, text, random
        self.stop_reason: str | None = None
        self.value = math.inf
        self.gold = targets.mask(len(labels)) if targets.n_partial else targets.ids.astype(np.int64)
        self.unknowns, self.swap = Unknowns(text, random), None
        if settings.entity_swap and not targets.n_partial and marks_entities(labels, None):
            self.swap = EntitySwap(Grammar(labels), targets.ids.astype(np.int64), text.offsets)
        self.batch_tokens = min(settings.batch_tokens, len(text.types) // MIN_BATCHES)
        n_batches = len(buckets(np.diff(text.offsets), self.batch_tokens))
        self.n_epochs = settings.max_epochs or max(EPOCHS, math.ceil(MIN_STEPS / n_batches))

        self.network = Network(vocabulary, len(labels), settings.embedding_size, settings.hidden_size)
        self.network.initialise(random)
        self.network.to(device)
        self.generator = torch.Generator(device).manual_seed(int(random.integers(2**63)))
        with torch.device("meta"):  # so that it draws nothing from torch's global generator
            self.layer = CRF(len(labels), batch_first=True)
        zeros = {name: torch.zeros(p.shape, dtype=torch.float32) for name, p in self.layer.named_parameters()}
        self.layer.load_state_dict(zeros, assign=True)  # it stays on the host, where the lattice runs
        # Transition scores must travel further than the network's weights, so they take longer steps.
        groups = [
            {"params": list(self.network.parameters()), "speed": 1, "weight_decay": WEIGHT_DECAY},
            {"params": list(self.layer.parameters()), "speed": 2, "weight_decay": WEIGHT_DECAY / 2},
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=device.type in ("cpu", "cuda"))

    def __iter__(self) -> Iterator[Entry]:
        for n_done in range(self.n_epochs):
            self.value = self._epoch(n_done)
            yield {"loss": self.value, "total": self.n_epochs}
        self.stop_reason = "max_epochs"

    def chain(self) -> list[Floats]:
        """The transition, start and end scores."""
        parameters = self.layer.transitions, self.layer.start_transitions, self.layer.end_transitions
        return [parameter.numpy(force=True).astype(np.float64) for parameter in parameters]

    def _epoch(self, n_done: int) -> float:
        """Pass over the text once, and return the sum of the losses."""
        text, gold, total = self.text, self.gold, 0.0
        if self.swap is not None:
            places, offsets = self.swap(self.settings.entity_swap, self.random)
            text = text._replace(offsets=offsets, types=text.types[places], places=places)
            gold = gold[places]
        batches = buckets(np.diff(text.offsets), self.batch_tokens, self.random)
        with torch.enable_grad(), no_subnormals():
            for index, sequences in enumerate(batches):
                rectangle = Rectangle.of(text.offsets, sequences)
                scores = self.network(self.unknowns(self.vocabulary.inputs(text, rectangle)), self._dropout)
                loss = self._loss(scores, *map(torch.from_numpy, (gold[rectangle.tokens], rectangle.mask)))
                total += loss.item()
                if not math.isfinite(total):
                    raise ValueError(f"training diverged in epoch {n_done + 1}: lower learning_rate")
                self._step(loss, (n_done + (index + 0.5) / len(batches)) / self.n_epochs)
        return total

    def _dropout(self, x: Tensor) -> Tensor:
        rate = self.settings.dropout
        draws = torch.rand(x.shape, generator=self.generator, dtype=x.dtype, device=x.device)
        return x * draws.ge_(rate).div_(1 - rate)

    def _loss(self, scores: Tensor, gold: Tensor, mask: Tensor) -> Tensor:
        """The negative log-likelihood. `gold` has an id or a set of labels for each token."""
        if self.settings.crf:
            return -self.layer(scores, gold, mask)
        log_p, gold = scores.log_softmax(dim=2), gold.to(scores.device)
        if gold.dim() == 2:
            log_p = log_p.gather(2, gold[..., None])[..., 0]
        else:
            log_p = log_p.where(gold, -torch.inf).logsumexp(dim=2)
        return -(log_p * mask.to(scores.device)).sum()

    def _step(self, loss: Tensor, progress: float) -> None:
        size = self.settings.learning_rate * min(1, progress / WARM_UP) * (1 - progress)
        for group in self.optimizer.param_groups:
            group["lr"] = group["speed"] * size
        loss.backward()
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
