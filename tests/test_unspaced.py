"""Corpora of Chinese words: joined into text, and split for a model of characters."""

import json
from pathlib import Path

import pytest
from sklearn.model_selection import cross_val_score, cross_validate

from crfcore import CRF, Tagger, analysis, io, scorers
from crfcore.annotation import suggest
from crfcore.cli import main
from crfcore.io.tokens import joined
from crfcore.report import highlight

X = [["张三", "在", "北京", "大学", "工作", "。"], ["然而", "，", "Ann", "Lee", "去", "了", "上海"]] * 6
Y = [["B-PER", "O", "B-ORG", "I-ORG", "O", "O"], ["O", "O", "B-PER", "I-PER", "O", "O", "B-LOC"]] * 6
TEXTS = ["张三在北京大学工作。", "然而，Ann Lee去了上海"]
NAMES = [["张三", "北京大学"], ["Ann Lee", "上海"]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    io.write_conll("words.conll", X, Y)

    def run(command, status=0):
        capsys.readouterr()
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def records(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("他 于 1928 年 （ Walter Damrosch ） 说 “ 你好 ” ,", "他于1928年（Walter Damrosch）说“你好”,"),
        ("私 は コーヒー を 飲む 。", "私はコーヒーを飲む。"),
        ("ฉัน กิน ข้าว", "ฉันกินข้าว"),
        ("She is at 北京 大学 now .", "She is at 北京大学 now ."),
        ("나는 학교에 간다 .", "나는 학교에 간다 ."),
        ("Ann ran .", "Ann ran ."),
        ("", ""),
    ],
)
def test_tokens_are_joined_as_their_script_is_written(tokens, text):
    assert joined(tokens.split()) == text


def test_words_converted_for_a_tool_train_a_model_of_raw_text(run):
    assert json.loads(run("convert words.conll --to label-studio").out)[0]["data"]["text"] == TEXTS[0]
    run("convert words.conll z.jsonl --to doccano")
    written = records(Path("z.jsonl").read_text("utf-8"))[:2]
    assert [record["text"] for record in written] == TEXTS
    assert [[r["text"][start:end] for start, end, _ in r["label"]] for r in written] == NAMES
    run("train z.jsonl -o m")
    assert [[entity.text for entity in found] for found in Tagger("m").tag(TEXTS)] == NAMES
    Path("pool.txt").write_text("\n".join([*TEXTS, "今天天气很好"]), "utf-8")
    for labelled in "z.jsonl", "words.conll":
        assert [r["line"] for r in records(run(f"suggest m pool.txt --labelled {labelled}").out)] == [3]


def test_a_labelled_text_is_known_however_it_is_spaced():
    model = CRF().fit([list("张 三 来")], [["B-P", "I-P", "I-P", "O", "O"]])
    assert suggest(model, ["张三来", "李四去"], 2, labelled=[list("张 三 来")]) == [1]


def test_results_show_words_without_spaces(run):
    run("train words.conll -o m")
    tagged = records(run("tag m words.conll --to jsonl").out)[:2]
    assert [[entity["text"] for entity in record["entities"]] for record in tagged] == NAMES
    assert ">北京大学<small>ORG</small></mark>工作。" in highlight(X[0], [(2, 4, "ORG")])
    io.write_conll("wrong.conll", [*X, X[0]], [*Y, ["B-PER", *"OOOOO"]])
    assert json.loads(run("audit wrong.conll --json").out)[0]["context"] == "张三在[北京大学]工作。"


@pytest.mark.parametrize("format", ["conll", "conllu", "csv", "tagged", "jsonl"])
def test_the_readers_split_words_into_characters(tmp_path, format):
    getattr(io, f"write_{format}")(tmp_path / "a", X, Y)
    characters, tags = getattr(io, f"read_{format}")(tmp_path / "a", tokens="characters")
    assert characters[0] == list(TEXTS[0])
    assert tags[0] == ["B-PER", "I-PER", "O", "B-ORG", "I-ORG", "I-ORG", "I-ORG", "O", "O", "O"]


def test_a_model_of_characters_is_scored_on_words():
    model = CRF(tokens="characters").fit(X, Y)
    assert model.score(X, Y) == model.score(iter(X), iter(Y)) == model.score([["工作"]], [["O"]]) == 1
    assert cross_val_score(model, X, Y, cv=2, scoring=scorers.entity_f1).tolist() == [1, 1]
    several = {name: getattr(scorers, name) for name in scorers.__all__}
    result = cross_validate(model, X, Y, cv=2, scoring=several)
    assert [result[f"test_{name}"].tolist() for name in several] == [[1, 1]] * 3
    assert analysis.cross_validate(model, X, Y, 2).f1 == 1
    with pytest.raises(ValueError, match="each word needs one tag"):
        model.score(X[:1], [Y[0][:-1]])
    with pytest.raises(ValueError, match=r"not one character.*join\(words\).*tokens='characters'"):
        model.predict(X)


@pytest.mark.parametrize("name", ["words.conll", "words.jsonl", "words.csv --tokens characters"])
def test_the_commands_split_words_for_a_model_of_characters(run, name):
    io.write_jsonl("words.jsonl", X, Y)
    io.write_csv("words.csv", X, Y)
    run("train words.conll -o m --tokens characters")
    tagged = records(run(f"tag m {name} --to jsonl").out)[:2]
    assert [[entity["text"] for entity in record["entities"]] for record in tagged] == NAMES
    assert run(f"tag m {name} --to columns").out.startswith("张\tB-PER\n三\tI-PER\n在\tO\n")
    assert "--to entities" in run("tag m words.csv -o out.csv", status=1).err
    Path("words.jsonl").write_text("".join(json.dumps({"tokens": words}) + "\n" for words in X))
    assert sorted(record["text"] for record in records(run(f"suggest m {name}").out)) == TEXTS
