"""The commands, run as users run them."""

import errno
import gzip
import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import crfcore
from crfcore.cli import main
from crfcore.io import corpus as corpus_module
from crfcore.io import read_conll, read_conllu, read_jsonl, text, write_conll, write_crfsuite

EXAMPLES = Path(__file__).parents[1] / "examples"
NER = "张 B-PER\n三 I-PER\n在 O\n北 B-LOC\n京 I-LOC\n\n李 B-PER\n四 I-PER\n来 O\n了 O\n\n"
WORDS = "Ann B-PER\nLee I-PER\n's O\ndog O\n. O\n\nin O\nNew B-LOC\nYork I-LOC\n. O\n\n"
CHUNKS = "The DT B-NP\ndog NN I-NP\nsleeps VBZ B-VP\n\nCats NNS B-NP\neat VBP B-VP\n\n"
FILES = {
    "ner.conll": NER * 6,
    "words.conll": WORDS * 6,
    "chunks.conll": CHUNKS * 6,
    "pos.conll": "The DET\ndog NOUN\nruns VERB\n\n" * 12,
    "zh.seg": "我们 在 图书馆\n他 在 看书\n" * 6,
    "items.crfsuite": "A\tw\\:a\nB\tw\\:b\tv:2\n\n" * 6,
}
COMMAND = [sys.executable, "-m", "crfcore"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, content in FILES.items():
        (folder / name).write_text(content, encoding="utf-8")
        assert main(["train", str(folder / name), "-o", str((folder / name).with_suffix(".model"))]) == 0
    return folder


@pytest.fixture
def run(models, tmp_path, monkeypatch, capsysbinary):
    """Runs a command in a folder of its own that holds the files and their models."""
    for path in models.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, stdin="", status=0):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsysbinary.readouterr()
        code = main(shlex.split(command))
        out, err = (stream.decode().replace("\r\n", "\n") for stream in capsysbinary.readouterr())
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


def test_version_names_the_backend(run):
    assert run("--version").out == f"crfcore {crfcore.__version__} ({crfcore.backend()})\n"


@pytest.mark.parametrize("command", ["train", "tag", "eval", "compare", "inspect", "convert"])
def test_help(run, command):
    assert f"usage: crfcore {command}" in run(f"{command} --help").out


@pytest.mark.skipif(not EXAMPLES.exists(), reason="needs the examples folder")
@pytest.mark.parametrize(
    ("sample", "sentence", "expected"),
    [
        ("ner.train.conll", "王小红在杭州工作。", "[王小红 PER 0:3]在[杭州 LOC 4:6]工作。"),
        ("words.seg", "他们明天去学校。", "[他们 0:2][明天 2:4][去 4:5][学校 5:7][。 7:8]"),
        ("pos.conllu", "The old cat sleeps.", "The/DET old/ADJ cat/NOUN sleeps/VERB ./PUNCT"),
    ],
    ids=["ner", "segmentation", "pos"],
)
def test_the_samples_teach_new_sentences(run, sample, sentence, expected):
    run(f"train {shlex.quote(str(EXAMPLES / sample))} -o m")
    assert run("tag m --to highlight", sentence).out == expected + "\n"


def test_train_says_what_it_took(run):
    rows = "1 EU NNP B-ORG x\n2 says VBZ O x\n\n" * 3
    err = run("train - -o m --dev chunks.conll", CHUNKS).err
    assert "features from the 2nd column ('DT', 'NN', 'VBZ'); labels from the 3rd" in err
    assert "development data: entity F1 1.0000" in err
    assert "tokens from the 2nd column ('EU', 'says'); features from the 3rd" in run("train - -o m", rows).err
    assert crfcore.load("m").scheme == "BIO"


def test_train_options_reach_the_model(run):
    Path("t").write_text("U0:%x[0,1]\nB\n")
    run(
        "train chunks.conll -o m --template t --c1 0.2 --c2 3 --max-iterations 4 "
        "--set min-freq=2 --scheme bioes"
    )
    crf = crfcore.load("m")
    assert (crf.c1, crf.c2, crf.max_iterations, crf.min_freq, crf.scheme) == (0.2, 3, 4, 2, "BIOES")
    assert "U0:DT" in crf.attributes_ and "E-NP" in crf.classes_
    assert json.loads(run("eval m chunks.conll --json").out)["token_accuracy"] == 1
    run("train ner.conll -o m --scheme none")
    assert crfcore.load("m").scheme_ is None


@pytest.mark.parametrize("model", ["hmm", "bilstm", "bilstm-crf"])
def test_other_models(run, model):
    if model != "hmm":
        pytest.importorskip("torch")
    epochs = "" if model == "hmm" else "--set max_epochs=30"
    err = run(f"train chunks.conll -o m --model {model} --dev chunks.conll {epochs}").err
    assert "takes only the tokens" in err and "entity F1 1.0000" in err
    assert (
        getattr(crfcore.load("m"), "crf", None) == {"hmm": None, "bilstm": False, "bilstm-crf": True}[model]
    )
    assert run("tag m", "The dog sleeps").out == "1\t0\t7\tNP\tThe dog\n1\t8\t14\tVP\tsleeps\n"
    assert json.loads(run("eval m chunks.conll --json").out)["f1"] == 1
    assert "B-NP B-VP I-NP" in run("inspect m").out


def test_a_model_that_drops_the_features_drops_those_of_the_development_data(run):
    err = run("train chunks.conll -o m --model hmm --feature-columns 2 --dev chunks.conll").err
    assert "development data: entity F1 1.0000" in err


def test_a_crfsuite_model_file(run):
    crfcore.load("items.model").save_crfsuite("m")
    assert run("tag m items.crfsuite").out == "A\tA\nB\tB\n\n" * 6
    assert json.loads(run("eval m items.crfsuite --json").out)["token_accuracy"] == 1
    assert "w:a" in run("inspect m").out
    assert "is a model" in run("eval m", status=1).err


def test_train_uses_sequence_weights(run):
    write_crfsuite("w.crfsuite", [[["a"]]] * 3, [["A"], ["A"], ["B"]], sample_weight=[1, 1, 5])
    run("train w.crfsuite -o m")
    assert crfcore.load("m").predict_single([["a"]]) == ["B"]


@pytest.mark.parametrize("dev", ["--dev dev.conll", ""])
def test_tune_keeps_the_best_setting(run, dev):
    # A strong penalty cannot learn the rare word against the common label.
    Path("dev.conll").write_text("b Y\n\na X\n")
    err = run(f"train - -o m --tune --c1 0 {dev}", "a X\n\n" * 200 + "b Y\n\n" * 2).err
    tried = {line.split(":")[0]: line.split()[4] for line in err.splitlines() if line.startswith("c1=")}
    crf = crfcore.load("m")
    assert len(tried) >= 6 and tried[f"c1=0 c2={crf.c2:g}"] == max(tried.values())
    assert not dev or min(tried.values()) < max(tried.values())
    assert crf.predict_single(["b"]) == ["Y"] and not crf.warm_start


def test_tune_tries_the_default_recipe_too(run):
    Path("dev.conll").write_text("b Y\n\na X\n")
    err = run("train - -o m --tune --dev dev.conll", "a X\n\nb Y\n\n" * 5).err
    assert "chose the defaults" in err and "c1=0 c2=0.1" in err
    assert crfcore.load("m").c2 is None


def test_word_data_can_train_a_character_model(run):
    Path("zh.conll").write_text("张三 B-PER\n在 O\n北京 B-LOC\n大学 I-LOC\n\n" * 5, encoding="utf-8")
    run("train zh.conll -o m --tokens characters")
    assert run("tag m", "张三在北京大学").out == "1\t0\t2\tPER\t张三\n1\t3\t7\tLOC\t北京大学\n"
    assert json.loads(run("eval m zh.conll --json").out)["tokens"] == 35
    run("train zh.conll -o m")
    assert "no spaces between them" in run("tag m", "张三在北京大学").err


def test_numbered_labels(run):
    record = '{"tokens": ["Ann", "ran"], "ner_tags": [1, 0]}\n' * 5
    assert "--label-names" in run("train - -o m", record).err
    assert run("tag m", "Ann ran").out == "Ann\t1\nran\t0\n\n"
    assert json.loads(run("eval m - --json", "Ann 1\nran 0\n").out)["token_accuracy"] == 1
    run("""train - -o m --label-names "['O', 'B-PER']" """, record)
    assert run("tag m", "Ann ran").out == "1\t0\t3\tPER\tAnn\n"


@pytest.mark.parametrize("spelling", [int, str])
def test_numbered_labels_that_the_model_lacks_count_as_wrong(run, spelling):
    def record(*tags):
        return json.dumps({"tokens": ["Ann", "ran"], "tags": tags}) + "\n"

    other = str if spelling is int else int
    run("train - -o m", record(spelling(1), spelling(0)) * 5)
    assert json.loads(run("eval m - --json", record(other(1), other(2))).out)["token_accuracy"] == 0.5


def test_a_word_model_takes_the_words_of_segmented_text(run):
    run("train - -o m", "张三 B-PER\n在 O\n北京 B-LOC\n大学 I-LOC\n\n" * 5)
    assert run("tag m --format segmented", "张三 在  北京 大学").out == (
        "1\t0\t2\tPER\t张三\n1\t6\t11\tLOC\t北京 大学\n"
    )


def test_an_empty_token_has_no_span(run):
    record = json.loads(run("tag pos.model --format jsonl", '{"tokens": ["a", ""]}').out)
    assert [span["text"] for span in record["spans"]] == ["a"]


def test_tagged_csv_can_be_scored(run):
    rows = "Sentence #,Word,Tag\nS 1,李,B-PER\n,四,I-PER\n,来,O\nS 2,北,B-LOC\n,京,I-LOC\n"
    tagged = run("tag ner.model --format csv", rows).out
    assert tagged.startswith("S 1\t李\tB-PER\tB-PER\nS 1\t四\t")
    assert run("eval - --json", tagged).out == run("eval ner.model - --json", rows).out


def test_an_extension_that_tag_cannot_write_is_pointed_out(run):
    assert "out.csv will not be in the format csv" in run("tag ner.model ner.conll -o out.csv").err
    assert run("tag ner.model ner.conll -o out.txt").err == ""


def test_offsets_index_the_line_as_it_is(run):
    lines = ["\u3000 张三在北京 ", "", "𠮷了李四来了"]
    records = list(map(json.loads, run("tag ner.model --to jsonl", "\r\n".join(lines)).out.splitlines()))
    assert [(record["line"], record["text"]) for record in records] == list(enumerate(lines, 1))
    found = [
        (r["text"][e["start"] : e["end"]], e["text"], e["start"]) for r in records for e in r["entities"]
    ]
    assert found[:2] == [("张三", "张三", 2), ("北京", "北京", 5)] and found[-1] == ("李四", "李四", 2)
    expected = crfcore.load("ner.model").predict_spans(["张三在北京"])[0][0].probability
    assert records[0]["entities"][0]["probability"] == pytest.approx(expected, abs=1e-6)
    assert run("tag words.model", " Ann \t Lee's dog.").out == "1\t1\t10\tPER\tAnn \\t Lee\n"


def test_default_outputs(run):
    assert run("tag zh.model", "我们在看书\n\n他 在图书馆\n").out == "我们 在 看书\n\n他 在 图书馆\n"
    assert run("tag pos.model", "The dog runs").out == "The\tDET\ndog\tNOUN\nruns\tVERB\n\n"
    assert (
        run("tag chunks.model --format conll", "Cats NNS\neat VBP").out
        == "Cats\tNNS\tB-NP\neat\tVBP\tB-VP\n\n"
    )
    assert run("tag items.model", "A\tw\\:a\n\tw\\:b\n").out == "A\tA\n\tB\n\n"
    assert (
        json.loads(run("tag ner.model --format jsonl", '{"text": "李四来了"}').out)["entities"][0]["end"] == 2
    )
    run("tag ner.model -o out.jsonl.gz", "李四来了")
    assert read_jsonl("out.jsonl.gz")[1] == [["B-PER", "I-PER", "O", "O"]]
    assert run("tag ner.model", "").out == ""


def test_plain_labels_get_marginals(run):
    spans = json.loads(run("tag pos.model --to jsonl", "The  dog").out)["spans"]
    marginals = crfcore.load("pos.model").predict_marginals_single(["The", "dog"])
    assert [(span["start"], span["end"], span["label"]) for span in spans] == [(0, 3, "DET"), (5, 8, "NOUN")]
    assert spans[1]["probability"] == pytest.approx(marginals[1]["NOUN"], abs=1e-6)


def test_nbest(run):
    ranked = crfcore.load("ner.model").predict_nbest(["李四来"], 3)[0]
    record = json.loads(run("tag ner.model --nbest 3 --to jsonl", "李四来").out)
    assert [c["probability"] for c in record["nbest"]] == pytest.approx([p for _, p in ranked], rel=1e-5)
    run("tag ner.model --nbest 3 -o out.conll", "李四来\n\n")
    assert read_conll("out.conll")[1] == [labels for labels, _ in ranked]
    assert run("tag ner.model --nbest 3", "李四来").out.startswith("1\t0\t2\tPER\t李四\t1\t0.")
    assert run("tag zh.model --nbest 2", "我们").out.splitlines()[1].endswith("\t我 们")


@pytest.mark.parametrize("to", ["", "--to columns", "--to highlight"])
def test_a_terminal_gets_colour_but_no_control_codes_from_the_text(run, monkeypatch, to):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = run(f"tag ner.model {to}", "张三在北京\x1b]0;x\x07").out
    assert "\\x1b" in out and "\x07" not in out
    assert ("\x1b[" in out) == (to != "--to columns")


@pytest.mark.parametrize("arguments", ["", "--to jsonl", "--format conll"])
def test_output_does_not_depend_on_the_blocks(run, monkeypatch, arguments):
    data = NER * 9 if "conll" in arguments else "张三在北京\n\n李四来了\n" * 9
    whole = run(f"tag ner.model {arguments}", data).out
    monkeypatch.setattr(text, "BLOCK_BYTES", 11)
    assert run(f"tag ner.model {arguments}", data).out == whole


def test_an_endless_line_is_refused(run, monkeypatch):
    monkeypatch.setattr(corpus_module, "MAX_STREAMED", 100)
    assert "line 2: more than 100 characters" in run("tag ner.model", "好\n" + "好" * 500, status=1).err


@pytest.mark.parametrize(
    ("format", "row"), [("conll", "a\n"), ("conllu", "{}\ta" + "\t_" * 8 + "\n"), ("csv", "7,a\n")]
)
def test_an_endless_sequence_is_refused(run, monkeypatch, format, row):
    monkeypatch.setattr(corpus_module, "MAX_STREAMED", 100)
    data = "sentence_id,token" * (format == "csv") + "\n" + "".join(map(row.format, range(1, 102)))
    err = run(f"tag pos.model --format {format}", data, status=1).err
    assert "line 2: a sequence of more than 100 tokens" in err


@pytest.mark.parametrize("format", ["conllu", "csv"])
def test_output_does_not_depend_on_the_batches(run, monkeypatch, format):
    run(f"convert ner.conll data.{format}")
    whole = run(f"tag ner.model data.{format} --to jsonl").out
    monkeypatch.setattr(text, "BLOCK_BYTES", 11)
    monkeypatch.setattr("crfcore.io.csv_table._BATCH_ROWS", 3)
    assert run(f"tag ner.model data.{format} --to jsonl").out == whole
    assert whole.count("\n") == 12


def test_encodings_and_gzip(run):
    Path("gb.bio.gz").write_bytes(gzip.compress(NER.encode("gb18030")))
    assert "gb.bio.gz, line 1: this is not utf-8 text; name its encoding with --encoding" in (
        run("eval ner.model gb.bio.gz", status=1).err
    )
    assert run("tag ner.model gb.bio.gz --encoding gb18030").out.startswith("张\tB-PER\tB-PER\n")


def test_columns_read_as_raw_text_are_pointed_out(run):
    assert "add --format conll" in run("tag ner.model", NER).err


def test_eval_of_predictions_counts_as_conlleval(run):
    rows = "a B-X I-X\nb I-X I-X\nc O O\nd B-Y O\n"
    result = json.loads(run("eval - --json", rows).out)
    assert (result["precision"], result["recall"], result["token_accuracy"]) == (1, 0.5, 0.5)
    assert json.loads(run("eval - --json --strict", rows).out)["f1"] == 0
    assert "entity F1 0.6667" in run("eval -", rows).out
    swapped = json.loads(run("eval - --json --label-column 3 --predicted-column 2", rows).out)
    assert (swapped["precision"], swapped["recall"]) == (0.5, 1)
    plain = run("eval -", "a N N\nb V N\n" * 6).out
    assert "token accuracy 0.5000" in plain and "entity" not in plain


@pytest.mark.parametrize(
    ("rows", "last_line"),
    [
        ("a I-X I-X\nb O O\nc I-X I-X\nd I-X B-X\n", "entity F1 0.4000 (strict, IOB1)"),
        ("a S-X S-X\nb B-X B-X\nc E-X M-X\nd O E-X\n", "entity F1 0.5000 (strict, BMES)"),
    ],
)
def test_predictions_settle_a_strict_scheme_that_the_gold_leaves_open(run, rows, last_line):
    assert run("eval - --strict", rows).out.splitlines()[-1] == last_line


def test_eval_finds_the_models_column(run):
    rows = "1 Ann B-NP B-PER x\n2 Lee I-NP I-PER x\n3 . O O x\n"
    direct = run("eval words.model - --json", rows).out
    assert json.loads(direct)["f1"] == 1
    assert run("eval - --json", run("tag words.model --format conll", rows).out).out == direct


def test_eval_html(run):
    run("eval - --html page.html", "<b> B-X O\n")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_convert_there_and_back(run):
    run("convert ner.conll a.csv --scheme BIOES")
    assert "E-PER" in Path("a.csv").read_text(encoding="utf-8")
    run("convert a.csv -o a.jsonl --to doccano")
    run("convert a.jsonl a.conllu")
    assert read_conllu("a.conllu") == read_conll("ner.conll")
    assert run("convert - --to segmented", WORDS).out == "Ann Lee 's dog .\nin New York .\n"
    assert run("convert zh.seg --to conll --scheme BIO").out.startswith("我\tB\n们\tI\n在\tB\n")


def test_convert_reports_what_a_scheme_changes(run):
    assert "1 merged" in run("convert - --scheme IO", "a B-X\nb B-X\n").err
    mended = run("convert - --scheme BIO", "a B-X\nb E-X\nc S-X\nd B-X\n\ne S-X\n")
    assert "1 of 4 gold entities is ill-formed" in mended.err and mended.out.count("B-X") == 4


def test_inspect(run):
    crf = crfcore.load("ner.model")
    out = run("inspect ner.model --top 1").out
    (attribute, _), weight = max(crf.state_features_.items(), key=lambda item: item[1])
    assert f"{weight:+.3f}" in out and attribute in out
    assert f"{max(crf.transition_features_.values()):+.3f}" in out and "characters" in out
    features = run("inspect ner.model --label B-LOC").out.partition("Strongest")[2]
    assert "B-LOC" in features and "PER" not in features
    Path("t").write_text(run("inspect ner.model --template").out)
    run("train ner.conll -o m --template t")
    assert crfcore.load("m").state_features_ == crf.state_features_


def test_inspect_lists_the_certain_transitions_of_an_hmm(run):
    run("train - -o m --model hmm --set smoothing=0", "a X\nb Y\n\n" * 3)
    assert "Likeliest transitions, by probability\n1.0000  X  ->  Y\n" in run("inspect m").out


def test_inspect_blames_a_limit_only_if_one_was_set(run):
    assert "iterations, the default number" in run("inspect ner.model").out
    run("train ner.conll -o m --max-iterations 1")
    assert "1 iteration, stopped by max_iterations" in run("inspect m").out


def test_eval_says_when_the_types_have_other_names(run):
    assert "no entity type" not in run("eval ner.model ner.conll").err
    Path("other.conll").write_text(NER.replace("PER", "person").replace("LOC", "location"), "utf-8")
    assert "(location, person) is one of the model's (LOC, PER)" in run("eval ner.model other.conll").err
    columns = "Ann B-person B-PER\nran O O\n"
    assert "(person) is one of those predicted (PER)" in run("eval -", columns).err


def test_few_sequences_give_no_interval(run):
    sentence = "张 B-PER\n三 I-PER\n来 O\n\n"
    Path("one.conll").write_text(sentence, "utf-8")
    out = run("eval ner.model ner.model one.conll --html one.html").out
    assert "interval" not in out + Path("one.html").read_text("utf-8") and "1 sequence, 3 tokens" in out
    assert "interval" not in json.loads(run("eval ner.model one.conll --json").out)
    assert "interval" not in run("train - -o m --cv 2", sentence * 9).out
    assert "95% interval" in run("eval ner.model -", sentence * 10).out


def test_compare_under_schemes(run):
    write_conll("adjacent.conll", ["张三李四来"] * 9, [["B-P", "I-P", "B-P", "I-P", "O"]] * 9)
    command = "compare adjacent.conll adjacent.conll --models crf --schemes"
    rows = json.loads(run(f"{command} --json").out)
    assert [(row["scheme"], row["labels"], row["f1"]) for row in rows] == [
        ("IO", 2, 0),
        ("BIO", 3, 1),
        ("BIOES", 3, 1),
    ]
    assert all(row["model_bytes"] > 0 and row["tokens_per_second"] > 0 for row in rows)
    assert "entity F1" not in run("compare pos.conll pos.conll --models crf").out


def test_compare_without_torch(run, monkeypatch):
    monkeypatch.setattr("crfcore.cli.compare.find_spec", lambda name: None)
    result = run("compare ner.conll ner.conll")
    assert "pip install torch" in result.err
    assert [line.split()[0] for line in result.out.splitlines()] == ["model", "hmm", "crf"]


@pytest.mark.parametrize(
    ("command", "stdin", "message"),
    [
        ("train missing.conll -o m", "", "missing.conll: No such file"),
        ("train ner.conll -o ner.conll", "", "also an input"),
        ("train ner.conll -o nowhere/m", "", "no such folder"),
        ("train ner.conll -o .", "", "is a folder"),
        ("train - -o ner.model", "a O\nb O\n", "every label is 'O'"),
        ("train - -o ner.model", NER + "好\n", "standard input, line 12: 1 column"),
        ("train - -o m", "EU NNP B-NP B-ORG\n", "--label-column 4"),
        ("train ner.conll -o ner.model --c2 -1", "", "c2 must be"),
        ("train ner.conll -o m --set colour=red", "", "no parameter colour"),
        ("train pos.conll -o m --scheme BIO", "", "mark no entities"),
        ("train ner.conll -o m --dev pos.conll", "", "plain labels on words"),
        ("train - -o m --tune", NER, "too few"),
        ("train ner.conll -o m --model hmm --c2 1", "", "hmm has no parameter c2"),
        ("train items.crfsuite -o m --model hmm", "", "takes tokens"),
        ("tag ner.conll", "", "not a model file"),
        ("tag chunks.model", "The dog sleeps", "takes 2 columns"),
        ("tag chunks.model --format conll", "The B-NP\n", "takes 2 input column(s)"),
        ("tag ner.model --format csv --to csv", "sent_id,word\n1,张三\n", "labels characters"),
        ("tag ner.model --tokens words", "", "does not apply"),
        ("tag ner.model --to words", "", "needs a segmentation model"),
        ("tag items.model --format text", "", "takes attributes"),
        ("tag ner.model -o ner.model", "", "also an input"),
        ("eval ner.model", "", "is a model"),
        ("eval chunks.conll", "", "found no gold labels"),
        ("eval words.model pos.conll", "", "has labels such as 'DET'"),
        ("eval items.model items.crfsuite --html page.html", "", "--html needs tokens"),
        ("inspect ner.model --label X", "", "no label 'X'"),
        ("convert ner.conll --to crfsuite", "", "holds attributes"),
        ("convert chunks.conll a.conllu", "", "--feature-columns none"),
        ("convert ner.conll ner.conll", "", "also an input"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_an_error_is_one_line_and_changes_nothing(run, command, stdin, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    last = run(command, stdin, status=1).err.splitlines()[-1]
    assert last.startswith("crfcore: error: ") and message in last
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="there, EINVAL is how a closed pipe shows")
def test_a_failed_write_is_not_taken_for_a_closed_pipe(run, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", refuse)
    assert "Invalid argument" in run("train ner.conll -o m", status=1).err


@pytest.mark.parametrize("command", ["fit", "train a", "tag m --nbest 0", "train a -o m --label-column 0"])
def test_misuse_is_one_line(run, command):
    assert run(command, status=2).err.count("\n") == 1


def start(*arguments, **keywords):
    root = str(Path(crfcore.__file__).parents[1])
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(arguments, env=os.environ | {"PYTHONPATH": root}, **streams | keywords)


def test_tag_answers_each_line_and_loads_no_heavy_library(models):
    script = (
        "import sys; from crfcore.cli import main; main(sys.argv[1:]); "
        "print({'sklearn', 'scipy', 'torch', 'tqdm'} & set(sys.modules))"
    )
    with start(sys.executable, "-c", script, "tag", models / "ner.model") as process:
        process.stdin.write("李四来了\n".encode())
        process.stdin.flush()
        assert process.stdout.readline().decode() == "1\t0\t2\tPER\t李四\n"
        assert process.communicate()[0].strip() == b"set()"


def test_tag_survives_a_closed_pipe(models, tmp_path):
    (tmp_path / "long.txt").write_text("张三在北京\n" * 100_000, encoding="utf-8")
    with start(*COMMAND, "tag", models / "ner.model", tmp_path / "long.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_training_goes_on_when_nobody_reads_the_messages(tmp_path):
    with start(*COMMAND, "train", "-", "-o", tmp_path / "m") as process:
        process.stderr.close()
        process.stdin.write(NER.encode())
    assert process.returncode == 0
    assert crfcore.load(tmp_path / "m").scheme == "BIO"


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_an_interrupt_leaves_the_old_model(models, tmp_path):
    # The signal comes from within training, so the test depends on no timing.
    script = (
        "import os, signal, sys, tqdm; from crfcore.cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "tqdm.tqdm.update = lambda *_: os.kill(os.getpid(), signal.SIGINT); "
        "sys.exit(main(sys.argv[1:]))"
    )
    (tmp_path / "m").write_bytes(b"old")
    with start(sys.executable, "-c", script, "train", models / "ner.conll", "-o", tmp_path / "m") as process:
        assert process.communicate()[1].endswith(b"crfcore: interrupted\n")
    assert process.returncode == 130
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
