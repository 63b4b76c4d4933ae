"""Templates, against a plain expansion of CRF++'s rules."""

import itertools
import pickle
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import weights_of

from crfcore import CRF, Template, load
from crfcore.features.extractors import input_like, new_extractor
from crfcore.models.crf.model import CRFModel


def shape(text):
    def class_of(c):
        if c == "京":  # numeric since Unicode 15.1, and templates keep to 14.0 on every Python
            return "c"
        if c.isdigit() or c.isnumeric():
            return "d" if c.isdigit() else "n"
        if not c.isalpha():
            return c
        if "\u3040" <= c < "\u3100":
            return "h" if c < "\u30a0" else "k"
        return "X" if c.isupper() else "x" if c.islower() else "c"

    return "".join(c for c, _ in itertools.groupby(map(class_of, text)))


def apply(function, size, text):
    if function in ("prefix", "suffix"):
        text = text[: int(size)] if function == "prefix" else text[-int(size) :]
    return text if function == "x" else shape(text) if function == "shape" else text.lower()


def expand(text, rows):
    """The attributes of each token, line by line."""

    def cell(match, t):
        row = t + int(match[3])
        if 0 <= row < len(rows):
            return apply(match[1], match[2], rows[row][int(match[4])])
        return f"_B{row}" if row < 0 else f"_B+{row - len(rows) + 1}"

    lines = [line for line in text.splitlines() if line.startswith("U") or "%" in line]
    macro = re.compile(r"%([a-z]+)(\d?)\[(-?\d),(\d)\]")
    return [[macro.sub(lambda m, t=t: cell(m, t), line) for line in lines] for t in range(len(rows))]


def named(extractor, rows):
    bounds = itertools.pairwise(rows.sparse.offsets)
    return [[extractor.names[i] for i in rows.sparse.ids[start:end]] for start, end in bounds]


def check(text, X, X_new):
    extractor = new_extractor(input_like(next(filter(len, X)), Template(text)), Template(text))
    rows = extractor.encode(X, grow=True)
    expected = [names for xseq in X for names in expand(text, xseq)]
    assert named(extractor, rows) == expected
    known = {name for names in expected for name in names}
    expected = [[n for n in names if n in known] for xseq in X_new for names in expand(text, xseq)]
    for reader in (extractor, pickle.loads(pickle.dumps(extractor))):
        assert named(reader, reader.encode(X_new)) == expected


CELLS = st.sampled_from(
    ["a", "b", "", "a/b", "_B-1", "Éa-9", "McDonald's", "北京", "三万5", "のカタ", "😀", "w" * 40]
)
MACROS = st.builds(
    "%{}[{},{}]{}".format,
    st.sampled_from(["x", "x", "x", "lower", "shape", "prefix1", "prefix3", "suffix2"]),
    st.sampled_from([-8, -2, -1, 0, 0, 1, 2, 8]),
    st.integers(0, 1),
    st.sampled_from(["", "/", "界"]),
)
LINES = st.builds(
    "{}{}".format, st.sampled_from(["U", "U:", "U1:", "Ua", "B:"]), st.lists(MACROS, max_size=3).map("".join)
)
BATCHES = st.lists(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12), min_size=1, max_size=4)


@given(st.lists(LINES, min_size=1, max_size=8), BATCHES, BATCHES)
def test_expansion(lines, X, X_new):
    check("\n".join(lines), X, [[], *X_new, *X])


def check_scores(text, X, X_new, n_labels):
    """A model with random weights gives each token the sum of its attributes' weights."""
    rng = np.random.default_rng(0)
    y = [rng.integers(n_labels, size=len(xseq)).tolist() for xseq in X]
    model = CRF(template=Template(text), max_iterations=1).fit(X, y)._model
    model = CRFModel(model.labels, model.extractor, model.layout, rng.normal(size=model.layout.size))
    tokens = [names for xseq in X_new for names in expand(text, xseq)]
    weights = model.state_features
    expected = [
        [sum(weights.get((n, label), 0) for n in names) for label in model.labels] for names in tokens
    ]
    scores = model.batch(model.scores(X_new, 0)).scores
    np.testing.assert_allclose(scores, expected, atol=1e-12)
    alone = [model.batch(model.scores([xseq], 0)).scores for xseq in X_new]
    assert np.array_equal(scores, np.concatenate(alone))


@given(st.lists(LINES, min_size=1, max_size=8), BATCHES, BATCHES, st.sampled_from([2, 5, 30]))
def test_scores(lines, X, X_new, n_labels):
    check_scores("\n".join(lines).replace("B:", "U:"), X, [[], *X_new, [], *X, []], n_labels)


@pytest.mark.parametrize("lengths", [[255], [256], [2060], [0, 1, 300, 0, 2, 17, 0]])
def test_large_batches(lengths):
    rng = np.random.default_rng(0)
    words = [*"abcdefgh", "", "Éa-9", "_B+1", "w" * 40]
    X, X_new = ([rng.choice(w, (n, 2)).tolist() for n in lengths] for w in (words[2:], words))
    text = "U0:%x[-8,0]\nU1:%x[8,0]\nU2:%x[-8,1]/%x[8,0]\nU3:%x[8,1]/%x[-8,0]\nUbias\n" + "".join(
        f"U{name}{row}{column}:%{name}[{row},{column}]!\n"
        for name in ("lower", "shape", "suffix2")
        for column, row in [(0, -2), (1, 8), (0, 1), (1, 3)]
    )
    check(text + "B4:%x[0,0]", X, X_new)
    check_scores(text, X, X_new, 9)


def test_lines_share_a_string_that_only_one_of_them_gave_in_training():
    crf = CRF(template=Template("U:%x[0,0]\nU:%x[0,1]")).fit([[("a", "b")], [("c", "d")]], ["p", "q"])
    assert crf.predict_marginals_single([("d", "c")]) == crf.predict_marginals_single([("c", "d")])


def test_a_template_trains_as_its_attributes_do(tmp_path):
    rng, text = np.random.default_rng(0), "U:%x[0,0]\nU:%x[-1,0]\nU2:%lower[0,0]/%x[1,1]\nB1:%x[0,1]\nB\n"
    X = [rng.choice(["a", "A", "bb"], (length, 2)).tolist() for length in rng.integers(1, 6, 30)]
    y = [rng.choice(["p", "q", "r"], len(xseq)).tolist() for xseq in X]
    states = text.replace("B1:%x[0,1]\n", "")
    dicts = [[Counter(names) for names in expand(states, xseq)] for xseq in X]
    tight = {"epsilon": 1e-9, "delta": 1e-13}
    crf, expected = CRF(template=Template(states), **tight).fit(X, y), CRF(**tight).fit(dicts, y)
    for ours, theirs in zip(weights_of(crf), weights_of(expected), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)

    crf = CRF(template=Template(text)).fit(X, y)
    crf.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert {name for name, *_ in crf.edge_features_} == {"B1:a", "B1:A", "B1:bb"}
    assert all(name.startswith("U") for name, _ in crf.state_features_)
    assert (loaded.template, weights_of(loaded)) == (crf.template, weights_of(crf))
    assert loaded.predict_marginals(X).tolist() == crf.predict_marginals(X).tolist()
    with pytest.raises(ValueError, match=r"sequence 0, position 1: .* a row of 2 str"):
        loaded.predict([[["a", "a"], ["a", "a", "p"]]])


@pytest.mark.parametrize(
    ("text", "parts"), [("U:%x[0,0]", "s"), ("B", "t"), ("B:%x[0,0]", "e"), ("U:%x[0,0]\nB01", "st")]
)
def test_lines_say_which_weights_exist(text, parts):
    crf = CRF(template=Template(text), all_possible_transitions=True).fit(["abab"], ["pqpq"])
    assert [bool(weights) for weights in weights_of(crf)] == [part in parts for part in "set"]
    assert len(crf.predict_single("abc")) == 3


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("X00:%x[0,0]", 1),
        ("  u:%x[0,0]", 3),
        ("U:%x[+1,0]", 3),
        ("U:%x[0, 0]", 3),
        ("U:%x[0,-1]", 3),
        ("U:%x[0,0]/%x[9,0]", 11),
        ("U:%x[0,0]%%", 10),
        ("U:%upper[0,0]", 3),
        ("U:%prefix0[0,0]", 3),
        ("U:\0", 3),
    ],
)
def test_errors_give_line_and_column(line, column, tmp_path):
    (tmp_path / "t").write_text(f"# a comment\n\n{line}\n")
    with pytest.raises(ValueError, match=re.escape(f"{tmp_path / 't'}, line 3, column {column}: ")):
        Template.from_file(tmp_path / "t")


def test_templates_that_do_not_fit():
    with pytest.raises(ValueError, match="line 2: it reads column 2, but the data has 2"):
        CRF(template=Template("B\nU:%x[0,2]")).fit([[("a", "b")]], ["p"])
    with pytest.raises(ValueError, match="a template reads tokens or rows"):
        CRF(template=Template("B")).fit([[{"a": 1}]], ["p"])
    with pytest.raises(TypeError, match="from_file"):
        CRF(template="U:%x[0,0]").fit(["a"], ["p"])
    with pytest.raises(ValueError, match="no U or B line"):
        Template("# nothing\n")


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "t").write_bytes("\ufeffU:%x[0,0] \r\n\r\n  # note\r\nB\r\n".encode())
    template = Template.from_file(tmp_path / "t")
    assert (template.lines, template.has_transitions) == (Template("U:%x[0,0]").lines, True)


@pytest.mark.parametrize("tokens", [["北", "京", "3"], ["New", "York", "3rd"]])
def test_the_default_template(tokens, tmp_path):
    plain = CRF().fit([tokens], ["ppq"])
    assert weights_of(CRF(template=Template.default(1)).fit([[[t] for t in tokens]], ["ppq"])) == weights_of(
        plain
    )
    written = Template(Template.default(characters=len(tokens[0]) == 1).text)
    assert weights_of(CRF(template=written).fit([tokens], ["ppq"])) == weights_of(plain)
    plain = CRF(c2=0.1).fit([tokens], ["ppq"])  # which keeps every attribute
    CRF(template=Template.default(2), c2=0.1).fit([[[t, "TAG"] for t in tokens]], ["ppq"]).save(
        tmp_path / "m"
    )
    loaded = load(tmp_path / "m")
    assert loaded.template == Template.default(2)
    assert set(plain.attributes_) < set(loaded.attributes_)
    assert any("TAG" in name for name in loaded.attributes_)
