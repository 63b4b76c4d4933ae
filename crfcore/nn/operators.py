"""The lattice as PyTorch operators, which autograd and torch.compile treat as single steps.

Their tensors are on the CPU and batch first, and the scores are all float32 or all float64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from crfcore._arrays import split
from crfcore.nn.masked import MaskedBatch

_library = torch.library.Library("crfcore", "DEF")
_SCORES = "Tensor emissions, Tensor mask, Tensor transitions, Tensor start, Tensor end"


def _batch(*scores: Tensor, exact: bool = False) -> MaskedBatch:
    """Paths are ranked with `exact`: along a sequence, float32 sums outgrow the differences between them."""
    return MaskedBatch(*(tensor.numpy(force=True) for tensor in scores), exact=exact)


def refuse_forward_mode() -> None:
    """PyTorch takes an operator's forward-mode derivative for 0, and offers no way to register one.

    The level is read because a tensor shows no tangent where transforms are nested.
    """
    if forward_ad._current_level >= 0:
        raise NotImplementedError(
            "crfcore.nn.CRF has no forward-mode derivatives (jvp, jacfwd); use torch.autograd.grad"
        )


def _define(name: str, signature: str, compute: Callable[..., object], fake: Callable[..., object]) -> Any:
    _library.define(name + signature, tags=[torch.Tag.pt2_compliant_tag])
    torch.library.register_kernel(f"crfcore::{name}", "cpu", compute, lib=_library)
    torch.library.register_fake(f"crfcore::{name}", fake, lib=_library)
    return getattr(torch.ops.crfcore, name).default


def _log_likelihood(*inputs: Any) -> tuple[Tensor, ...]:
    """Each sequence's log-likelihood, their sum, then the four gradients of their weighted sum.

    With no weights the gradients are empty. With no tags, a log-likelihood is -log Z.
    """
    *scores, tags, unlabelled, weights = inputs
    batch = _batch(*scores)
    weights = None if weights is None else np.ascontiguousarray(weights.numpy(force=True), np.float64)
    values, gradients = batch.log_likelihood(None if tags is None else tags.numpy(), unlabelled, weights)
    results = [values.astype(batch.dtype), np.array(values.sum(), batch.dtype)]
    results += gradients or [np.empty(0, batch.dtype) for _ in range(4)]
    return tuple(map(torch.from_numpy, results))


def _log_likelihood_shapes(*inputs: Any) -> tuple[Tensor, ...]:
    emissions, _, *parameters, _, _, weights = inputs
    gradients = [0 if weights is None else tensor.shape for tensor in (emissions, *parameters)]
    return tuple(emissions.new_empty(shape) for shape in (emissions.shape[:1], (), *gradients))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.unlabelled, ctx.has_gradients = inputs[-2], inputs[-1] is not None
    ctx.save_for_backward(*(output[2:] if ctx.has_gradients else inputs[:-2]))


def _backward(ctx: Any, by_sequence: Tensor | None, total: Tensor | None, *second: Any) -> tuple[Any, ...]:
    """A call with weights of 1 has the gradients of the sum in hand. A call without is repeated with them."""
    if any(gradient is not None for gradient in second):
        raise NotImplementedError("crfcore.nn.CRF has no second derivatives")
    if ctx.has_gradients and total is not None:
        emissions, *parameters = (gradient * total for gradient in ctx.saved_tensors)
    elif by_sequence is not None:
        emissions, *parameters = _operator(*ctx.saved_tensors, ctx.unlabelled, by_sequence)[2:]
    else:
        return (None,) * 8
    return emissions, None, *parameters, None, None, None


_operator = _define(
    "log_likelihood",
    f"({_SCORES}, Tensor? tags, int? unlabelled, Tensor? weights) -> ({', '.join(['Tensor'] * 6)})",
    _log_likelihood,
    _log_likelihood_shapes,
)
torch.library.register_autograd("crfcore::log_likelihood", _backward, setup_context=_save, lib=_library)


def log_likelihoods(scores: tuple[Tensor, ...], tags: Tensor | None, unlabelled: int | None) -> Tensor:
    """One for each sequence."""
    return _operator(*scores, tags, unlabelled, None)[0]


def total_log_likelihood(scores: tuple[Tensor, ...], tags: Tensor, unlabelled: int | None) -> Tensor:
    """The sum over the sequences. One forward-backward pass gives both it and its gradients."""
    wanted = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in scores)
    return _operator(*scores, tags, unlabelled, scores[0].new_ones(tags.shape[0]) if wanted else None)[1]


viterbi = _define(
    "viterbi",
    f"({_SCORES}) -> Tensor",
    lambda *scores: torch.from_numpy(_batch(*scores, exact=True).padded_path()),
    lambda emissions, mask, *_: mask.new_empty(mask.shape, dtype=torch.int64),
)

marginals = _define(
    "marginals",
    f"({_SCORES}) -> Tensor",
    lambda *scores: torch.from_numpy(_batch(*scores).marginals()),
    lambda emissions, *_: emissions.new_empty(emissions.shape),
)


# Lists cannot be part of a compiled graph, so these two run between graphs.


@torch.compiler.disable
def paths(scores: tuple[Tensor, ...]) -> list[list[int]]:
    batch = _batch(*scores, exact=True)
    return split(batch.viterbi().tolist(), batch.offsets)


@torch.compiler.disable
def nbest(scores: tuple[Tensor, ...], n: int) -> list[list[tuple[list[int], float]]]:
    return _batch(*scores, exact=True).nbest(n)
