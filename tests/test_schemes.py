import itertools
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfcore import CRF
from crfcore.metrics import entity_f1_score
from crfcore.schemes import (
    SCHEMES,
    Grammar,
    Span,
    check_gold,
    check_scheme,
    convert,
    detect,
    from_spans,
    to_spans,
)

LETTERS = {"IO": "I", "IOB1": "IB", "BIO": "BI", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
LETTERS |= {"BIEO": "BIE", "IOE": "IE", "IOE1": "IE"}


def labels_of(scheme, types=("X", "Y")):
    return ["O"] + [f"{prefix}-{kind}" for kind in types for prefix in LETTERS[scheme]]


def layouts(length, start=0):
    """Every way to place entities of the types X and Y on the tokens."""
    if start == length:
        yield []
        return
    yield from layouts(length, start + 1)
    for end in range(start + 1, length + 1):
        for kind, rest in itertools.product("XY", layouts(length, end)):
            yield [Span(start, end, kind), *rest]


def flat(*sentences):
    rows = [sentence.split() for sentence in sentences]
    labels = sorted({tag for row in rows for tag in row} - {"?"})
    ids = [-1 if tag == "?" else labels.index(tag) for row in rows for tag in row]
    return ids, np.cumsum([0, *map(len, rows)]), labels


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [
        ("IO", "I-X I-X I-X I-X O I-Y I-Y"),
        ("IOB1", "I-X I-X I-X B-X O I-Y I-Y"),
        ("BIO", "B-X I-X I-X B-X O B-Y I-Y"),
        ("BIOES", "B-X I-X E-X S-X O B-Y E-Y"),
        ("BILOU", "B-X I-X L-X U-X O B-Y L-Y"),
        ("BMES", "B-X M-X E-X S-X O B-Y E-Y"),
        ("BIEO", "B-X I-X E-X B-X O B-Y E-Y"),
        ("IOE", "I-X I-X E-X E-X O I-Y E-Y"),
        ("IOE1", "I-X I-X E-X I-X O I-Y I-Y"),
    ],
)
def test_spelling(scheme, tags):
    assert from_spans([(5, 7, "Y"), (0, 3, "X"), Span(3, 4, "X", 0.5)], 7, scheme) == tags.split()
    assert convert(["B-X", "I-X", "I-X", "B-X", "O", "B-Y", "I-Y"], "BIO", scheme) == tags.split()
    assert detect([tags.split()]) == scheme


@pytest.mark.parametrize(
    ("scheme", "n_labels", "n_adjacent"), [("IO", 4, 1), ("BIO", 7, 2), ("BIOES", 13, 2)]
)
def test_three_types_and_adjacent_entities(scheme, n_labels, n_adjacent):
    tags = {tag for kind in "XYZ" for n in (1, 3) for tag in from_spans([(0, n, kind)], 4, scheme)}
    assert len(tags) == n_labels
    assert len(to_spans(from_spans([(0, 2, "X"), (2, 3, "X")], 3, scheme), scheme)) == n_adjacent


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("length", [1, 2, 4])
def test_legal_paths_are_exactly_the_spellings_of_spans(scheme, length):
    labels = labels_of(scheme)
    grammar = Grammar(labels, scheme)
    paths = np.array(list(itertools.product(range(len(labels)), repeat=length)))
    legal = grammar.start[paths[:, 0]] & grammar.end[paths[:, -1]]
    legal &= grammar.transitions[paths[:, :-1], paths[:, 1:]].all(axis=1)
    spellings = {tuple(from_spans(spans, length, scheme)) for spans in layouts(length)}
    assert {tuple(labels[n] for n in path) for path in paths[legal]} == spellings

    ids, offsets = paths.ravel(), np.arange(len(paths) + 1) * length
    starts, ends, _ = grammar.spans(ids, offsets)
    broken = starts[~grammar.well_formed(ids, offsets, starts, ends)] // length
    assert set(broken) == set(np.flatnonzero(~legal))


@pytest.mark.parametrize("scheme", [s for s in SCHEMES if s != "IO"])
def test_spans_survive_a_round_trip(scheme):
    for spans in layouts(4):
        tags = from_spans(spans, 4, scheme)
        assert to_spans(tags, scheme) == to_spans(tags) == spans


@given(st.lists(st.lists(st.integers(0, 8), max_size=6), max_size=5))
def test_batch_spans_follow_joins_and_stop_at_sequence_ends(rows):
    grammar = Grammar(labels_of("BIOES"), None)
    offsets = np.cumsum([0, *map(len, rows)])
    expected = []
    for offset, row in zip(offsets, rows, strict=False):
        for t, label in enumerate(row):
            if t and grammar.joins[row[t - 1], label]:
                expected[-1][1] += 1
            elif grammar.types[label] >= 0:
                expected.append([offset + t, offset + t + 1, grammar.types[label]])
    found = grammar.spans([label for row in rows for label in row], offsets)
    assert np.column_stack(found).tolist() == expected


def test_no_scheme_leaves_everything_open():
    grammar = Grammar(["O", "I-creative-work", "B-creative-work", "S-X"], None)
    assert grammar.transitions.shape == (4, 4)
    assert grammar.start.all() and grammar.end.all() and grammar.transitions.all()
    assert grammar.type_names == ["X", "creative-work"]
    assert grammar.types.tolist() == [-1, 1, 1, 0]


def test_untyped_tags_have_an_empty_label():
    assert to_spans(list("BMESBE"), "BMES") == [Span(0, 3, ""), Span(3, 4, ""), Span(4, 6, "")]
    assert convert(list("BMESBE"), "BMES", "BIO") == list("BIIBBI")


def test_ill_formed_tags_are_never_lost_in_silence():
    tags = ["B-X", "O", "I-X", "I-X"]
    assert to_spans(tags) == [Span(0, 1, "X"), Span(2, 4, "X")]
    assert convert(tags, "BIO", "BIOES") == ["S-X", "O", "B-X", "E-X"]
    with pytest.warns(UserWarning, match="position 2"):
        assert to_spans(tags, "BIO") == [Span(0, 1, "X")]


@pytest.mark.parametrize("form", ["{0}_{1}", "{1}-{0}", "{1}_{0}"])
def test_other_spellings_are_read_and_kept(form):
    def spelt(tags):
        return [tag if tag == "O" else form.format(*tag.split("-", 1)) for tag in tags.split()]

    tags = spelt("B-creative-work I-creative-work O B-S B-a_b")
    assert to_spans(tags, "BIO") == [Span(0, 2, "creative-work"), Span(3, 4, "S"), Span(4, 5, "a_b")]
    assert convert(tags, "BIO", "BIOES") == spelt("B-creative-work E-creative-work O S-S S-a_b")
    assert entity_f1_score([tags], [spelt("B-creative-work O O B-S B-a_b")]) == pytest.approx(2 / 3)
    crf = CRF(scheme="BIO").fit([list("abcde")] * 5, [tags] * 5)
    assert crf.predict_single("abcde") == tags and crf.predict_spans(["abcde"])[0] == to_spans(tags)


def test_empty_sequences():
    assert to_spans([], "IOB1") == convert([], "BIO", "BMES") == []
    assert detect([]) is detect([[]]) is None
    check_gold([], [0], [], "BIO")


def test_probability_takes_no_part_in_equality():
    a, b = Span(0, 2, "X", 0.5), Span(0, 2, "X")
    assert a == b and len({a, b}) == 1
    assert (a != b) is False
    assert a != Span(0, 2, "Y", 0.5)
    assert pickle.loads(pickle.dumps(a)).probability == 0.5


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(0, 2, "X"), (1, 3, "Y")], "overlap"),
        ([(2, 4, "X")], "outside the 3 tokens"),
        ([(-1, 1, "X")], "outside"),
        ([(1, 1, "X")], "empty"),
        ([(0, 1, 0)], "not a string"),
    ],
)
def test_bad_spans(spans, message):
    with pytest.raises(ValueError, match=message):
        from_spans(spans, 3, "BIO")


@pytest.mark.parametrize(
    ("sentences", "scheme"),
    [
        (["B-X I-X O B-Y"], "BIO"),
        (["B-X O", "B-X"], "BIO"),
        (["B-X I-X O"] * 9 + ["O I-X"], "BIO"),
        (["B-X I-X O"] * 9 + ["B-X E-X"], "BIO"),
        (["I-X I-X O I-Y"], "IO"),
        (["I-X O"] * 50 + ["I-X B-X"], "IOB1"),
        (["B-X E-X O S-X"], "BIOES"),
        (["S-X O"], "BIOES"),
        (["U-X O"], "BILOU"),
        (["B-X M-X E-X O", "B-X M-X O"], "BMES"),
        (["B-creative-work I-creative-work"], "BIO"),
        (["B M E S"], "BMES"),
        (["B E S"], "BMES"),
        (["B I B"], "BIO"),
        (["I I O"], "IO"),
        (["O O"], None),
        (["S E I"], None),
        (["E E I I"], None),
        (["S M L B"], None),
        (["B S S"], None),
        (["S E I B-X"], None),
        (["B-X NN"], None),
        (["-LRB- S -RRB-"], None),
        (["B- B O"], None),
        (["B_X I_X O"], "BIO"),
        (["X-B X-E O Y-S"], "BIOES"),
        (["B E B E E B B B"], None),
        (["size_S size_M size_L"], None),
        (["plan_B plan_E plan_E plan_E plan_E"], None),
        (["BEZ-HL IN-TL"], None),
    ],
)
def test_detect(sentences, scheme):
    assert detect(sentence.split() for sentence in sentences) == scheme


def test_detect_takes_arrays_integers_and_partial_labels():
    assert detect(np.array([["B-X", "I-X"]])) == "BIO"
    assert detect([[0, 1]]) is None
    assert detect([["B-X", None, "I-X", {"O", "B-X"}, "I-X"]]) == "BIO"
    with pytest.raises(ValueError, match="nesting"):
        detect(["B-X", "I-X"])
    with pytest.raises(ValueError, match="one sequence"):
        to_spans([["B-X", "I-X"]])


def test_scheme_names():
    assert [check_scheme(name) for name in ("bio", "IOB2", "iobes")] == ["BIO", "BIO", "BIOES"]
    for name in ("IOB", "", None, 3):
        with pytest.raises(ValueError, match="choose from IO, IOB1"):
            check_scheme(name)


@pytest.mark.parametrize(
    ("labels", "scheme", "message"),
    [
        (["B-X", "M-X", "E-X"], "BIO", "'M-X' does not fit scheme BIO.*like BMES"),
        (["B-X", "I-X"], "IO", "'B-X'.*like BIO or IOB1"),
        (["M-X", "I-X"], "BIO", "no scheme has all of the prefixes I, M"),
        (["O", "NN"], "BIO", "'NN' has no scheme prefix.*scheme=None"),
        (["O", "NN"], None, "'NN' has no scheme prefix"),
        ([0, 1], None, "0 is not a string.*no scheme prefix"),
    ],
)
def test_labels_that_do_not_fit(labels, scheme, message):
    with pytest.raises(ValueError, match=message):
        Grammar(labels, scheme)


@pytest.mark.parametrize("sentence", ["I-X I-X O I-Y", "I-X B-X O I-Y"])
def test_iob1_gold_under_bio_names_iob1(sentence):
    with pytest.raises(ValueError, match=r"look like .*IOB1"):
        check_gold(*flat(sentence), "BIO")


def test_a_little_ill_formed_gold_is_one_warning():
    with pytest.warns(UserWarning, match=r"1 of 20 .* sequence 20, position 1 \(B-X\)") as caught:
        check_gold(*flat(*["B-X E-X"] * 19, "", "O B-X M-X"), "BMES")
    assert len(caught) == 1
    with pytest.raises(ValueError, match=r"1 of 19 .*No other scheme"):
        check_gold(*flat(*["B-X E-X"] * 18, "O B-X M-X"), "BMES")


def test_unlabelled_neighbours_excuse_only_their_own_side_and_sequence():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_gold(*flat("? I-X ? E-X B-X ?"), "BIOES")
        check_gold(*flat("? B-X"), "IOB1")
    for sentences in (["?", "E-X"], ["B-X", "?"], ["? I-X O"]):
        with pytest.raises(ValueError, match="1 of 1"):
            check_gold(*flat(*sentences), "BIOES")


def test_import_is_light():
    code = "import sys, crfcore.schemes; sys.exit(bool({'sklearn', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
