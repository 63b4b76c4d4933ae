import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from oracle import Enumeration, finite_differences
from scipy.special import logsumexp

from crfcore import lattice
from crfcore.lattice.batch import Batch, kernels_for, pad, prepare

# Multiples of 1/4 add up exactly, so ties are real ties.
SMALL = st.integers(-8, 8).map(lambda k: k / 4)
SCORES = st.sampled_from(
    [
        SMALL,
        st.just(0.0),
        SMALL | SMALL | st.just(-np.inf),
        SMALL | st.sampled_from([1e4, -1e4, 400.0, -300.0, 170.0, -np.inf]),
    ]
)


@st.composite
def lattices(draw):
    n_tokens, n_labels, scores = draw(st.integers(1, 5)), draw(st.integers(1, 5)), draw(SCORES)
    shape = draw(st.sampled_from([(n_labels, n_labels), (n_tokens - 1, n_labels, n_labels)]))
    return tuple(
        draw(arrays(float, s, elements=scores, fill=st.nothing())) for s in [(n_tokens, n_labels), shape]
    )


@settings(max_examples=300)
@given(lattices(), st.integers(1, 40))
def test_agrees_with_enumeration(scores, n):
    emissions, transitions = scores
    truth = Enumeration(emissions, transitions)
    assert_allclose(lattice.log_partition(*scores), truth.log_z, atol=1e-9, rtol=0)
    if not truth.possible:
        for function in (lattice.viterbi, lattice.forward_backward, lambda *s: lattice.nbest(*s, n)):
            with pytest.raises(ValueError, match="sequence 0 has no path"):
                function(*scores)
        return
    path, score = lattice.viterbi(*scores)
    assert (tuple(path), score) == (truth.best, truth.scores.max())

    log_z, marginals, pairs = lattice.forward_backward(*scores)
    assert_allclose(log_z, truth.log_z, atol=1e-9, rtol=0)
    assert_allclose(marginals, truth.marginals, atol=1e-9)
    assert not marginals[truth.marginals == 0].any()
    assert_allclose(
        pairs, truth.pair_marginals.sum(0) if transitions.ndim == 2 else truth.pair_marginals, atol=1e-9
    )

    best = lattice.nbest(*scores, n)
    assert [score for _, score in best] == sorted(truth.scores[truth.scores > -np.inf], reverse=True)[:n]
    assert len({tuple(path) for path, _ in best}) == len(best)
    assert all(truth.scores[truth.paths.index(tuple(path))] == score for path, score in best)
    assert tuple(best[0][0]) == truth.best


def textbook(emissions, transitions):
    alpha, beta, delta = emissions.copy(), np.zeros_like(emissions), emissions[0]
    for t in range(1, len(emissions)):
        alpha[t] += logsumexp(alpha[t - 1, :, None] + transitions, axis=0)
        beta[-t - 1] = logsumexp(transitions + emissions[-t] + beta[-t], axis=1)
        delta = (delta[:, None] + transitions).max(0) + emissions[t]
    log_z = logsumexp(alpha[-1])
    pairs = np.exp(alpha[:-1, :, None] + transitions + (emissions + beta)[1:, None] - log_z).sum(0)
    return log_z, np.exp(alpha + beta - log_z), pairs, delta.max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [1, 2, 3, 7, 8, 9, 13, 17, 22, 28, 33, 41, 50, 95])
def test_ragged_batches_of_every_width(n_labels, dtype):
    rng = np.random.default_rng(n_labels)
    lengths, weights = [3, 0, 9, 1, 9, 4, 0, 2, 30, 1, 5], rng.uniform(0, 2, 11)
    offsets = np.cumsum([0, *lengths], dtype=np.int64)
    emissions, transitions = 3 * rng.normal(size=(offsets[-1], n_labels)), rng.normal(size=(n_labels,) * 2)
    batch = Batch(pad(emissions, dtype), offsets, prepare(transitions, dtype))
    log_z, marginals, counts = batch.posteriors(counts=True, weights=weights)
    path, best = batch.viterbi()
    close = {"atol": 1e-4 if dtype == np.float32 else 1e-10}
    for i in np.flatnonzero(lengths):
        tokens = slice(offsets[i], offsets[i + 1])
        expected = textbook(emissions[tokens], transitions)
        assert_allclose([log_z[i], best[i]], [expected[0], expected[3]], **close)
        assert_allclose(marginals[tokens], weights[i] * expected[1], **close)
        counts[0] -= weights[i] * expected[2]
    assert_allclose(counts, 0, **close)
    assert_allclose(batch.path_scores(path), best, **close)
    assert log_z[1] == best[1] == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("share", "spread"), [(0, 3), (0.2, 3), (0.2, 300), (1, 3)])
@pytest.mark.parametrize("n_labels", [1, 2, 7, 8, 9, 22, 41])
def test_sparse_transitions(n_labels, share, spread, dtype):
    rng, kernels = np.random.default_rng(n_labels), kernels_for(dtype)
    lengths, weights = np.array([*rng.integers(0, 9, 36), 70]), rng.choice([0, 1e-12, 0.5, 1, 3], 37)
    offsets = np.cumsum([0, *lengths], dtype=np.int64)
    emissions = (spread * rng.normal(size=(offsets[-1], n_labels))).astype(dtype)
    steps = np.flatnonzero(rng.random(n_labels**2) < share)
    scores = rng.uniform(-3, 12, len(steps)).astype(dtype)
    assert kernels.suits_sparse(scores)
    sparse, table = kernels.SparseTransitions(n_labels, steps, scores), pad(emissions, dtype)
    counts = np.zeros(len(steps))
    log_z = sparse.forward_backward(table, offsets, np.argsort(-lengths).astype(np.int64), weights, counts)

    transitions, expected_counts = np.zeros((2, n_labels, n_labels))
    transitions.flat[steps] = scores
    tolerance = 1e-4 if dtype == np.float32 else 1e-9
    assert_allclose(sparse.rounded_scores(), scores, atol=tolerance)
    for i in np.flatnonzero(lengths):
        tokens = slice(offsets[i], offsets[i + 1])
        expected = textbook(emissions[tokens].astype(float), transitions)
        assert_allclose(log_z[i], expected[0], atol=tolerance)
        assert_allclose(table[tokens, :n_labels], weights[i] * expected[1], atol=weights[i] * tolerance)
        expected_counts += weights[i] * expected[2]
    assert_allclose(counts, expected_counts.flat[steps], tolerance, tolerance)
    assert not log_z[lengths == 0].any()
    assert not table[:, n_labels:].any()


@pytest.mark.parametrize("spread", [1, 4, 30])
@pytest.mark.parametrize("n", [20, 29, 60, 64, 65, 150])
def test_viterbi_prunes_exactly_with_many_labels(spread, n):
    rng = np.random.default_rng(spread)
    emissions, transitions = rng.integers(-spread, spread + 1, (200, n)), rng.integers(-1, 2, (n, n))
    lengths = [50, 50, 49, 48, 3]
    path, _ = lattice.viterbi(emissions, transitions, lengths=lengths)
    steps = np.broadcast_to(transitions, (195, n, n))  # a matrix for each step is never pruned
    assert path.tolist() == lattice.viterbi(emissions, steps, lengths=lengths)[0].tolist()


def with_back_pointers(emissions, transitions):
    """Ties go to the lowest label, from the end backwards."""
    delta, pointers = emissions[0], []
    for row in emissions[1:]:
        pointers.append((delta[:, None] + transitions).argmax(0))
        delta = (delta[:, None] + transitions).max(0) + row
    path = [delta.argmax()]
    for back in reversed(pointers):
        path.append(back[path[-1]])
    return path[::-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [2, 4, 5, 8, 9, 12, 16, 17, 28, 33, 40, 41, 73])
def test_best_paths_under_forbidden_steps_and_ties(n_labels, dtype):
    rng = np.random.default_rng(n_labels)
    for n_sequences in (1, 2, 3, 4, 11):
        transitions = rng.integers(-2, 3, (n_labels, n_labels)).astype(float)
        narrow = rng.random(n_labels) < rng.choice([0, 0.5, 1])  # labels that lead only to their neighbours
        distances = np.abs(np.subtract.outer(np.arange(n_labels), np.arange(n_labels)))
        transitions[narrow[:, None] & (distances > 1)] = -np.inf
        offsets = np.cumsum([0, *rng.integers(1, 25, n_sequences)], dtype=np.int64)
        emissions = rng.integers(-3, 4, (offsets[-1], n_labels)).astype(float)
        path, _ = Batch(pad(emissions, dtype), offsets, prepare(transitions, dtype)).viterbi()
        expected = [with_back_pointers(part, transitions) for part in np.split(emissions, offsets[1:-1])]
        assert path.tolist() == np.concatenate(expected).tolist()


def test_marginals_are_the_gradient_of_log_z():
    rng = np.random.default_rng(0)
    emissions, transitions, start, end = (rng.normal(size=s) for s in [(6, 3), (4, 3, 3), 3, 3])

    def log_z(e, t):
        return lattice.log_partition(e, t, start, end, lengths=[2, 0, 4]).sum()

    result = lattice.forward_backward(emissions, transitions, start, end, lengths=[2, 0, 4])
    assert_allclose(
        result.marginals, finite_differences(lambda e: log_z(e, transitions), emissions), atol=1e-8
    )
    expected = finite_differences(lambda t: log_z(emissions, t), transitions)
    assert_allclose(result.transition_marginals, expected, atol=1e-8)
    first = Enumeration(emissions[:2] + np.array([start, end]), transitions[:1])
    assert result.log_z[0] == pytest.approx(first.log_z)


def test_transitions_that_vary_by_position():
    emissions, transitions = [[1, 0.5], [0.8, 0.5], [0.8, 0.5]], [[[0.6, 1], [1, 0]], [[0, 1], [1, 0.2]]]
    best = lattice.nbest(emissions, transitions, 3)
    assert [path.tolist() for path, _ in best] == [[0, 1, 0], [0, 0, 1], [1, 0, 1]]
    assert [score for _, score in best] == pytest.approx([4.3, 3.9, 3.8])
    assert lattice.log_partition(emissions, transitions) == pytest.approx(5.564463061, abs=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("runs", [(400, 800), (400, 2000, 400), (800, 400)])
def test_a_path_that_underflows_and_then_wins_is_kept(runs, dtype):
    symbols = np.repeat(np.arange(len(runs)) % 2, runs)
    emissions = np.log([[0.9, 0.1], [0.1, 0.9]])[symbols]
    batch = Batch(
        pad(emissions, dtype),
        np.array([0, len(symbols)], np.int64),
        prepare([[0, -np.inf], [-np.inf, 0]], dtype),
    )
    totals = emissions.sum(0)
    assert batch.log_partition()[0] == pytest.approx(
        logsumexp(totals), rel=1e-6 if dtype == np.float32 else 1e-12
    )
    assert_allclose(batch.posteriors().marginals[:, totals.argmax()], 1, rtol=1e-6)


@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_million_tokens(scale):
    rng = np.random.default_rng(0)
    emissions, transitions = scale * rng.normal(size=(10**6, 3)), scale * rng.normal(size=(3, 3))
    log_z, marginals, counts = lattice.forward_backward(emissions, transitions)
    _, best = lattice.viterbi(emissions, transitions)
    assert best <= log_z <= best + 10**6 * np.log(3)
    assert_allclose(marginals.sum(1), 1, atol=1e-9, rtol=0)
    assert counts.sum() == pytest.approx(10**6 - 1, rel=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_labels", [1, 2, 3, 4, 7, 8, 16])
@pytest.mark.parametrize("stay", [0, 300])  # at 300, scaling loses paths
def test_one_long_sequence_with_few_labels(n_labels, stay, dtype):
    rng = np.random.default_rng(n_labels)
    emissions = (1 + stay) * rng.normal(size=(1100, n_labels))
    transitions = rng.normal(size=(n_labels,) * 2) + stay * np.eye(n_labels)
    batch = Batch(pad(emissions, dtype), np.array([0, 0, 1100], np.int64), prepare(transitions, dtype))
    log_z, _, _, top = textbook(emissions, transitions)
    path, best = batch.viterbi()
    found = [batch.log_partition()[1], best[1], batch.path_scores(path)[1]]
    assert_allclose(found, [log_z, top, top], rtol=1e-4 if dtype == np.float32 else 1e-12)


def test_no_tokens():
    emissions, transitions = np.zeros((0, 2)), np.zeros((2, 2))
    assert lattice.log_partition(emissions, transitions) == 0
    assert [(path.tolist(), score) for path, score in lattice.nbest(emissions, transitions, 3)] == [([], 0)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"emissions": [1, 2]}, "emissions must have the shape"),
        ({"emissions": [[0, np.nan]]}, r"emissions\[0, 1\] is nan"),
        ({"transitions": np.zeros((3, 2, 2))}, r"\(2, 2\) or \(2, 2, 2\)"),
        ({"transitions": [[0, 0], [np.inf, 0]]}, r"transitions\[1, 0\] is inf"),
        ({"start": [0]}, "start must have the shape"),
        ({"lengths": [1, 1]}, "add up to the 3 rows"),
        ({"lengths": [4, -1]}, "add up to the 3 rows"),
    ],
)
def test_bad_scores(arguments, message):
    with pytest.raises(ValueError, match=message):
        lattice.viterbi(**{"emissions": np.zeros((3, 2)), "transitions": np.zeros((2, 2)), **arguments})
