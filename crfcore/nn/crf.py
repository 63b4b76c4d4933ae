"""A linear-chain CRF as a torch module, with the interface and the parameters of `torchcrf.CRF`."""

from collections.abc import Mapping, Sequence
from typing import Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from crfcore.nn import operators
from crfcore.schemes import Grammar


class CRF(torch.nn.Module):
    """Ties the tags of neighbouring tokens together.

    Emissions are (length, batch, num_tags), or (batch, length, num_tags) with `batch_first`; tags and masks
    lack the last dimension. A mask may have any dtype and any pattern: where it is 0 the position is skipped.

    With `labels`, the name of each tag, and a `scheme` such as "BIO", predictions are well formed. As with
    `constrain`, the likelihood is not affected.

    The parameters are `start_transitions`, `end_transitions` and `transitions` (from, to). Constraints are
    not in the `state_dict`. A padding tag belongs to no scheme: name it "O" in `labels`. Masked positions may
    hold anything. Unmasked NaN or +inf makes the likelihood NaN, and a prediction raise ValueError.

    Results are float64 if the emissions or the parameters are, and otherwise float32. Paths are ranked in
    float64, which is also used throughout beside finite scores beyond 1,024, such as a fill of -1e9.
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        labels: Sequence[str] | None = None,
        scheme: str | None = None,
    ) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.start_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.transitions = torch.nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()
        # Not buffers: they stay on the host and out of the state_dict.
        self._legal: dict[str, Tensor] = {}
        if (labels is None) != (scheme is None):
            raise ValueError("pass both labels and scheme, such as labels=['O', 'B-X', 'I-X'], scheme='BIO'")
        if labels is not None:
            if isinstance(labels, Mapping | set | frozenset):
                raise ValueError(
                    f"labels must be a list in the order of the tags, not a {type(labels).__name__}"
                )
            if len(labels) != num_tags:
                raise ValueError(f"expected {num_tags} labels, one for each tag, got {len(labels)}")
            grammar = Grammar(labels, scheme)
            self.constrain(transitions=grammar.transitions, start=grammar.start, end=grammar.end)

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly from -0.1 to 0.1."""
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            torch.nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def constrain(
        self,
        *,
        transitions: ArrayLike | None = None,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> Self:
        """Keep predictions to the steps (from, to), first tags and last tags that are True.

        Each call adds to the constraints that the layer already has.
        """
        legal = dict(self._legal)
        for name, table, n_dims in (("transitions", transitions, 2), ("start", start, 1), ("end", end, 1)):
            if table is not None:
                table, shape = torch.as_tensor(table, device="cpu"), (self.num_tags,) * n_dims
                if table.shape != shape or table.dtype != torch.bool:
                    raise ValueError(f"{name} must be booleans of shape {shape}, got {_describe(table)}")
                legal[name] = table & legal.get(name, table)
        self._legal = legal
        return self

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        unlabelled: int | None = None,
    ) -> Tensor:
        """The log-likelihood of the tags; negate it for a loss.

        `reduction` is "none" (a value for each sequence), "sum", "mean" or "token_mean".

        Labels may be partial, and the likelihood then sums over the paths that fit them. The tag
        `unlabelled` stands for any tag; boolean `tags` in the shape of `emissions` give each token a set.
        """
        self._check(emissions, mask, tags)
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"invalid reduction: {reduction}")
        operators.refuse_forward_mode()
        scores = self._host_scores(emissions, mask)
        tags = self._to_host(tags if tags.dim() == 3 else tags.long())
        if reduction == "none":
            return operators.log_likelihoods(scores, tags, unlabelled).to(emissions.device)
        total = operators.total_log_likelihood(scores, tags, unlabelled)
        if reduction == "mean":
            total = total / max(1, tags.shape[0])
        elif reduction == "token_mean":
            total = total / scores[1].sum().clamp(min=1)
        return total.to(emissions.device)

    def log_partition(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each sequence's log Z, the likelihood's normaliser over all paths. It carries a gradient."""
        self._check(emissions, mask)
        operators.refuse_forward_mode()
        return -operators.log_likelihoods(self._host_scores(emissions, mask), None, None).to(emissions.device)

    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None
    ) -> list[list[int]]:
        """The best tags of each sequence's unmasked tokens.

        `allowed`, booleans in the shape of `emissions`, says which tags each token may have.
        """
        return operators.paths(self._legal_scores(emissions, mask, allowed))

    def decode_padded(
        self,
        emissions: Tensor,
        mask: Tensor | None = None,
        *,
        allowed: Tensor | None = None,
        fill: int = -100,
    ) -> Tensor:
        """As `decode`, but a tensor in the shape of the mask, with `fill` at masked positions."""
        best = operators.viterbi(*self._legal_scores(emissions, mask, allowed))
        return self._from_host(best.masked_fill(best < 0, fill), emissions)

    def marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, allowed: Tensor | None = None
    ) -> Tensor:
        """Each tag's probability at each position, and 0 at masked ones. It carries no gradient."""
        operators.refuse_forward_mode()
        return self._from_host(operators.marginals(*self._legal_scores(emissions, mask, allowed)), emissions)

    def nbest(
        self, emissions: Tensor, n: int, mask: Tensor | None = None, *, allowed: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """For each sequence, up to `n` pairs of tags and their probability, best first."""
        return operators.nbest(self._legal_scores(emissions, mask, allowed), n)

    def _to_host(self, tensor: Tensor) -> Tensor:
        tensor = tensor.cpu()
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _from_host(self, tensor: Tensor, like: Tensor) -> Tensor:
        return (tensor if self.batch_first else tensor.transpose(0, 1).contiguous()).to(like.device)

    def _host_scores(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, ...]:
        """The operators' arguments. Half precision is widened after the trip to the host."""
        parameters = self.transitions, self.start_transitions, self.end_transitions
        dtype = torch.float64 if torch.float64 in (emissions.dtype, parameters[0].dtype) else torch.float32
        emissions = self._to_host(emissions).to(dtype)
        if mask is None:
            mask = emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
        else:
            mask = self._to_host(mask).bool()
        return emissions, mask, *(parameter.cpu().to(dtype) for parameter in parameters)

    def _legal_scores(
        self, emissions: Tensor, mask: Tensor | None, allowed: Tensor | None
    ) -> tuple[Tensor, ...]:
        """`_host_scores` for a prediction: what is not allowed scores -inf."""
        self._check(emissions, mask)
        if allowed is not None:
            _check_sets("allowed", allowed, emissions)
        emissions, mask, transitions, start, end = self._host_scores(emissions, mask)
        emissions = emissions.detach()
        if allowed is not None:
            emissions = emissions.where(self._to_host(allowed), -torch.inf)
        transitions = self._only_legal("transitions", transitions)
        return emissions, mask, transitions, self._only_legal("start", start), self._only_legal("end", end)

    def _only_legal(self, name: str, scores: Tensor) -> Tensor:
        legal = self._legal.get(name)
        return scores.detach() if legal is None else scores.detach().where(legal, -torch.inf)

    def _check(self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None) -> None:
        # Programs match these messages, so they are pytorch-crf's.
        if emissions.dim() != 3:
            raise ValueError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != self.num_tags:
            raise ValueError(
                f"expected last dimension of emissions is {self.num_tags}, got {emissions.shape[2]}"
            )
        if tags is not None and tags.dim() == 3:
            _check_sets("tags with three dimensions", tags, emissions)
            tags = None
        for name, tensor in (("tags", tags), ("mask", mask)):
            if tensor is not None and tensor.shape != emissions.shape[:2]:
                raise ValueError(
                    f"the first two dimensions of emissions and {name} must match, "
                    f"got {tuple(emissions.shape[:2])} and {tuple(tensor.shape)}"
                )
        if tags is not None and tags.is_floating_point():
            raise ValueError(f"tags must be integers, got {tags.dtype}")


def _check_sets(name: str, sets: Tensor, emissions: Tensor) -> None:
    if sets.shape != emissions.shape or sets.dtype != torch.bool:
        raise ValueError(
            f"{name} must be booleans in the shape of emissions, {tuple(emissions.shape)}, "
            f"got {_describe(sets)}"
        )


def _describe(tensor: Tensor) -> str:
    return f"{tensor.dtype} of shape {tuple(tensor.shape)}"
