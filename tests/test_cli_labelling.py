"""The commands that help with labelling: suggest, audit, eval's analysis and train --cv."""

import io
import json
import re
import shlex
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_annotation import HARD, sentences, spoiled

from crfcore import CRF, HMM, analysis, load, metrics
from crfcore.annotation import audit
from crfcore.cli import main, parts
from crfcore.io import formats, read_conll, read_jsonl, text, write_conll, write_jsonl
from crfcore.models.base import Model


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelling")
    X, y = sentences(100)
    write_conll(folder / "train.conll", X, y)
    CRF().fit(X, y).save(folder / "crf.model")
    HMM().fit(X[:3], y[:3]).save(folder / "hmm.model")
    X, y, _ = spoiled("BIO")
    write_conll(folder / "spoiled.conll", X, y)
    write_conll(folder / "test.conll", [*X, *HARD], [*y, *(["B-PER"] + ["O"] * (len(x) - 1) for x in HARD)])
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsysbinary):
    for path in files.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = main(shlex.split(command))
        out, err = (stream.decode().replace("\r\n", "\n") for stream in capsysbinary.readouterr())
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


EASY = "w1 w2  w3 met Ann Lee w4, w5"


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_suggest_writes_the_doubtful_lines_with_guesses(run, tool):
    known = " ".join(sentences(1)[0][0])
    lines = [EASY, "", known, " ".join(HARD[0]), " ".join(HARD[0])]
    run(f"suggest crf.model - --labelled train.conll --to {tool} -o next.json", "\n".join(lines))
    content = Path("next.json").read_text(encoding="utf-8")
    if tool == "doccano":
        hard, easy = map(json.loads, content.splitlines())
        assert easy == {"line": 1, "text": EASY, "label": [[14, 21, "PER"]]} and hard["line"] == 4
        assert read_jsonl("next.json")[1][1][4:6] == ["B-PER", "I-PER"]
    else:
        _, easy = json.loads(content)
        assert easy["data"] == {"line": 1, "text": EASY}
        value = {"start": 14, "end": 21, "text": "Ann Lee", "labels": ["PER"]}
        assert [result["value"] for result in easy["predictions"][0]["result"]] == [value]


def test_suggest_keeps_a_records_keys_and_skips_those_with_labels(run):
    records = [
        {"id": 1, "text": " ".join(HARD[0]), "label": [[0, 3, "PER"]]},
        {"id": 2, "text": " ".join(HARD[0]), "label": []},
        {"id": 3, "text": EASY, "label": []},
    ]
    chosen = run("suggest crf.model - --format jsonl", "\n".join(map(json.dumps, records))).out
    assert json.loads(chosen) == records[2] | {"label": [[14, 21, "PER"]]}


def test_suggest_takes_columns(run):
    chosen = map(json.loads, run("suggest crf.model test.conll -n 2").out.splitlines())
    assert {record["text"] for record in chosen} == set(map(" ".join, HARD))


def test_audit_names_each_findings_line_and_changes_nothing(run):
    before = Path("spoiled.conll").read_bytes()
    records = json.loads(run("audit spoiled.conll -n 4 --json --html audit.html").out)
    X, y, expected = spoiled("BIO")
    keys = ("sequence", "start", "end", "given", "suggested", "kind")
    assert {tuple(map(record.get, keys)) for record in records} == {finding[:6] for finding in expected}
    scores = [finding.score for finding in audit(CRF(), X, y)[:4]]
    assert [record["score"] for record in records] == pytest.approx(scores, abs=1e-4)
    printed = run("audit spoiled.conll").out.splitlines()
    for record, line in zip(records, printed, strict=False):
        for key in ("line", "other_line"):
            assert before.decode().splitlines()[record[key] - 1].split()[0] == record["text"].split()[0]
        assert line.startswith(f"spoiled.conll:{record['line']}: ") and f"[{record['text']}]" in line
        assert f"-> {record['suggested'] or 'none'}" in line
        assert f"line {record['line']}<" in Path("audit.html").read_text(encoding="utf-8")
    assert Path("spoiled.conll").read_bytes() == before


def test_eval_gives_the_functions_results(run):
    (X, y), train = read_conll("test.conll"), read_conll("train.conll")
    first, second = (load(name).predict(X) for name in ("crf.model", "hmm.model"))
    command = "eval crf.model hmm.model test.conll --train train.conll"
    result = json.loads(run(f"{command} --json --html page.html").out)
    assert result["errors"] == analysis.error_counts(y, first)
    assert result["confusion"]["counts"] == analysis.type_confusion_matrix(y, first)[0].tolist()
    assert result["partial_matches"] == analysis.partial_match_scores(y, first)
    assert result["recall_of_names"] == analysis.seen_unseen_recall(X, y, first, *train)
    assert [result["f1"], *result["interval"]] == list(analysis.f1_interval(y, first))
    test = analysis.paired_test(y, first, second)
    assert result["comparison"] == {"other": metrics.entity_f1_score(y, second), **test._asdict()}
    page = Path("page.html").read_text(encoding="utf-8")
    assert "F1 is best at" in page and "most probable first" in page
    for shown in (run(command).out, page):
        for part in (
            "wrong bounds",
            "(none)",
            "ent_type",
            "unseen",
            "95% interval",
            f"p = {test.p_value:.4f}",
        ):
            assert part in shown


@pytest.mark.parametrize("threshold", [0.05, 0.9])
def test_eval_at_a_threshold(run, threshold):
    X, y = read_conll("test.conll")
    expected = metrics.entity_report(
        y, load("crf.model").predict_spans(X, threshold=threshold), output_dict=True
    )
    assert (
        json.loads(run(f"eval crf.model test.conll --json --threshold {threshold}").out)["entities"]
        == expected
    )


@pytest.mark.parametrize("name", ["test.conll", "test.jsonl"])
def test_eval_in_small_batches_gives_the_same(run, monkeypatch, name):
    write_jsonl("test.jsonl", *read_conll("test.conll"))
    command = f"eval crf.model {name} --json --train train.conll"
    whole, sizes, predict = run(command), [], Model.predict

    def counted(model, X, **options):
        sizes.append(len(X))
        return predict(model, X, **options)

    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    monkeypatch.setattr(formats, "_JOINED_CHARACTERS", 2000)
    monkeypatch.setattr(Model, "predict", counted)
    assert run(command) == whole and len(sizes) > 2


@pytest.fixture
def in_small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(text, "BLOCK_BYTES", 2000)
        monkeypatch.setattr(formats, "_JOINED_CHARACTERS", 2000)
        monkeypatch.setattr(formats, "SAMPLE_CHARACTERS", 2000)
        monkeypatch.setattr(parts, "PART_TOKENS", 200)
        monkeypatch.setattr(parts, "SAMPLE_TAGS", 20)

    return shrink


STREAMED = [
    "eval crf.model hmm.model many.conll --train train.conll --json",
    "eval crf.model many.conll --threshold 0.2 --strict",
    "eval tagged.conll --json",
]


def write_many(run, copies, scheme="BIO"):
    """The first sentences have no entities, and the last has a type of its own."""
    X, y = read_conll("test.conll")
    X, y = [["w1", "w2"]] * 400 + X * copies + [["Zed"]], [["O", "O"]] * 400 + y * copies + [["B-NEW"]]
    write_conll("many.conll", X, y)
    run("tag hmm.model many.conll -o tagged.conll")
    run(f"convert many.conll converted.conll --scheme {scheme} --label-column 2")
    Path("converted.conll").replace("many.conll")


@pytest.mark.parametrize("scheme", ["BIO", "BIOES"])
@pytest.mark.parametrize("command", STREAMED)
def test_the_counts_of_evals_parts_add_up(run, in_small_parts, command, scheme):
    write_many(run, 3, scheme)
    whole = run(command).out
    in_small_parts()
    assert run(command).out == whole


@pytest.mark.parametrize("command", STREAMED)
def test_evals_memory_does_not_grow_with_the_file(run, in_small_parts, command):
    def peak(copies):
        write_many(run, copies)
        tracemalloc.start()
        try:
            run(command)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    in_small_parts()
    write_many(run, 65)
    run(command)  # imports, and fills the interpreter's free lists
    short, long = peak(5), min(peak(65), peak(65))  # a full collection may empty them again
    n_more_tokens = 60 * sum(map(len, read_conll("test.conll")[0]))
    assert long - short < 2 * n_more_tokens  # to keep both labels of each takes 16 bytes


def test_eval_places_ill_formed_gold_in_a_later_part(run, in_small_parts):
    X, y = read_conll("test.conll")
    write_conll("many.conll", [*X, *X, ["w1", "Lee"]], [*y, *y, ["O", "I-PER"]])
    in_small_parts()
    warning = run("eval crf.model many.conll --strict").err
    first, within = re.search(r"counting from sequence (\d+): 1 of .* at sequence (\d+)", warning).groups()
    assert int(first) + int(within) == 2 * len(X)


def test_train_cross_validates(run):
    result = analysis.cross_validate(CRF(), *read_conll("test.conll"), 3)
    printed = run("train test.conll --cv 3 -o new.model").out
    assert f"entity F1 {result.f1:.4f} (95% interval {result.low:.4f} to {result.high:.4f})" in printed
    assert load("new.model").classes_


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("suggest crf.model test.conll --labelled train.conll -o train.conll", "is also an input"),
        ("audit train.conll --html train.conll", "is also an input"),
        ("audit train.conll --folds 1", "folds must be an integer from 2"),
        ("train train.conll --cv 1 -o new.model", "folds must be an integer from 2"),
        ("eval crf.model hmm.model test.conll --html hmm.model", "is also an input"),
        ("eval crf.model test.conll --train train.conll --html train.conll", "is also an input"),
        ("eval crf.model hmm.model -", "must be a file"),
        ("eval test.conll --threshold 0.5", "needs a model"),
        ("eval crf.model test.conll --threshold 2", "from 0 to 1"),
    ],
)
def test_refusals(run, command, message):
    assert message in run(command, status=1).err
