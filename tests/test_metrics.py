import gzip
import json
import random
import subprocess
import sys
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, cross_val_score

from crfcore import metrics, scorers
from crfcore.schemes import Span, convert, detect, to_spans
from crfcore.utils import flatten

GOLD = [["B-X", "I-X", "O", "B-Y"], ["B-X", "O", "O", "O"]]
PRED = [["B-X", "I-X", "O", "B-X"], ["B-X", "O", "B-Z", "O"]]
LETTERS = {"IOB1": "IB", "BIO": "BI", "BIOES": "BIES", "BILOU": "BILU"}
ALL_SCORES = [getattr(metrics, name) for name in metrics.__all__ if "fbeta" not in name]


def assert_reports_equal(ours, theirs):
    assert list(ours) == list(theirs)
    for name in ours:
        assert ours[name] == pytest.approx(theirs[name], abs=1e-12), name


def assert_equals_seqeval(gold, pred, scheme):
    peer = pytest.importorskip("seqeval.metrics")
    peer_scheme = getattr(
        pytest.importorskip("seqeval.scheme"), {"BIO": "IOB2", "BIOES": "IOBES"}.get(scheme, scheme)
    )
    # seqeval's default mode knows neither L nor U.
    renamed = [
        [[{"L": "E", "U": "S"}.get(t[0], t[0]) + t[1:] for t in row] for row in y] for y in (gold, pred)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_reports_equal(
            metrics.entity_report(gold, pred, output_dict=True),
            peer.classification_report(*renamed, output_dict=True),
        )
        assert_reports_equal(
            metrics.entity_report(gold, pred, scheme=scheme, output_dict=True),
            peer.classification_report(gold, pred, output_dict=True, mode="strict", scheme=peer_scheme),
        )


def test_entity_scores_by_hand():
    assert metrics.entity_precision_score(GOLD, PRED) == 2 / 4
    assert metrics.entity_recall_score(GOLD, PRED) == 2 / 3
    assert metrics.entity_f1_score(GOLD, PRED) == 4 / 7
    assert metrics.entity_f1_score(GOLD, PRED, average="macro") == pytest.approx(0.8 / 3)
    assert metrics.entity_f1_score(GOLD, PRED, average="weighted") == pytest.approx(1.6 / 3)
    assert metrics.entity_f1_score(GOLD, PRED, labels=["X"]) == 0.8


def test_an_entity_that_opens_with_i_counts_only_without_a_scheme():
    assert metrics.entity_f1_score([["B-X", "I-X"]], [["I-X", "I-X"]]) == 1.0
    assert metrics.entity_f1_score([["B-X", "I-X"]], [["I-X", "I-X"]], scheme="BIO") == 0.0


@pytest.mark.parametrize("scheme", [None, "BMES"])
def test_bmes_is_one_entity(scheme):
    y = [["B-X", "M-X", "E-X"]]
    report = metrics.entity_report(y, y, scheme=scheme, output_dict=True)
    assert report["X"] == {"precision": 1.0, "recall": 1.0, "f1-score": 1.0, "support": 1}


def test_unfinished_gold_is_reported():
    y = [["S-X"], ["O", "B-X", "M-X"]]
    with pytest.warns(UserWarning, match="1 of 2 .* sequence 1, position 1") as caught:
        assert metrics.entity_report(y, y, scheme="BMES", output_dict=True)["X"]["support"] == 1
    assert [warning.filename for warning in caught] == [__file__]
    assert metrics.entity_report(y, y, output_dict=True)["X"]["support"] == 2


def test_entities_end_with_their_sequence():
    assert metrics.entity_f1_score([["I-X"], [], ["I-X"]], [["I-X"], [], ["O"]]) == 2 / 3


def test_word_segmentation():
    gold, pred = [list("BESBME")], [list("BESSBE")]
    assert metrics.entity_f1_score(gold, pred, scheme="BMES") == 4 / 7
    assert "(untyped)" in metrics.entity_report(gold, pred)


@pytest.mark.parametrize("scheme", LETTERS)
@given(data=st.data())
def test_any_tags_score_as_in_seqeval(scheme, data):
    tag = st.sampled_from(["O"] + [f"{prefix}-{kind}" for prefix in LETTERS[scheme] for kind in ("X", "a-b")])
    pairs = data.draw(st.lists(st.lists(st.tuples(tag, tag), max_size=8), max_size=4))
    anchor = convert(["B-X"], "BIO", scheme)
    gold, pred = ([[pair[side] for pair in row] for row in pairs] + [anchor] for side in (0, 1))
    assert_equals_seqeval(gold, pred, scheme)


def read_tags(path):
    lines = gzip.decompress(path.read_bytes()).decode().split("\n")
    rows = [[]]
    for line in lines:
        if line.strip():
            rows[-1].append(line.split()[-1])
        elif rows[-1]:
            rows.append([])
    return rows


@pytest.mark.parametrize("scheme", LETTERS)
def test_perturbed_corpus_scores_as_in_seqeval(corpora, scheme):
    gold = [convert(tags, "BIO", scheme) for tags in read_tags(corpora / "conll2000" / "test.txt.gz")[:300]]
    rng, labels = random.Random(0), sorted(set(flatten(gold)))
    pred = [[rng.choice(labels) if rng.random() < 0.2 else tag for tag in row] for row in gold]
    assert detect(gold) == scheme
    assert_equals_seqeval(gold, pred, scheme)


@pytest.mark.parametrize(
    ("name", "scheme"), [("resume/train.char.bmes", "BMES"), ("wnut17/wnut17train.conll", "BIO")]
)
def test_corpus_schemes(corpora, name, scheme):
    gold = read_tags(corpora / f"{name}.gz")
    assert detect(gold) == scheme
    assert metrics.entity_f1_score(gold, gold) == 1.0


@pytest.mark.parametrize("labels", [None, ["O", "B-X", "absent"]])
def test_token_scores_equal_scikit_learns(labels):
    flat = flatten(GOLD), flatten(PRED)
    expected = sklearn.metrics.classification_report(*flat, labels=labels, output_dict=True, zero_division=0)
    report = metrics.token_report(GOLD, PRED, labels=labels, output_dict=True)
    if labels is None:
        assert report.pop("micro avg")["f1-score"] == expected.pop("accuracy")
    assert_reports_equal(report, expected)
    matrix, order = metrics.token_confusion_matrix(GOLD, PRED, labels=labels)
    assert order == (labels or ["B-X", "B-Y", "B-Z", "I-X", "O"])
    np.testing.assert_array_equal(matrix, sklearn.metrics.confusion_matrix(*flat, labels=labels))


def test_flat_metrics_forward_to_scikit_learn():
    flat = flatten(GOLD), flatten(PRED)
    options = {"average": "weighted", "labels": ["B-X", "O"]}
    for name in ("precision_score", "recall_score", "f1_score"):
        ours = getattr(metrics, f"flat_{name}")(GOLD, PRED, **options)
        assert ours == getattr(sklearn.metrics, name)(*flat, **options)
    assert metrics.flat_fbeta_score(GOLD, PRED, 2, **options) == sklearn.metrics.fbeta_score(
        *flat, beta=2, **options
    )
    text = sklearn.metrics.classification_report(*flat, labels=["O"], digits=3)
    assert metrics.flat_classification_report(GOLD, PRED, ["O"], digits=3) == text
    assert metrics.flat_f1_score([[0, 1], [1]], [[0, 1], [0]]) == pytest.approx(2 / 3)


def ragged_array(rows):
    array = np.empty(len(rows), object)
    for n, row in enumerate(rows):
        array[n] = row
    return array


@pytest.mark.parametrize(
    "shape",
    [
        list,
        ragged_array,
        np.array,
        lambda y: np.array(y, object),
        lambda y: map(tuple, y),
        lambda y: map(np.array, y),
    ],
)
def test_every_shape_of_labels(shape):
    half_right = [GOLD[0], PRED[1]]
    assert metrics.sequence_accuracy_score(shape(GOLD), shape(half_right)) == 0.5
    assert metrics.flat_accuracy_score(GOLD, shape(PRED)) == 0.75
    assert metrics.entity_f1_score(shape(GOLD), shape(PRED)) == 4 / 7


def test_many_similar_labels_stay_apart():
    labels = ["", "\0", "\0\0", "\1", "é", "中", "a" * 8, "a" * 9, "b" + "a" * 8, *map(str, range(3000))]
    report = metrics.token_report([labels, labels[::-1]], [labels, labels[::-1]], output_dict=True)
    assert [report[label]["support"] for label in labels] == [2] * len(labels)


def test_weights_are_per_sequence():
    gold, pred = [["a"], ["a", "b"]], [["a"], ["a", "a"]]
    assert metrics.flat_accuracy_score(gold, pred, sample_weight=[3, 1]) == 4 / 5
    assert metrics.sequence_accuracy_score(gold, pred, sample_weight=[3, 1]) == 3 / 4
    for weights in ([1, 1, 1], [1, -1], [1, np.nan]):
        with pytest.raises(ValueError, match="sample_weight"):
            metrics.flat_accuracy_score(gold, pred, sample_weight=weights)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("score", [*ALL_SCORES, metrics.flat_fbeta_score])
def test_a_weight_counts_as_repeats_in_every_metric(score):
    name = score.__name__
    options = {"output_dict": True} if name.endswith("report") else {}
    if name.startswith("flat_") and "accuracy" not in name and not options:
        options = {"average": "macro", **({"beta": 2} if "fbeta" in name else {})}
    gold, pred = [*GOLD, [], ["B-X"]], [*PRED, [], ["B-X"]]
    weights = [3, 1, 2, 2]
    repeated = ([row for row, n in zip(y, weights, strict=True) for _ in range(n)] for y in (gold, pred))
    expected, actual = score(*repeated, **options), score(gold, pred, sample_weight=weights, **options)
    if isinstance(expected, dict):
        assert_reports_equal(actual, expected)
    else:
        np.testing.assert_allclose(*(r[0] if isinstance(r, tuple) else r for r in (actual, expected)))
    with pytest.raises(ValueError, match=r"sample_weight has shape \(3,\), but there are 4 sequences"):
        score(gold, pred, sample_weight=[1, 1, 1], **options)


def test_flat_metrics_also_take_a_weight_for_each_token():
    options = {"average": "macro", "sample_weight": np.arange(1, 9)}
    expected = sklearn.metrics.f1_score(flatten(GOLD), flatten(PRED), **options)
    assert metrics.flat_f1_score(GOLD, PRED, **options) == expected


class Mention(NamedTuple):
    start: int
    end: int
    label: str
    text: str
    probability: float


@pytest.mark.parametrize(
    "form", [lambda s: s, lambda s: s[:3], lambda s: list(s[:3]), lambda s: Mention(*s[:3], "text", 0.5)]
)
@given(data=st.data())
def test_spans_score_as_their_tags(form, data):
    tag = st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"])
    pairs = data.draw(st.lists(st.lists(st.tuples(tag, tag), max_size=6), max_size=4))
    tags = [[[pair[side] for pair in row] for row in pairs] for side in (0, 1)]
    spans = [[[form(span) for span in reversed(to_spans(row))] for row in y] for y in tags]
    options = {"output_dict": True, "sample_weight": range(len(pairs))}
    expected = metrics.entity_report(*tags, **options)
    for gold, pred in (spans, (tags[0], spans[1]), (spans[0], tags[1])):
        assert metrics.entity_report(gold, pred, **options) == expected


def test_spans_may_overlap_and_count_once():
    gold = [[(0, 3, "ORG"), (0, 1, "LOC")], [(0, 1, "LOC")]]
    pred = [{Span(0, 1, "LOC", 0.9)}, [(0, 3, "ORG"), (0, 3, "ORG")]]
    assert metrics.entity_precision_score(gold, pred) == 1 / 2
    assert metrics.entity_recall_score(gold, pred) == 1 / 3
    assert metrics.entity_f1_score([["B-X"], ["O"]], [[], []]) == 0


@pytest.mark.parametrize(
    ("pred", "message"),
    [
        ([[], [(0, 5, "X")]], "y_pred, sequence 1: span .* outside the 4 tokens"),
        ([[(1, 1, "X")], []], "is empty"),
        ([[(-1, 1, "X")], []], "starts before 0"),
        ([[(0, 1, 7)], []], "not a string"),
        ([[(0, 1)], []], "expected a span"),
        ([[(0.5, 1, "X")], []], "expected a span"),
        ([[(0, 1, "X")], ["O"] * 4], "sequence 1: expected a span"),
        ([[(0, 1, "X")]], "2 sequences, but y_pred has 1"),
        ([(0, 1, "X"), (0, 1, "X")], "nesting"),
    ],
)
def test_bad_spans(pred, message):
    with pytest.raises(ValueError, match=message):
        metrics.entity_f1_score(GOLD, pred)


@pytest.mark.parametrize("y", [[], [[]], [["O"]]])
def test_nothing_to_find_scores_zero(y):
    assert metrics.entity_f1_score(y, y, average="macro") == metrics.entity_f1_score(y, y, scheme="IOB1") == 0
    assert "micro avg" in metrics.entity_report(y, y)
    assert metrics.sequence_accuracy_score([], []) == metrics.flat_accuracy_score([], []) == 0


@pytest.mark.parametrize("score", ALL_SCORES)
@pytest.mark.parametrize(
    ("gold", "pred", "message"),
    [
        ([["O"], ["O"]], [["O"]], "2 sequences, but y_pred has 1"),
        ([["O"], ["O"], ["O", "O"]], [["O"], ["O", "O"], ["O"]], "sequence 1 has length 1 in y_true, but 2"),
        (["B-X", "O"], ["B-X", "O"], "nesting"),
        ([["O"], ["O", None]], [["O"], ["O", "O"]], "y_true has no single label at sequence 1, position 1"),
        ([["O"]], [[{"O": 1.0}]], "y_pred has no single label"),
        ([["1"]], [[1]], "mix strings"),
    ],
)
def test_bad_input(score, gold, pred, message):
    if score is metrics.sequence_accuracy_score and "has length" in message:
        assert score(gold, pred) == 1 / 3  # as in sklearn-crfsuite, a sequence of another length is wrong
        return
    with pytest.raises(ValueError, match=message):
        score(gold, pred)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([["NN", "VB"]], {}, "'NN' has no scheme prefix"),
        ([["B-X", "E-X"]], {"scheme": "BIO"}, "BMES"),
        (GOLD, {"average": "binary"}, "choose from micro"),
        (GOLD, {"labels": "X"}, "list of labels"),
        (GOLD, {"labels": ["B-X", "I-X"]}, "entity types such as 'X'"),
    ],
)
def test_bad_entity_arguments(y, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.entity_f1_score(y, y, **options)


def test_table_aligns_wide_characters():
    y = [["B-中华人民共和国", "B-e\u0301"]]
    assert metrics.entity_report(y, y, digits=2).splitlines()[:5] == [
        "                precision  recall  f1-score  support",
        "",
        "             e\u0301       1.00    1.00      1.00        1",
        "中华人民共和国       1.00    1.00      1.00        1",
        "",
    ]


def test_dicts_hold_only_plain_values():
    y = [np.array([10, 2])]
    for report in (
        metrics.token_report(y, y, output_dict=True),
        metrics.entity_report(GOLD, PRED, output_dict=True),
    ):
        assert json.loads(json.dumps(report)) == report
        assert {type(value) for row in report.values() for value in row.values()} == {int, float}


class Echo(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.array(X, object)


@pytest.mark.parametrize(
    ("name", "expected"), [("flat_accuracy", 0.75), ("sequence_accuracy", 0), ("entity_f1", 4 / 7)]
)
def test_scorers(name, expected):
    scores = cross_val_score(Echo(), PRED * 2, GOLD * 2, cv=2, scoring=getattr(scorers, name))
    assert scores.tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("score", "options"), [(metrics.entity_f1_score, {}), (metrics.flat_f1_score, {"average": "micro"})]
)
def test_weights_are_routed_to_a_scorer(score, options):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = sklearn.metrics.make_scorer(score, **options).set_score_request(sample_weight=True)
        weights = {"sample_weight": np.array([1, 0, 0, 1])}
        scores = cross_val_score(Echo(), PRED * 2, GOLD * 2, cv=KFold(2), scoring=scorer, params=weights)
    assert scores.tolist() == [
        score([gold], [pred], **options) for gold, pred in zip(GOLD, PRED, strict=True)
    ]


def test_reports_do_not_load_scikit_learn():
    code = (
        "import sys; from crfcore import metrics as m; y = [['B-X']]\n"
        "m.entity_report(y, y), m.token_report(y, y), m.flat_accuracy_score(y, y)\n"
        "sys.exit(bool({'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
