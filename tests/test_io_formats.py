"""CSV, segmented text, CRFsuite's data, and what holds for every format."""

import contextlib
import csv
import gzip
import warnings
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfcore import io
from crfcore.io import formats
from crfcore.io.corpus import Options, tokens_of

X = [["Ann", ",", "NA"], ['"', "007"]]
Y = [["B-PER", "O", "O"], ["O", "B-ID"]]
CSV = 'sentence_id,word,tag\n1,Ann,B-PER\n1,",",O\n1,NA,O\n2,"""",O\n2,007,B-ID\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace('";"', ","),
        CSV.replace(",", "\t").replace('"\t"', ","),
        "My corpus,,\n\n" + CSV,
        "sep=,\n" + CSV,
        CSV.replace("\n", ",,\n") + ",,,,\n",
        CSV.replace("\n1,NA", "\n,,\n\n1,NA"),
        CSV.replace("\n2,", "\nsentence_id,word,tag\n2,"),
        CSV.replace("1,Ann,", "1 , Ann ,"),
        'Sentence #,Word,Tag\nSentence: 1,Ann,B-PER\n,",",O\n,NA,O\nSentence: 2,"""",O\n,007,B-ID\n',
        ',Label,Token,sent_id\n0,B-PER,Ann,a\n1,O,",",a\n2,O,NA,a\n3,O,"""",b\n4,B-ID,007,b\n',
        'doc_id,sent_id,w,t\na,1,Ann,B-PER\na,1,",",O\na,1,NA,O\nb,1,"""",O\nb,1,007,B-ID\n',
    ],
    ids=range(13),
)
def test_csv_spellings(saved, content):
    assert io.read_csv(saved(content)) == (X, Y)


def test_csv_with_other_names_or_none(saved):
    body = CSV.partition("\n")[2]
    with pytest.raises(ValueError, match="--sentence-column"):
        io.read_csv(saved(body))
    assert io.read_csv(saved(body), sentence_column=0) == (X, Y)
    assert io.read_csv(saved("nr,w,t\n" + body), sentence_column=0) == (X, Y)
    assert io.read_csv(saved("nr,w,t\n" + body), sentence_column="nr", label_column="t") == (X, Y)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,a", "2 cells"),
        ("3,,,O", "4 cells"),
        ("3,a,", "the label is missing"),
        ("3,,O", "the token is missing"),
        ("1,a,O", "sentence '1' began on line 2"),
        ('3,",O', "bad quoting"),
        ('3,",O\n3,a,O\n3,",O', "a quoted cell runs on"),
    ],
)
def test_csv_faults(saved, row, message):
    with pytest.raises(ValueError, match=f"line 7: {message}"):
        io.read_csv(saved(CSV + row))


def test_csv_keeps_formulas_as_text(tmp_path):
    tokens = ["=SUM(A1)", "@ann", "'=x", "-5", "-", "'s"]
    io.write_csv(tmp_path / "a", [tokens], [["O"] * 6])
    with open(tmp_path / "a", encoding="utf-8-sig", newline="") as file:
        assert [row["token"] for row in csv.DictReader(file)] == [
            "'=SUM(A1)",
            "'@ann",
            "''=x",
            "-5",
            "-",
            "'s",
        ]
    assert io.read_csv(tmp_path / "a")[0] == [tokens]


def test_segmented(saved):
    path = saved("我  在\u3000图书馆 \r\n\n看书")
    data = [list("我在图书馆"), list("看书")], [list("SSBME"), list("BE")]
    assert io.read_segmented(path) == data
    io.write_segmented(path, *data)
    assert path.read_bytes().decode() == "我 在 图书馆\n看书\n"
    with pytest.raises(ValueError, match="position 0: 'B-PER' is not a tag such as"):
        io.write_segmented(path, ["张"], [["B-PER"]])


@pytest.mark.parametrize("content", ["我在图书馆看书\n", "我/r 看书/v\n", "张 B-PER\n三 I-PER\n"])
def test_other_text_is_not_segmented(saved, content):
    with pytest.raises(ValueError, match="not segmented text"):
        io.read_segmented(saved(content))


def test_crfsuite_data(saved):
    path = saved("A\tw\\:a b\tv:-2.5e1\tv:5\t\r\n:\tc\\\\\tx\\y\r\n\r\n@weight:2\n\\:\t#\nnmod:poss\nB:1\tu")
    items = [[{"w:a b": 1.0, "v": -20.0}, {"c\\": 1.0, "x\\y": 1.0}], [{"#": 1.0}, {}, {"u": 1.0}]]
    labels = [["A", ":"], [":", "nmod:poss", "B"]]
    assert io.read_crfsuite(path, return_weights=True) == (items, labels, [1.0, 2.0])
    with pytest.warns(UserWarning, match="return_weights"):
        assert io.read_crfsuite(path) == (items, labels)
    io.write_crfsuite(path, items, labels, sample_weight=[0.5, 1])
    assert io.read_crfsuite(path, return_weights=True) == (items, labels, [0.5, 1.0])


@pytest.mark.parametrize(
    "line", ["A\tw:foo", "A\tw:", "A\tw:nan", "A\tw:1e999", "A\tw:1_0", "A\tw:1,5", "@x", "@weight:-1", "\tw"]
)
def test_crfsuite_faults(saved, line):
    with pytest.raises(ValueError, match="data, line 2: "):
        io.read_crfsuite(saved(f"A\tw\n{line}\n"))


def test_crfsuite_attributes_are_the_peers(tmp_path):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    items = [{"w": "a:\\", "t": True, "f": False, "n": {"x": 0.1, "l": ["p", "q"]}, "b": b"z"}, ["u", "v"]]
    io.write_crfsuite(tmp_path / "a", [items], [["A", "B"]])
    assert io.read_crfsuite(tmp_path / "a")[0] == [pycrfsuite.ItemSequence(items).items()]


@pytest.mark.parametrize("item", [{"w": "a\tb"}, {"v": float("nan")}, "token", {1: 1}, None])
def test_crfsuite_refuses_what_it_cannot_hold(tmp_path, item):
    with pytest.raises(ValueError, match="sequence 0, position 0"):
        io.write_crfsuite(tmp_path / "a", [[item]], [["A"]])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "Ann B-PER\n", "conll"),
        ("a.txt", '[ O\n" O\nAnn B-PER\n', "conll"),
        ("a.txt", '{ O\n" O\nAnn B-PER\n', "conll"),
        ("a.txt", '{"tokens": ["Ann"], "tags": ["B-PER"]}', "jsonl"),
        ("a.txt", '["Ann", {"entities": [[0, 3, "PER"]]}]', "jsonl"),
        ("a.conll", "1\tAnn\t_\tPROPN\t_\t_\t0\troot\t_\t_\n", "conllu"),
        ("a.TSV", "sentence_id\tword\ttag\n1\tAnn\tB-PER\n", "csv"),
        ("a.seg", "Ann ran\n", "segmented"),
    ],
)
def test_format_of_a_file(saved, name, content, expected):
    assert formats.read(saved(content, name), None, Options())[0] == expected


TOKENS = st.one_of(
    st.sampled_from(["#", "# text = a", " ", "\u3000", '"', "_", "1", "2", "=a", "'", "a b", ",", "\u2028"]),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff"), max_size=3),
)


@pytest.mark.parametrize("format", ["conll", "conllu", "csv", "jsonl"])
@given(st.lists(st.lists(st.tuples(TOKENS, st.sampled_from(["O", "B-X", "I-X"])), min_size=1), min_size=1))
def test_what_is_written_reads_back(tmp_path_factory, format, sequences):
    path = tmp_path_factory.getbasetemp() / "round_trip"
    data = [[token for token, _ in s] for s in sequences], [[tag for _, tag in s] for s in sequences]
    try:
        getattr(io, f"write_{format}")(path, *data)
    except ValueError:
        assert format != "jsonl"
        assert any(t != t.strip() or not t.isprintable() or not t for tokens in data[0] for t in tokens)
    else:
        assert getattr(io, f"read_{format}")(path) == data


PIECES = [
    "\n",
    "\n\n",
    "\t",
    " ",
    ",",
    '"',
    "#",
    "a",
    "1",
    "O",
    "B-X",
    "\\",
    ":",
    "@weight",
    "\ufeff",
    "\u3000",
]
PIECES += ["{", "}", "[", "]", '"text":', '"tokens":', '"label":', "sentence_id", "word", "tag", "-DOCSTART-"]


@pytest.mark.parametrize("format", sorted(set(formats.FORMATS) - {"text", "brat"}))
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, format, content):
    path = tmp_path_factory.getbasetemp() / "anything"
    path.write_bytes(content.encode())
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        corpus = formats.read(path, format, Options())[1]
        assert list(map(len, corpus.X)) == list(map(len, corpus.y))


# Sequences and tokens in each file.
CORPORA = {
    "conll2000/test.txt.gz": (2012, 47377),
    "conll2000/train.txt.gz": (8936, 211727),
    "resume/dev.char.bmes.gz": (463, 13890),
    "resume/test.char.bmes.gz": (477, 15100),
    "resume/train.char.bmes.gz": (3821, 124099),
    "ud_af_afribooms/af_afribooms-ud-dev.conllu.gz": (194, 5317),
    "ud_af_afribooms/af_afribooms-ud-test.conllu.gz": (425, 10063),
    "ud_af_afribooms/af_afribooms-ud-train.conllu.gz": (1315, 33878),
    "uner_zh_gsdsimp/zh_gsdsimp-ud-dev.iob2.gz": (500, 12663),
    "uner_zh_gsdsimp/zh_gsdsimp-ud-test.iob2.gz": (500, 12012),
    "uner_zh_gsdsimp/zh_gsdsimp-ud-train.iob2.gz": (3997, 98616),
    "wnut17/emerging.dev.conll.gz": (1009, 15733),
    "wnut17/emerging.test.annotated.gz": (1287, 23394),
    "wnut17/wnut17train.conll.gz": (3394, 62730),
}


@pytest.mark.parametrize("name", CORPORA)
def test_public_corpora(corpora, tmp_path, name):
    items, labels = (io.read_conllu if "conllu" in name else io.read_conll)(corpora / name)
    assert (len(items), sum(map(len, items))) == CORPORA[name]
    tokens = [list(tokens_of(sequence)) for sequence in items]

    numbered = name.startswith("u")
    with gzip.open(corpora / name, "rt", encoding="utf-8") as file:
        lines = [line.rstrip("\n") for line in file if line.strip() and not (numbered and line[0] == "#")]
    rows = [line.split("\t" if "\t" in line else " ") for line in lines]
    label = 3 if "conllu" in name else 2 if numbered else -1
    assert list(chain(*tokens)) == [row[numbered] for row in rows]
    assert list(chain(*labels)) == [row[label] for row in rows]

    for format, data in {"conll": items, "csv": items, "jsonl": items, "conllu": tokens}.items():
        getattr(io, f"write_{format}")(tmp_path / format, data, labels)
        assert getattr(io, f"read_{format}")(tmp_path / format) == (data, labels)


def test_segmented_text_is_written_from_arrays(tmp_path):
    io.write_segmented(tmp_path / "a.seg", np.array([list("我们来")]), np.array([list("BES")]))
    assert (tmp_path / "a.seg").read_text(encoding="utf-8") == "我们 来\n"
