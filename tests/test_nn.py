"""The torch layer, against enumeration, finite differences and pytorch-crf."""

import itertools
import math
import pickle

import pytest

torch = pytest.importorskip("torch")

from crfcore.nn import CRF  # noqa: E402

REDUCTIONS = ["none", "sum", "mean", "token_mean"]
# Full, right padding, left padding, a hole, one token, empty.
MASK = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]])


def problem(shape=(6, 4, 3), dtype=torch.float64, **options):
    torch.manual_seed(0)
    layer = CRF(shape[2], batch_first=True, **options).to(dtype)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer, torch.randn(shape, dtype=dtype, requires_grad=True), torch.randint(shape[2], shape[:2])


def zero_layer(n_tags):
    layer = CRF(n_tags, batch_first=True)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    return layer


def distribution(layer, emissions, mask, keep=lambda path: True):
    """Every path of one sequence, with its log-probability."""
    rows = emissions[mask.bool()]
    if not len(rows):
        return {(): emissions.new_zeros(())}
    scores = {
        path: layer.start_transitions[path[0]]
        + sum(row[tag] for row, tag in zip(rows, path, strict=True))
        + sum(layer.transitions[step] for step in itertools.pairwise(path))
        + layer.end_transitions[path[-1]]
        for path in itertools.product(range(layer.num_tags), repeat=len(rows))
        if keep(path)
    }
    log_z = torch.stack(list(scores.values())).logsumexp(0)
    return {path: score - log_z for path, score in scores.items()}


def gradients(value, layer, emissions):
    weights = torch.linspace(-1, 2, value.numel(), dtype=value.dtype).view_as(value)
    return torch.autograd.grad(value, [emissions, *layer.parameters()], weights)


def check_predictions(layer, emissions, distributions, **options):
    decoded, ranked = layer.decode(emissions, MASK, **options), layer.nbest(emissions, 5, MASK, **options)
    marginals = layer.marginals(emissions, MASK, **options)
    padded = layer.decode_padded(emissions, MASK, **options)
    assert (padded[MASK == 0] == -100).all() and not marginals[MASK == 0].any()
    for index, paths in enumerate(distributions):
        best = sorted(paths, key=paths.get, reverse=True)[:5]
        assert decoded[index] == padded[index, MASK[index] == 1].tolist() == list(best[0])
        assert ranked[index] == [(list(path), pytest.approx(paths[path].exp().item())) for path in best]
        expected = torch.zeros(len(best[0]), layer.num_tags, dtype=torch.float64)
        for path, log_probability in paths.items():
            expected[range(len(path)), path] += log_probability.exp().item()
        torch.testing.assert_close(marginals[index, MASK[index] == 1], expected)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("partial", [False, True])
def test_likelihood_and_gradients_match_enumeration(reduction, partial):
    layer, emissions, tags = problem()
    sets = torch.nn.functional.one_hot(tags, 3).bool() | (torch.rand(6, 4, 3) < 0.4 * partial)
    values = []
    for row, mask, choices in zip(emissions, MASK, sets, strict=True):
        paths, choices = distribution(layer, row, mask), choices[mask == 1]
        values.append(
            torch.stack([p for y, p in paths.items() if choices[range(len(y)), y].all()]).logsumexp(0)
        )
    values = torch.stack(values)
    expected = [values, values.sum(), values.mean(), values.sum() / MASK.sum()][REDUCTIONS.index(reduction)]
    actual = layer(emissions, sets if partial else tags, MASK, reduction)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(gradients(actual, layer, emissions), gradients(expected, layer, emissions))
    with torch.no_grad():
        torch.testing.assert_close(layer(emissions, sets if partial else tags, MASK, reduction), expected)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("unlabelled", [None, 1])
def test_gradcheck(reduction, unlabelled):
    layer, emissions, tags = problem()
    names = [name for name, _ in layer.named_parameters()]

    def likelihood(emissions, *parameters):
        state = dict(zip(names, parameters, strict=True))
        return torch.func.functional_call(
            layer, state, (emissions, tags, MASK, reduction), {"unlabelled": unlabelled}
        )

    assert torch.autograd.gradcheck(likelihood, (emissions, *layer.parameters()))


def test_an_unlabelled_token_may_have_any_tag():
    layer, emissions, tags = problem()
    sets = torch.nn.functional.one_hot(tags, 3).bool()
    sets[:, 1], tags[:, 1] = True, -1
    torch.testing.assert_close(layer(emissions, tags, MASK, unlabelled=-1), layer(emissions, sets, MASK))
    tags[2, 2] = -2
    with pytest.raises(ValueError, match="sequence 2, position 2: tag -2"):
        layer(emissions, tags, MASK, unlabelled=-1)


def test_predictions_match_enumeration():
    layer, emissions, _ = problem()
    check_predictions(
        layer, emissions, [distribution(layer, *pair) for pair in zip(emissions, MASK, strict=True)]
    )


def test_a_scheme_and_allowed_tags_restrict_predictions_alone():
    layer, emissions, tags = problem(labels=["O", "B-X", "I-X"], scheme="BIO")
    allowed = torch.ones(6, 4, 3, dtype=torch.bool)
    allowed[:, 2, 0] = False

    def paths(row, mask, choices):
        def keep(path):
            return (0, 2) not in itertools.pairwise((0, *path)) and choices[mask == 1][
                range(len(path)), path
            ].all()

        return distribution(layer, row, mask, keep)

    check_predictions(layer, emissions, list(map(paths, emissions, MASK, allowed)), allowed=allowed)
    free = problem()[0]
    assert layer(emissions, tags, MASK) == free(emissions, tags, MASK)
    assert layer.state_dict().keys() == free.state_dict().keys()
    assert (
        pickle.loads(pickle.dumps(layer)).decode(emissions)
        == layer.decode(emissions)
        != free.decode(emissions)
    )


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_it_loads_and_matches_pytorch_crf(batch_first, reduction):
    torchcrf = pytest.importorskip("torchcrf")
    torch.manual_seed(1)
    peer, layer = torchcrf.CRF(28, batch_first), CRF(28, batch_first)
    layer.load_state_dict(peer.state_dict())
    peer.load_state_dict(layer.state_dict())
    inputs = (
        torch.randn(9, 20, 28) * 3,
        torch.randint(28, (9, 20)),
        torch.arange(20) < torch.arange(4, 22, 2)[:, None],
    )
    emissions, tags, mask = (
        tensor if batch_first else tensor.transpose(0, 1).contiguous() for tensor in inputs
    )
    emissions.requires_grad_()
    expected, actual = (module(emissions, tags, mask, reduction) for module in (peer, layer))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        gradients(actual, layer, emissions), gradients(expected, peer, emissions), atol=1e-4, rtol=1e-4
    )
    assert layer.decode(emissions, mask) == peer.decode(emissions, mask)
    assert layer.decode(emissions) == peer.decode(emissions)
    assert layer.marginals(emissions, mask).shape == emissions.shape
    assert ((layer.decode_padded(emissions, mask, fill=-1) >= 0) == mask).all()
    assert repr(layer) == repr(peer)


def test_a_masked_tag_is_ignored_and_a_live_one_is_checked():
    layer, emissions, _ = problem((1, 3, 3))
    mask = torch.tensor([[1, 1, 0]])
    assert layer(emissions, torch.tensor([[1, 2, -100]]), mask) == layer(
        emissions[:, :2], torch.tensor([[1, 2]])
    )
    for tag in (-1, 3):
        with pytest.raises(ValueError, match=f"sequence 0, position 1: tag {tag} is not between 0 and 2"):
            layer(emissions, torch.tensor([[1, tag, 0]]), mask)


def test_left_padding_gives_the_result_for_the_rest():
    layer, emissions, tags = problem((1, 3, 3))
    mask = torch.tensor([[0, 1, 1]])
    assert layer(emissions, tags, mask) == layer(emissions[:, 1:], tags[:, 1:])
    assert layer.decode(emissions, mask) == layer.decode(emissions[:, 1:])


def test_a_hole_joins_its_neighbours():
    layer, emissions = zero_layer(2), torch.zeros(1, 3, 2)
    layer.transitions.data[1, 1], emissions[0, 0, 1] = 5, -10
    value = layer(emissions, torch.tensor([[0, 1, 1]]), torch.tensor([[1, 0, 1]]))
    assert value.item() == pytest.approx(-0.6965, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_accumulated_in_float32(dtype):
    layer, emissions, tags = problem((2, 512, 9), dtype)
    value = layer(emissions, tags)
    assert value.dtype == torch.float32
    assert all(g.dtype == dtype and g.isfinite().all() for g in gradients(value, layer, emissions))
    assert value.item() == pytest.approx(layer.double()(emissions.double(), tags).item(), rel=1e-6)


def test_autocast():
    layer, emissions, tags = problem(dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        scores = emissions @ torch.eye(3)
        value = layer(scores, tags, MASK)
    assert scores.dtype == torch.bfloat16 and value == layer(scores.float(), tags, MASK)


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.float32])
def test_a_mask_may_have_any_dtype(dtype):
    layer, emissions, tags = problem()
    assert layer(emissions, tags, MASK.to(dtype)) == layer(emissions, tags.int(), MASK.bool())


def test_a_forbidden_end_changes_the_path():
    layer, emissions = zero_layer(2), torch.tensor([[[0.8, 0.2], [0.1, 0.9]]])
    assert layer.decode(emissions) == [[0, 1]]
    assert layer.constrain(end=[True, False]).decode(emissions) == [[0, 0]]
    with pytest.raises(ValueError, match="sequence 0 has no path"):
        layer.constrain(end=[False, True]).decode(emissions)


@pytest.mark.parametrize("junk", [math.nan, math.inf, -math.inf])
def test_padding_may_hold_anything(junk):
    layer, emissions, tags = problem()
    spoiled = emissions.detach().masked_fill(MASK[..., None] == 0, junk).requires_grad_()
    expected, actual = layer(emissions, tags, MASK), layer(spoiled, tags, MASK)
    assert actual == expected and layer.decode(spoiled, MASK) == layer.decode(emissions, MASK)
    torch.testing.assert_close(gradients(actual, layer, spoiled), gradients(expected, layer, emissions))


@pytest.mark.parametrize("junk", [math.nan, math.inf])
def test_overflow_reaches_the_loss_and_the_gradients_but_no_prediction(junk):
    layer, emissions, tags = problem()
    clean = layer(emissions, tags, MASK, "none")
    emissions.data[2, 3, 1] = junk
    values = layer(emissions, tags, MASK, "none")
    assert values[2].isnan() and values[3:].tolist() == clean[3:].tolist()
    assert all(g.isnan().any() for g in gradients(layer(emissions, tags, MASK), layer, emissions))
    with pytest.raises(ValueError, match="sequence 2, position 3: a score is NaN"):
        layer.decode(emissions, MASK)
    emissions.data[2, 3, 1], layer.transitions.data[0, 0] = 0, junk
    assert layer(emissions, tags, MASK).isnan()
    with pytest.raises(ValueError, match="transitions: a score is NaN"):
        layer.marginals(emissions, MASK)


def test_huge_and_forbidden_scores_stay_exact():
    layer, emissions, _ = problem((1, 4, 3), torch.float32)
    layer.transitions.data *= 200
    layer.transitions.data[0, 1] = -math.inf
    emissions.data *= 200
    paths = distribution(layer, emissions[0], torch.ones(4))
    for path in [(0, 2, 1, 1), (2, 2, 2, 0), (0, 1, 1, 1)]:
        value = layer(emissions, torch.tensor([path]))
        assert value.item() == pytest.approx(paths[path].item(), rel=1e-5, abs=1e-3)
        assert all(gradient.isfinite().all() for gradient in gradients(value, layer, emissions))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("offset", [-1e4, -1e9, 1e9, torch.finfo(torch.float32).min])
@pytest.mark.parametrize("place", [0, 1, 3, "start_transitions", "transitions", "end_transitions"])
def test_a_score_that_all_paths_share_changes_nothing(dtype, offset, place):
    """As where a token is hidden by filling its emissions, and not by the mask."""
    layer, emissions, tags = problem(dtype=dtype)

    def results(value):
        (emissions.data[:, place] if isinstance(place, int) else getattr(layer, place).data).fill_(value)
        likelihood = layer(emissions, tags, MASK, "none")
        ranked = [[p for _, p in paths] for paths in layer.nbest(emissions, 3, MASK)]
        found = [likelihood, layer.marginals(emissions, MASK), layer.decode_padded(emissions, MASK)]
        return [*found, *gradients(likelihood, layer, emissions), ranked, layer.decode(emissions, MASK)]

    torch.testing.assert_close(results(offset), results(0), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_large_scores_that_every_path_must_meet_give_the_float64_results(seed):
    layer, emissions, tags = problem((6, 40, 3), torch.float32)
    torch.manual_seed(seed)
    for scores in (emissions, *layer.parameters()):
        scores.data[torch.rand(scores.shape) < 0.6] = -1e9
    actual = layer.decode(emissions), layer.marginals(emissions), layer(emissions, tags)
    layer, emissions = layer.double(), emissions.double()
    expected = layer.decode(emissions), layer.marginals(emissions), layer(emissions, tags)
    torch.testing.assert_close(actual, expected, check_dtype=False, atol=1e-5, rtol=1e-5)


def test_a_long_sequence_decodes_as_in_float64():
    layer, emissions, _ = problem((1, 50_000, 3), torch.float32)
    emissions = emissions.detach() + 500
    assert layer.decode(emissions) == layer.double().decode(emissions.double())


@pytest.mark.parametrize("offset", [0, 5000])
def test_log_partition_and_its_gradients_match_enumeration(offset):
    layer, emissions, _ = problem(labels=["O", "B-X", "I-X"], scheme="BIO")
    for scores in (emissions, *layer.parameters()):
        scores.data += offset
    expected = []
    for row, mask in zip(emissions, MASK, strict=True):
        n = int(mask.sum())  # log Z is any path's score less its log-probability
        ends = layer.start_transitions[0] + layer.end_transitions[0] + (n - 1) * layer.transitions[0, 0]
        expected.append(row[mask == 1, 0].sum() + ends * (n > 0) - distribution(layer, row, mask)[(0,) * n])
    actual, expected = layer.log_partition(emissions, MASK), torch.stack(expected)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(gradients(actual, layer, emissions), gradients(expected, layer, emissions))
    emissions.data[0, 1] = -math.inf
    assert layer.log_partition(emissions, MASK)[0] == -math.inf


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3)])
def test_no_tokens(shape):
    layer, emissions, tags = problem(shape)
    for reduction in REDUCTIONS[1:]:
        value = layer(emissions, tags, reduction=reduction)
        assert value == 0 and not any(gradient.any() for gradient in gradients(value, layer, emissions))
    assert layer.decode(emissions) == [[]] * shape[0]
    assert layer.nbest(emissions, 2) == [[([], 1.0)]] * shape[0]
    assert layer.marginals(emissions).shape == shape


def test_inputs_are_left_alone_and_a_graph_can_be_used_twice():
    layer, emissions, tags = problem((2, 4, 8))
    before, value = emissions.detach().clone(), layer(emissions, tags)
    value.backward(retain_graph=True)
    once = emissions.grad.clone()
    value.backward()
    assert torch.equal(emissions.grad, 2 * once) and torch.equal(emissions, before)


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_second_derivatives_are_refused(reduction):
    layer, emissions, tags = problem()
    (gradient,) = torch.autograd.grad(
        layer(emissions, tags, MASK, reduction).sum(), emissions, create_graph=True
    )
    with pytest.raises(NotImplementedError, match="second derivatives"):
        gradient.square().sum().backward()


@pytest.mark.parametrize("method", ["forward", "log_partition", "marginals"])
def test_forward_mode_is_refused(method):
    layer, emissions, tags = problem()
    emissions, one = emissions.detach(), torch.ones((), dtype=torch.float64)

    def function(emissions):
        return layer(emissions, tags) if method == "forward" else getattr(layer, method)(emissions)

    def dual():
        with torch.autograd.forward_ad.dual_level():
            return function(torch.autograd.forward_ad.make_dual(emissions, emissions))

    def inner(emissions):
        return torch.func.jvp(lambda scale: scale * function(emissions), (one,), (one,))[1]

    for call in (
        dual,
        lambda: torch.func.jvp(function, (emissions,), (emissions,)),
        lambda: torch.func.jvp(inner, (emissions,), (emissions,)),
        lambda: torch.func.jacfwd(function)(emissions),
    ):
        with pytest.raises(NotImplementedError, match="no forward-mode derivatives"):
            call()


@pytest.mark.parametrize("reduction", ["none", "token_mean"])
def test_it_compiles_to_one_graph(reduction):
    layer, emissions, tags = problem(labels=["O", "B-X", "I-X"], scheme="BIO")

    def everything(emissions, tags, mask):
        value = layer(emissions * 2, tags, mask, reduction) + layer.log_partition(emissions, mask).sum()
        return value, layer.decode_padded(emissions, mask), layer.marginals(emissions, mask)

    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend="aot_eager")
    for size in (6, 5):
        inputs = emissions[:size], tags[:size], MASK[:size]
        actual, expected = compiled(*inputs), everything(*inputs)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(*(gradients(result[0], layer, inputs[0]) for result in (actual, expected)))


def test_lists_come_out_of_compiled_code():
    layer, emissions, _ = problem()

    def lists(emissions):
        return layer.decode(emissions * 2, MASK), layer.nbest(emissions, 2, MASK)

    assert torch.compile(lists, backend="aot_eager")(emissions) == lists(emissions)


@pytest.mark.parametrize("weights", [None, torch.ones(6, dtype=torch.float64)])
def test_the_operators_are_registered_correctly(weights):
    layer, emissions, tags = problem()
    scores = emissions, MASK.bool(), layer.transitions, layer.start_transitions, layer.end_transitions
    checks = ["test_schema", "test_faketensor", "test_autograd_registration"]
    torch.library.opcheck(torch.ops.crfcore.log_likelihood, (*scores, tags, None, weights), test_utils=checks)
    torch.library.opcheck(torch.ops.crfcore.log_likelihood, (*scores, None, None, weights), test_utils=checks)
    for operator in (torch.ops.crfcore.viterbi, torch.ops.crfcore.marginals):
        torch.library.opcheck(operator, tuple(tensor.detach() for tensor in scores))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_results_come_back_to_the_device():
    layer, emissions, tags = problem(labels=["O", "B-X", "I-X"], scheme="BIO")

    def results(device):
        moved, mask = emissions.detach().to(device).requires_grad_(), MASK.to(device)
        value = layer.to(device)(moved, tags.to(device), mask)
        found = [value, layer.marginals(moved, mask), layer.decode_padded(moved, mask)]
        return [*found, *torch.autograd.grad(value, [moved, *layer.parameters()])]

    expected = [tensor.cuda() for tensor in results("cpu")]
    torch.testing.assert_close(results("cuda"), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer, e, t: CRF(0), "invalid number of tags: 0"),
        (lambda layer, e, t: CRF(3, scheme="BIO"), "pass both labels and scheme"),
        (lambda layer, e, t: CRF(3, labels=["O"], scheme="BIO"), "expected 3 labels"),
        (lambda layer, e, t: CRF(2, labels={"I": 1, "O": 0}, scheme="IO"), "order of the tags, not a dict"),
        (lambda layer, e, t: CRF(2, labels={"I", "O"}, scheme="IO"), "order of the tags, not a set"),
        (lambda layer, e, t: layer(e[0], t), "emissions must have dimension of 3, got 2"),
        (lambda layer, e, t: layer(e[..., :2], t), "expected last dimension of emissions is 3, got 2"),
        (lambda layer, e, t: layer(e, t.T), r"emissions and tags must match, got \(6, 4\) and \(4, 6\)"),
        (lambda layer, e, t: layer.decode(e, MASK.T), "emissions and mask must match"),
        (lambda layer, e, t: layer(e, t, reduction="max"), "invalid reduction: max"),
        (lambda layer, e, t: layer(e, t.float()), "tags must be integers"),
        (lambda layer, e, t: layer(e, e), "three dimensions must be booleans"),
        (lambda layer, e, t: layer.decode(e, allowed=MASK), "allowed must be booleans"),
        (lambda layer, e, t: layer.constrain(start=[0, 2, 1]), r"start must be booleans of shape \(3,\)"),
        (lambda layer, e, t: layer.nbest(e, 0), "n must be an integer from 1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(*problem())
