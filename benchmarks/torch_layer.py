"""crfcore.nn.CRF against pytorch-crf on one thread: the loss with its backward pass, and decoding."""

import argparse
from copy import deepcopy
from functools import partial

import torch
import torchcrf
from tables import print_table, quickest

import crfcore.nn

# batch, length, tags
SHAPES = [(32, 64, 28), (1, 16, 9), (8, 32, 9), (32, 64, 3), (8, 512, 28), (1, 5000, 28), (32, 64, 300)]


def finished(function, device):
    function()
    if device.type != "cpu":
        torch.accelerator.synchronize()


def step(layer, emissions, tags, mask):
    emissions.grad = None
    layer.zero_grad()
    loss = -layer(emissions, tags, mask)
    loss.backward()
    return loss.detach(), emissions.grad, layer.transitions.grad


def compare(shape, ragged, repeats, device):
    batch, length, n_tags = shape
    peer = torchcrf.CRF(n_tags, batch_first=True).to(device)
    ours = crfcore.nn.CRF(n_tags, batch_first=True).to(device)
    ours.load_state_dict(peer.state_dict())
    emissions = torch.randn(shape, device=device, requires_grad=True)
    tags = torch.randint(n_tags, shape[:2], device=device)
    lengths = torch.randint(length // 2 if ragged else length, length + 1, (batch, 1), device=device)
    lengths[0] = length
    mask = torch.arange(length, device=device) < lengths

    steps = [partial(step, layer, emissions, tags, mask) for layer in (peer, ours)]
    decoders = [torch.no_grad()(partial(layer.decode, emissions, mask)) for layer in (peer, ours)]
    # The answers are compared in float64, since the peer's float32 sums drift along a long sequence.
    wide = [
        (deepcopy(layer).double(), emissions.detach().double().requires_grad_()) for layer in (peer, ours)
    ]
    torch.testing.assert_close(*(step(*pair, tags, mask) for pair in wide), rtol=1e-6, atol=1e-6)
    assert wide[0][0].decode(wide[0][1], mask) == wide[1][0].decode(wide[1][1], mask)
    cells = [" x ".join(map(str, shape)) + (", ragged" if ragged else "")]
    for pair in (steps, decoders):
        theirs, mine = (1000 * quickest(finished, function, device, repeats=repeats) for function in pair)
        cells += [f"{theirs:.2f}", f"{mine:.3f}", f"{theirs / mine:.1f}x"]
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--repeats", default=7, type=int)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    cases = [(SHAPES[0], False), (SHAPES[0], True), *((shape, False) for shape in SHAPES[1:])]
    print_table(
        [
            "batch x length x tags",
            *("loss and backward: pytorch-crf, ms", "crfcore, ms", "ratio"),
            *("decode: pytorch-crf, ms", "crfcore, ms", "ratio"),
        ],
        [compare(*case, args.repeats, args.device) for case in cases],
    )
