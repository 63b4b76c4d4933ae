"""The commands give the answers that Python does."""

import gzip
import io
import json
from pathlib import Path

import pytest

from crfcore import CRF, Tagger, load
from crfcore.cli import main
from crfcore.io import read_conll, write_conll

EXAMPLES = Path(__file__).parent.parent / "examples"
LINES = ["张三在北京工作。李四去了上海。", "", " 王五在ＩＢＭ上班"]


@pytest.fixture(scope="module")
def ner(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "ner.model"
    assert main(["train", str(EXAMPLES / "ner.train.conll"), "-o", str(path)]) == 0
    return str(path)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("\n".join(LINES), "utf-8")
    Path("phrases").write_text("北京工作 JOB\n", "utf-8")

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return run


def test_the_commands_model_is_that_of_python(ner):
    X, y = read_conll(EXAMPLES / "ner.train.conll")
    assert Tagger(ner).tag(LINES) == CRF().fit(X, y).tag(LINES)


def test_feature_columns_too(run):
    X = [[["Ann", "NNP"], ["sings", "VBZ"]], [["ask", "VB"], ["Bo", "NNP"], ["Lee", "NNP"]]] * 5
    write_conll("a.conll", X, [["B-P", "O"], ["O", "B-P", "I-P"]] * 5)
    run("train", "a.conll", "-o", "m")
    assert Tagger("m").predict_nbest(X, 2) == CRF().fit(*read_conll("a.conll")).predict_nbest(X, 2)


@pytest.mark.parametrize(("threshold", "phrases"), [(None, None), (0.001, None), (0.999, "phrases")])
def test_tag_gives_the_entities_of_python(run, ner, threshold, phrases):
    options = [
        *(["--threshold", threshold] if threshold else []),
        *(["--phrases", phrases] if phrases else []),
    ]
    records = map(json.loads, run("tag", ner, "in.txt", "--to", "jsonl", *options).out.splitlines())
    expected = Tagger(ner, phrases=phrases).tag(LINES, threshold=threshold)
    assert any(expected)
    assert [[tuple(entity.values()) for entity in record["entities"]] for record in records] == [
        [(*entity[:4], round(entity.probability, 6)) for entity in entities] for entities in expected
    ]


def test_columns_of_raw_text_have_a_sequence_for_each_line(run, ner):
    blocks = [
        [row.split("\t") for row in block.split("\n")]
        for block in run("tag", ner, "in.txt", "--to", "columns").out.strip().split("\n\n")
    ]
    assert ["".join(token for token, _ in rows) for rows in blocks] == [LINES[0], LINES[2].strip()]
    starts = [t for t, (_, label) in enumerate(blocks[0]) if label.startswith("B")]
    assert starts == [entity.start for entity in Tagger(ner).tag(LINES[0])]


def test_phrases_are_saved_and_never_dropped_in_silence(run, ner):
    run("train", EXAMPLES / "ner.train.conll", "-o", "m", "--phrases", "phrases")
    assert "1\t3\t7\tJOB\t北京工作\n" in run("tag", "m", "in.txt").out
    assert "phrases are not used" in run("tag", "m", "in.txt", "--nbest", 2).err
    assert (
        "phrases act on" in run("tag", ner, "in.txt", "--phrases", "phrases", "--to", "columns", status=1).err
    )


def test_a_lexicon_is_saved_and_takes_entries(run):
    Path("names").write_text("北京 LOC\n上海 LOC\n", "utf-8")
    run("train", EXAMPLES / "ner.train.conll", "-o", "m", "--lexicon", "names")
    Path("names").write_text("上班 LOC\n", "utf-8")
    arguments = "tag", "m", "in.txt", "--to", "jsonl", "--threshold", 0.0001
    assert run(*arguments).out != run(*arguments, "--lexicon", "names").out


@pytest.mark.parametrize("option", ["--lexicon", "--clusters", "--vectors", "--phrases"])
def test_a_resource_is_not_written_over(run, option):
    run("train", EXAMPLES / "ner.train.conll", "-o", "phrases", option, "phrases", status=1)
    assert Path("phrases").read_text("utf-8") == "北京工作 JOB\n"


def test_the_command_for_crf_learn_has_every_transition(run):
    Path("template").write_text("U00:%x[0,0]\nB\n")
    data = EXAMPLES / "ner.train.conll"
    run(
        "train", data, "-o", "m", "--template", "template", "--c2", 0.125, "--set", "all_possible_states=True"
    )
    crf = load("m")
    assert len(crf.transition_features_) == len(crf.classes_) ** 2


@pytest.mark.parametrize("block_bytes", [1, 1000])
@pytest.mark.parametrize(
    ("data", "lines"),
    [
        ("a\rb 北京\n上海\n", ["a\rb 北京", "上海"]),
        ("a\r\nb\rc\r\n", ["a", "b\rc"]),
        ("\ufeffa\r\rb\r", ["a", "", "b"]),
        ("abc\r" * 20, ["abc"] * 20),
    ],
)
def test_a_lone_cr_ends_lines_only_where_nothing_else_does(run, ner, monkeypatch, data, lines, block_bytes):
    monkeypatch.setattr("crfcore.io.text.BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("crfcore.io.corpus.MAX_STREAMED", 20)
    Path("in.txt").write_bytes(data.encode())
    records = map(json.loads, run("tag", ner, "in.txt", "--to", "jsonl").out.splitlines())
    assert [record["text"] for record in records] == lines


def test_gzip_under_another_name_or_in_a_pipe_is_called_by_its_name(run, ner, monkeypatch):
    data = gzip.compress("张 B-PER\n".encode())
    Path("packed").write_bytes(data)
    assert "packed is gzipped; end its name in .gz" in run("train", "packed", "-o", "m", status=1).err
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert "standard input is gzipped; pipe it through gunzip" in run("tag", ner, status=1).err
