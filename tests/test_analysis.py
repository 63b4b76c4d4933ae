"""Error analysis against hand counts and nervaluate; intervals and the paired test in simulation."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_predict

from crfcore import CRF, HMM, analysis, metrics
from crfcore.analysis.summary import summarise, tables
from crfcore.schemes import Span, from_spans, to_spans

GOLD = [[(0, 2, "PER"), (3, 4, "LOC"), (5, 8, "ORG")], [], [(0, 1, "LOC"), (2, 3, "PER")]]
PRED = [[(0, 2, "PER"), (3, 4, "ORG"), (5, 6, "LOC"), (6, 8, "ORG")], [(1, 2, "PER")], [(2, 3, "PER")]]

tags = st.sampled_from(["O", "B-X", "I-X", "I-X", "B-Y", "I-Y"])
tagged_pairs = st.lists(st.lists(st.tuples(tags, tags), min_size=1, max_size=12), min_size=1, max_size=4)
span = st.builds(
    lambda start, n, label: (start, start + n, label),
    st.integers(0, 8),
    st.integers(1, 4),
    st.sampled_from("XY"),
)
spans = st.sets(span, max_size=5).map(sorted)
overlapping_pairs = st.lists(st.tuples(spans, spans), min_size=1, max_size=3)


def as_tags(y):
    return [from_spans(row, 8, "BIO") for row in y]


@pytest.mark.parametrize("form", [list, as_tags])
def test_errors_by_hand(form):
    gold, pred = form(GOLD), form(PRED)
    assert analysis.entity_errors(gold, pred) == [
        (0, "wrong_type", (3, 4, "LOC"), (3, 4, "ORG")),
        (0, "spurious", None, (5, 6, "LOC")),
        (0, "wrong_bounds", (5, 8, "ORG"), (6, 8, "ORG")),
        (1, "spurious", None, (1, 2, "PER")),
        (2, "missed", (0, 1, "LOC"), None),
    ]
    counts = {"correct": 2, "missed": 1, "spurious": 2, "wrong_type": 1, "wrong_bounds": 1}
    assert analysis.error_counts(gold, pred) == counts
    matrix, types = analysis.type_confusion_matrix(gold, pred)
    assert types == ["LOC", "ORG", "PER", None]
    assert matrix.tolist() == [[0, 1, 0, 1], [0, 1, 0, 0], [0, 0, 2, 0], [1, 0, 1, 0]]


@given(overlapping_pairs)
def test_each_wrong_entity_is_in_one_error_of_the_right_kind(pairs):
    gold, pred = zip(*pairs, strict=True)
    errors = analysis.entity_errors(gold, pred)
    for n, (own, other) in enumerate(pairs):
        here = [error for error in errors if error.sequence == n]
        assert Counter(e.gold[:3] for e in here if e.gold) == Counter(set(own) - set(other))
        assert Counter(e.predicted[:3] for e in here if e.predicted) == Counter(set(other) - set(own))
        missed = [e.gold for e in here if e.kind == "missed"]
        spurious = [e.predicted for e in here if e.kind == "spurious"]
        assert not any(a.start < b.end and b.start < a.end for a in missed for b in spurious)
    for _, kind, a, b in errors:
        if a and b:
            assert a.start < b.end and b.start < a.end
            assert kind == ("wrong_type" if a[:2] == b[:2] else "wrong_bounds")


def test_plain_labels_are_an_entity_a_token():
    gold, pred = [["DT", "NN"], ["VB"]], [["DT", "VB"], ["VB"]]
    assert analysis.entity_errors(gold, pred) == [(0, "wrong_type", (1, 2, "NN"), (1, 2, "VB"))]
    assert analysis.f1_interval(gold, pred).f1 == pytest.approx(metrics.flat_accuracy_score(gold, pred))


def assert_equals_nervaluate(gold, pred, ours):
    def records(y):
        return [
            [{"label": label, "start": start, "end": end - 1} for start, end, label, *_ in row] for row in y
        ]

    evaluator = pytest.importorskip("nervaluate").Evaluator(
        records(gold), records(pred), ["X", "Y"], loader="dict"
    )
    theirs = evaluator.evaluate()["overall"]
    assert ours.keys() == theirs.keys()
    for name, row in ours.items():
        assert row == pytest.approx({key: getattr(theirs[name], key.removesuffix("-score")) for key in row})


@given(tagged_pairs)
def test_partial_matches_of_tags_equal_nervaluates(pairs):
    y = [[[pair[side] for pair in row] for row in pairs] + [["B-X"]] for side in (0, 1)]
    assert_equals_nervaluate(*(list(map(to_spans, side)) for side in y), analysis.partial_match_scores(*y))


@given(overlapping_pairs)
def test_partial_matches_of_overlapping_spans_equal_nervaluates(pairs):
    gold, pred = zip(*pairs, strict=True)
    assert_equals_nervaluate(gold, pred, analysis.partial_match_scores(gold, pred))


def test_an_overlap_of_under_a_hundredth_is_none_as_in_nervaluate():
    gold, pred = [[(0, 100, "X")], [(0, 101, "X")]], [[(0, 1, "X")]] * 2
    assert_equals_nervaluate(gold, pred, analysis.partial_match_scores(gold, pred))


def test_recall_of_seen_and_unseen_names():
    train = [["Ann", "left", "New", "York"]], [["B-PER", "O", "B-LOC", "I-LOC"]]
    X = [[("New", "x"), ("York", "x"), ("left", "x")], [("York", "x"), ("Ann", "x")]]
    gold, pred = [["B-ORG", "I-ORG", "B-PER"], ["B-LOC", "B-PER"]], [["B-ORG", "I-ORG", "O"], ["O", "O"]]
    assert analysis.seen_unseen_recall(iter(X), gold, pred, *train) == {
        "seen": {"recall": 0.5, "support": 2},
        "unseen": {"recall": 0.0, "support": 2},
    }
    with pytest.raises(ValueError, match="X has 1 sequences, but its labels have 2"):
        analysis.seen_unseen_recall(X[:1], gold, pred, *train)
    with pytest.raises(ValueError, match="sequence 0 has length 1 in X_train"):
        analysis.seen_unseen_recall(X, gold, pred, [["Ann"]], train[1])


def test_each_point_of_the_curve_is_the_score_at_its_threshold():
    probabilities = itertools.cycle([0.9, 0.2, 0.5, 0.9])
    candidates = [[Span(*span, next(probabilities)) for span in row] for row in PRED]
    curve = analysis.precision_recall_curve(as_tags(GOLD), candidates)
    assert curve.thresholds.tolist() == [0.9, 0.5, 0.2]
    for threshold, *scores in zip(*curve, strict=True):
        kept = [[span for span in row if span.probability >= threshold] for row in candidates]
        expected = metrics.entity_report(GOLD, kept, output_dict=True)["micro avg"]
        assert scores == pytest.approx(list(expected.values())[:3])
    assert not len(analysis.precision_recall_curve(GOLD, [[]] * 3).f1)
    with pytest.raises(ValueError, match="spans with probabilities"):
        analysis.precision_recall_curve(GOLD, PRED)


def simulate(rng, n, *error_rates):
    """Gold tags and each model's. A sequence has 0 to 7 entities, and a difficulty that they share."""
    present = np.arange(7) < rng.integers(0, 8, (n, 1))
    difficulty = rng.choice([0.2, 1.8], (n, 1))
    labels, sides = np.array(["O", "B-X", "B-Y"], object), [present.astype(int)]
    for rate in error_rates:  # half of the errors are misses, and half wrong types
        sides.append(
            present * np.where(rng.random((n, 7)) < rate * difficulty, rng.choice([0, 2], (n, 7)), 1)
        )
    return [labels[side] for side in sides]


def true_f1(rate):
    return 2 * (1 - rate) / (2 - rate / 2)


@pytest.mark.parametrize(("n", "rate"), [(20, 0.02), (20, 0.4), (200, 0.02), (200, 0.4)])
def test_the_interval_covers_the_truth_and_is_no_wider_than_it_must_be(n, rate):
    rng = np.random.default_rng(0)
    f1, low, high = np.array(
        [analysis.f1_interval(*simulate(rng, n, rate), scheme="BIO") for _ in range(400)]
    ).T
    assert np.mean((low <= true_f1(rate)) & (true_f1(rate) <= high)) >= 0.95 - 3 * math.sqrt(
        0.95 * 0.05 / 400
    )
    assert ((low <= f1) & (f1 <= high)).all()
    if n == 200:
        assert np.mean(high - low) < 1.2 * 2 * 1.96 * f1.std()


def test_the_paired_test_keeps_its_level_and_finds_a_difference():
    rng = np.random.default_rng(0)
    alike = [analysis.paired_test(*simulate(rng, 30, 0.2, 0.2), scheme="BIO") for _ in range(200)]
    assert np.mean([test.p_value <= 0.05 for test in alike]) <= 0.08
    assert np.mean([test.low <= 0 <= test.high for test in alike]) >= 0.92
    test = analysis.paired_test(*simulate(rng, 1000, 0.2, 0.3))
    assert test.p_value < 0.001 and test.low < true_f1(0.2) - true_f1(0.3) < test.high


def test_the_p_value_is_that_of_all_swaps():
    gold, first, second = (y.tolist() for y in simulate(np.random.default_rng(1), 9, 0.1, 0.5))

    def gap(swaps):
        a = [(y if swap else x) for x, y, swap in zip(first, second, swaps, strict=True)]
        b = [(x if swap else y) for x, y, swap in zip(first, second, swaps, strict=True)]
        return metrics.entity_f1_score(gold, a) - metrics.entity_f1_score(gold, b)

    gaps = np.array(list(map(gap, itertools.product([False, True], repeat=9))))
    test = analysis.paired_test(gold, first, second)
    assert test.difference == pytest.approx(gaps[0])
    assert test.p_value == pytest.approx(np.mean(abs(gaps) >= abs(gaps[0]) - 1e-9), abs=0.01)
    assert analysis.paired_test(gold, first, first) == (0, 0, 0, 1)


@pytest.mark.parametrize("y", [[], [[]], [["O"]]])
def test_nothing_to_find(y):
    summary = summarise(y, y, scheme=None, plain=False, X=y, train=(y, y), y_other=y)
    assert "interval" not in summary and not any(summary["errors"].values())
    assert analysis.f1_interval(y, y) == (0, 0, 1)
    assert json.loads(json.dumps(summary)) == summary and tables(summary)


def test_many_types_are_listed_by_their_commonest_confusions():
    gold = [[(n, n + 1, f"T{n}") for n in range(20)]] * 2
    summary = summarise(gold, [gold[0][1:], [*gold[0][1:-1], (19, 20, "T1")]], scheme=None, plain=False)
    assert tables(summary)[1].rows[1:] == [["T0", "(none)", "2"], ["T19", "T1", "1"]]


@pytest.mark.parametrize("estimator", [CRF(c2=0.1), HMM()])
def test_cross_validation_predicts_as_scikit_learns(estimator):
    rng = np.random.default_rng(0)
    ids = [rng.integers(0, 40, rng.integers(1, 7)) for _ in range(30)]
    y = [["B-X" if (k < 12) != (rng.random() < 0.1) else "O" for k in row] for row in ids]
    X = [[{"id": str(k)} if isinstance(estimator, CRF) else f"w{k}" for k in row] for row in ids]
    result = analysis.cross_validate(estimator, iter(X), iter(y), 3)
    assert result.predictions == cross_val_predict(estimator, X, y, cv=3).tolist()
    assert result.low < result.f1 == metrics.entity_f1_score(y, result.predictions) < result.high
    assert result.folds[1] == metrics.entity_f1_score(y[10:20], result.predictions[10:20])
    assert estimator.classes_ is None


def test_cross_validation_locates_bad_input_and_overwrites_no_model(tmp_path):
    X, y = [[{"a": 1.0}] for _ in range(6)], [["A"], ["B"]] * 3
    (tmp_path / "model").write_bytes(b"mine")
    analysis.cross_validate(CRF(model_filename=str(tmp_path / "model")), X, y, 2)
    assert (tmp_path / "model").read_bytes() == b"mine"
    for folds in (1, 7, 2.0, True):
        with pytest.raises(ValueError, match="folds must be an integer from 2 to the 6 sequences"):
            analysis.cross_validate(CRF(), X, y, folds)
    X[4][0]["a"] = math.nan
    with pytest.raises(ValueError, match="sequence 4, position 0"):
        analysis.cross_validate(CRF(), X, y, 2)


def test_the_level_is_checked():
    with pytest.raises(ValueError, match="between 0 and 1"):
        analysis.f1_interval(GOLD, PRED, level=95)
