"""The online trainers, against their update rules on enumerated paths and against CRFsuite."""

import _thread
import itertools
import math
import threading

import numpy as np
import pytest
from oracle import Enumeration

from crfcore import CRF, Template, load
from crfcore.models.crf import online
from crfcore.models.crf.online.visits import plan_visits

ALGORITHMS = ["l2sgd", "ap", "pa", "arow"]
CASES = [
    ("ap", {}),
    ("ap", {"all_possible_states": True, "all_possible_transitions": True}),
    ("ap", {"min_freq": 2}),
    ("pa", {}),
    ("pa", {"pa_type": 0, "error_sensitive": False}),
    ("pa", {"pa_type": 1, "c": 0.02, "averaging": False}),
    ("pa", {"pa_type": 2, "c": 0.3}),
    ("arow", {}),
    ("arow", {"variance": 0.3, "gamma": 2.5}),
]
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def corpus(n, longest=4, n_labels=3, seed=0, noise=0.2):
    """Words that mostly tell their label, and a real-valued feature that keeps paths from tying."""
    rng = np.random.default_rng(seed)
    X, y = [], []
    for length in rng.integers(1, longest + 1, n):
        words = rng.integers(0, 3 * n_labels, length)
        X.append([{f"w{w}": 1.0, "size": rng.uniform(0.1, 2), f"r{rng.integers(30)}": 1.0} for w in words])
        y.append([f"L{rng.integers(n_labels) if rng.random() < noise else w % n_labels}" for w in words])
    return X, y


def weights(crf):
    return {**crf.state_features_, **crf.transition_features_}


def assert_same(ours, theirs, tolerance=1e-9):
    keys = sorted({*ours, *theirs})
    assert keys
    np.testing.assert_allclose(*([w.get(key, 0) for key in keys] for w in (ours, theirs)), atol=tolerance)


class Reference:
    """The textbook, on dense feature vectors of every path."""

    def __init__(self, X, y, min_freq=0, all_possible_states=False, all_possible_transitions=False, **_):
        self.labels, self.X, self.y = list(dict.fromkeys(itertools.chain(*y))), X, y
        counts = {}
        for key, value in itertools.chain(*map(self.features, X, y)):
            counts[key] = counts.get(key, 0) + value
        keys = {key for key, count in counts.items() if count >= min_freq}
        if all_possible_states:
            keys |= {(a, label) for x in X for item in x for a in item for label in self.labels}
        if all_possible_transitions:
            keys |= set(itertools.product(self.labels, repeat=2))
        self.index = {key: k for k, key in enumerate(sorted(keys))}

    @staticmethod
    def features(x, path):
        yield from (((a, label), v) for item, label in zip(x, path, strict=True) for a, v in item.items())
        yield from ((step, 1) for step in itertools.pairwise(path))

    def phi(self, x, path):
        vector = np.zeros(len(self.index))
        for key, value in self.features(x, path):
            if key in self.index:
                vector[self.index[key]] += value
        return vector

    def lattice(self, w, x):
        named = self.named(w)
        emissions = [
            [sum(named.get((a, j), 0) * v for a, v in item.items()) for j in self.labels] for item in x
        ]
        return Enumeration(emissions, [[named.get((i, j), 0) for j in self.labels] for i in self.labels])

    def named(self, w):
        return dict(zip(self.index, w, strict=True))

    def vector(self, named):
        return np.array([named.get(key, 0) for key in self.index])

    def mistake(self, algorithm, w, i, error_sensitive=True):
        """The loss of a sequence, and its delta."""
        x, gold = self.X[i], self.y[i]
        path = [self.labels[j] for j in self.lattice(w, x).best]
        d, delta = sum(map(str.__ne__, path, gold)), self.phi(x, gold) - self.phi(x, path)
        margin = d if algorithm == "arow" else math.sqrt(d) if error_sensitive else d > 0
        return (d / len(x) if algorithm == "ap" else margin - w @ delta), delta

    def likelihood(self, w, i):
        """The loss of a sequence, and its gradient."""
        x, lattice = self.X[i], self.lattice(w, self.X[i])
        vectors = np.array([self.phi(x, [self.labels[j] for j in path]) for path in lattice.paths])
        gold = self.phi(x, self.y[i])
        return lattice.log_z - w @ gold, lattice.probabilities @ vectors - gold

    def mistake_driven(self, algorithm, orders, pa_type=1, c=1, variance=1, gamma=1, **options):
        w, sigma = np.zeros(len(self.index)), np.full(len(self.index), float(variance))
        history, losses = [w], []
        for order in orders:
            losses.append(0)
            for i in order:
                loss, delta = self.mistake(algorithm, w, i, options.get("error_sensitive", True))
                losses[-1] += loss
                if algorithm == "ap":
                    w = w + delta
                elif algorithm == "arow":
                    w = w + loss / (gamma + sigma @ delta**2) * sigma * delta
                    sigma = 1 / (1 / sigma + delta**2 / gamma)
                elif delta.any():
                    norm = delta @ delta
                    w = w + [loss / norm, min(c, loss / norm), loss / (norm + 1 / (2 * c))][pa_type] * delta
                history.append(w)
        return np.mean(history, 0) if options.get("averaging", algorithm != "arow") else w, losses


@pytest.mark.parametrize(("algorithm", "options"), CASES)
def test_mistake_driven_trainers_follow_their_rules(algorithm, options):
    X, y = corpus(12)
    crf = CRF(algorithm, max_iterations=3, random_state=5, **options).fit(X, y)
    reference, rng = Reference(X, y, **options), np.random.default_rng(5)
    w, losses = reference.mistake_driven(algorithm, [rng.permutation(12) for _ in range(3)], **options)
    assert_same(weights(crf), reference.named(w))
    np.testing.assert_allclose(crf.training_log_.losses, losses)
    assert crf.training_log_.last_iteration["feature_norm"] == pytest.approx(np.linalg.norm(w))
    final = (reference.mistake(algorithm, w, i, options.get("error_sensitive", True))[0] for i in range(12))
    assert crf.objective_ == pytest.approx(sum(final))


@pytest.mark.parametrize(("c2", "eta"), [(0.3, 0.2), (8, 0.5), (12, 0.5), (0.01, 300)])
def test_sgd_follows_its_rule(c2, eta):
    """Also where the first step shrinks the weights to 0 or past it, and where scores need log space."""
    X, y = corpus(8)
    crf = CRF("l2sgd", c2=c2, max_iterations=3, calibration_eta=eta, calibration_max_trials=1).fit(X, y)
    reference, rng = Reference(X, y), np.random.default_rng(0)
    rng.permutation(8)  # the calibration's sample
    w, decay, t, passes = np.zeros(len(reference.index)), 2 * c2 / 8, 0, []
    for _ in range(3):
        total = 0
        for i in rng.permutation(8):
            rate = 1 / (1 / eta + decay * t)
            w = w * (1 - rate * decay)
            loss, gradient = reference.likelihood(w, i)
            w, total, t = w - rate * gradient, total + loss, t + 1
        passes.append((total + c2 * w @ w, w))
    np.testing.assert_allclose(crf.training_log_.losses, [loss for loss, _ in passes])
    assert crf.training_log_.last_iteration["learning_rate"] == pytest.approx(rate)
    w = min(passes, key=lambda entry: entry[0])[1]
    assert_same(weights(crf), reference.named(w), 1e-7)
    assert crf.objective_ == pytest.approx(sum(reference.likelihood(w, i)[0] for i in range(8)) + c2 * w @ w)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *CASES,
        ("l2sgd", {"c2": 0.05}),
        ("l2sgd", {"c2": 0.05, "calibration_eta": 0.01, "calibration_rate": 3, "calibration_candidates": 2}),
        ("l2sgd", {"c2": 0.05, "calibration_eta": 0.01, "calibration_max_trials": 4}),
        ("l2sgd", {"c2": 0.05, "calibration_eta": 7, "period": 2, "delta": 0.2}),
    ],
)
def test_crfsuite_gives_the_same_model_where_the_order_cannot_matter(algorithm, options):
    peer = pytest.importorskip("sklearn_crfsuite")
    X, y = corpus(9, seed=2, noise=0.5)
    X, y = [list(itertools.chain(*X))] * 4, [list(itertools.chain(*y))] * 4
    ours, theirs = (cls(algorithm, max_iterations=7, **options).fit(X, y) for cls in (CRF, peer.CRF))
    assert_same(weights(ours), weights(theirs), 2e-6)
    losses = [entry["loss"] for entry in theirs.training_log_.iterations]
    np.testing.assert_allclose(ours.training_log_.losses, losses, atol=2e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [40, 700])
def test_sgd_nears_the_optimum(n, weighted):
    X, y = corpus(n, 8)
    sample_weight = np.random.default_rng(1).uniform(0, 3, n) if weighted else None
    best = CRF().fit(X, y, sample_weight=sample_weight).objective_
    reached = CRF("l2sgd", max_iterations=200, period=200).fit(X, y, sample_weight=sample_weight).objective_
    assert best * (1 - 1e-5) < reached < best * 1.005


@every_algorithm
def test_float32_learns_what_float64_does(algorithm, monkeypatch):
    X, y = corpus(600, 10, n_labels=19, noise=0.05)
    test = corpus(300, 10, n_labels=19, seed=1, noise=0)
    single = CRF(algorithm, max_iterations=5).fit(X, y)
    monkeypatch.setattr(online, "LONGEST_IN_FLOAT32", 0)
    double = CRF(algorithm, max_iterations=5).fit(X, y)
    assert weights(single) != weights(double)
    assert single.score(*test) == pytest.approx(double.score(*test), abs=0.02)
    assert single.objective_ == pytest.approx(double.objective_, rel=1e-5 if algorithm == "l2sgd" else 0.15)


@every_algorithm
def test_the_seed_decides_the_model(algorithm, tmp_path):
    def fit(**options):
        return CRF(algorithm, max_iterations=3, **options).fit(*corpus(30))

    assert weights(fit()) == weights(fit()) == weights(fit(n_jobs=2)) != weights(fit(random_state=1))
    assert weights(fit(random_state=None)) != weights(fit(random_state=None))
    assert weights(fit(random_state=np.random.RandomState(1))) == weights(
        fit(random_state=np.random.RandomState(1))
    )
    crf = fit(random_state=np.random.default_rng(1))
    assert weights(crf) == weights(fit(random_state=1))
    crf.save(tmp_path / "model")
    assert weights(load(tmp_path / "model")) == weights(crf)
    for bad in (-1, 0.5, "seed"):
        with pytest.raises(ValueError, match="random_state"):
            fit(random_state=bad)


@pytest.mark.parametrize(
    ("algorithm", "options", "reason"),
    [
        ("ap", {}, "max_iterations"),
        ("pa", {}, "max_iterations"),
        ("ap", {"epsilon": 1e-9}, "epsilon"),
        ("pa", {"epsilon": 1e-9}, "epsilon"),
        ("arow", {}, "epsilon"),
        ("l2sgd", {"period": 3, "delta": 0.01}, "delta"),
    ],
)
def test_stop_rules(algorithm, options, reason):
    crf = CRF(algorithm, **options).fit(*corpus(30, noise=0))
    losses = crf.training_log_.losses
    assert crf.training_log_.stop_reason == reason
    if reason == "max_iterations":
        assert crf.n_iter_ == 100
    elif reason == "epsilon":
        assert losses[-1] == 0 < min(losses[:-1])
    else:
        gains = [(old - new) / new for old, new in zip(losses, losses[3:], strict=False)]
        assert gains[-1] < 0.01 <= min(gains[:-1])


@every_algorithm
def test_a_whole_sample_weight_is_that_many_copies(algorithm):
    X, y = corpus(20)
    counts = np.random.default_rng(0).integers(0, 4, 20)
    copies = [[row for row, n in zip(rows, counts, strict=True) for _ in range(n)] for rows in (X, y)]
    weighted = CRF(algorithm, max_iterations=4).fit(X, y, sample_weight=counts)
    repeated = CRF(algorithm, max_iterations=4).fit(*copies)
    assert_same(weights(weighted), weights(repeated))
    assert weighted.objective_ == pytest.approx(repeated.objective_)


@pytest.mark.parametrize("scale", [1e-9, 0.3, 1, 1e12])
def test_visits_add_up_to_the_sample_weights(scale):
    given = np.array([1, 0, 2.5, 40, 7]) * scale
    visits, shares, unit = plan_visits(np.array([0, 1, 2, 3, 4, 4]), given)
    np.testing.assert_allclose(unit * np.bincount(visits, shares[visits], 5), given * [1, 1, 1, 1, 0])
    assert shares.max() <= 1 and len(visits) <= 33


@every_algorithm
@pytest.mark.parametrize("heavy", [0, 1])
def test_the_heavier_sequences_win(algorithm, heavy):
    X, y = [[{"a": 1}]] * 40, [["A"], ["B"]] * 20
    given = np.roll([0.9, 0.05] * 20, heavy)
    fits = [
        CRF(algorithm, max_iterations=20, random_state=i).fit(X, y, sample_weight=given) for i in range(20)
    ]
    wins = sum(crf.predict_single(X[0]) == y[heavy] for crf in fits)
    assert wins >= (15 if algorithm == "arow" else 20)  # without averaging, the last few visits count most


@every_algorithm
def test_warm_start_keeps_what_was_learnt(algorithm):
    X, y = corpus(100, noise=0)
    crf = CRF(algorithm, max_iterations=10, warm_start=True, **({"c2": 0.01} if algorithm == "l2sgd" else {}))
    crf.fit(X, y).fit([[{"new": 1}]] * 20, [["N"]] * 20)
    assert crf.predict_single([{"new": 1}]) == ["N"]
    assert crf.score(X, y) > 0.95


@every_algorithm
def test_early_stopping_keeps_the_best_pass_and_leaves_the_steps_alone(algorithm):
    (X, y), dev = corpus(60), corpus(60, seed=1)
    crf = CRF(algorithm, early_stopping=3).fit(X, y, *dev)
    log = crf.training_log_
    assert log.stop_reason == "early_stopping" and crf.n_iter_ == log.best_iteration + 3
    assert crf.score(*dev) == pytest.approx(max(entry["item_accuracy_float"] for entry in log.iterations))
    assert log.losses == CRF(algorithm, max_iterations=crf.n_iter_).fit(X, y).training_log_.losses


@every_algorithm
def test_templates_and_odd_shapes(algorithm):
    X, y = [[["a"], ["b"]], [], [["b"]], [["a"], ["a"], ["b"]]], [["A", "B"], [], ["B"], ["A", "A", "B"]]
    crf = CRF(algorithm, template=Template("U:%x[0,0]")).fit(X, y)
    assert crf.predict(X).tolist() == y and not crf.transition_features_
    assert CRF(algorithm).fit([[{}, {}]], [["A", "A"]]).predict_single([{}]) == ["A"]
    assert not weights(CRF(algorithm, min_freq=99).fit(*corpus(3)))


def test_passive_aggressive_skips_a_mistake_that_no_weight_can_mend():
    crf = CRF("pa", pa_type=0).fit([[{}], [{}], [{"a": 1}]], [["A"], ["B"], ["B"]])
    assert crf.state_features_["a", "B"] == pytest.approx(1, abs=0.02)


@every_algorithm
def test_refusals(algorithm):
    X, y = [[{"a": 1}, {"b": 1}]], [["A", "B"]]
    for options, data, message in [
        ({}, (X, [["A", None]]), "sequence 0, position 1.*partial labels"),
        ({"edge_features": ["b"]}, (X, y), "edge features"),
        ({"template": Template("B:%x[0,0]")}, ([[["a"], ["b"]]], y), "edge features"),
        ({}, ([[{"v": np.ones(2)}] * 2], y), "dense features"),
        ({"max_iterations": 0}, (X, y), "max_iterations"),
    ]:
        with pytest.raises(ValueError, match=f"{message}.*lbfgs"):
            CRF(algorithm, **options).fit(*data)


@pytest.mark.parametrize("algorithm", ["l2sgd", "ap"])
def test_overflow_is_an_error(algorithm):
    with pytest.raises(ValueError, match="overflows"):
        CRF(algorithm).fit([[{"a": 1e300}], [{"a": 1e300}]], [["A"], ["B"]])


@every_algorithm
@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_lands_inside_a_pass(algorithm, monkeypatch):
    """The pass is millions of visits long, and the interrupt is sent once it has begun."""
    planned = np.zeros(2_000_000, np.int64), np.ones(1), 1.0
    monkeypatch.setattr(online, "plan_visits", lambda *_: planned)
    visit = online.OnlineTrainer.visit

    def interrupted(self, order, **options):
        if len(order) > 1000:
            threading.Timer(0.3, _thread.interrupt_main).start()
        return visit(self, order, **options)

    monkeypatch.setattr(online.OnlineTrainer, "visit", interrupted)
    crf = CRF(algorithm, **({"calibration_samples": 1} if algorithm == "l2sgd" else {}))
    with pytest.raises(KeyboardInterrupt):
        crf.fit([[{"a": 1}] * 300], [[str(i) for i in range(300)]])
    assert crf.classes_ is None
