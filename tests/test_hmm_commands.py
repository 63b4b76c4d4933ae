"""The commands on tables of numbers, with an HMM."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crfcore
from crfcore.cli import main

STATES = np.arange(120) // 20 % 2
VALUES = np.random.default_rng(0).normal(size=(120, 2)).round(3) + 6 * STATES[:, None]
VALUES[3, 1] = np.nan
COUNTS = np.random.default_rng(0).poisson(1 + 20 * STATES[:, None], (120, 2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows(
            [header, *(["" if cell != cell else cell for cell in row] for row in rows)]
        )


def tagged(name):
    assert main(["tag", "m", name, "-o", "out.csv"]) == 0
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        return [row[-1] for row in csv.reader(file)][1:]


@pytest.mark.parametrize(("x", "emissions"), [(VALUES, None), (VALUES[:, :1], None), (COUNTS, "poisson")])
def test_without_labels_the_command_learns_as_python_does(x, emissions):
    write("x.csv", "ab"[: x.shape[1]], x.tolist())
    options = ["--emissions", emissions] if emissions else []
    assert main(["train", "x.csv", "-o", "m", "--model", "hmm", "--states", "2", *options]) == 0
    hmm = crfcore.HMM(2, emissions=emissions).fit([x])
    assert_array_equal(crfcore.load("m").transmat_, hmm.transmat_)
    assert tagged("x.csv") == list(map(str, hmm.predict_single(x)))


def test_with_labels(capsys):
    labels = [("low", "high")[state] for state in STATES]
    write("xy.csv", ["a", "b", "state"], [[*row, n] for row, n in zip(VALUES.tolist(), labels, strict=True)])
    write("x.csv", "ab", VALUES.tolist())
    options = ["--dev", "xy.csv", "--set", "covariance_type=full"]
    assert main(["train", "xy.csv", "-o", "m", "--model", "hmm", *options]) == 0
    assert crfcore.load("m").covars_[0, 0, 1] != 0
    assert tagged("x.csv") == labels
    assert main(["eval", "m", "xy.csv"]) == main(["inspect", "m"]) == 0
    assert "matrix (2)" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    ["--model hmm", "--states 2", "--model hmm --label-column none", "--model hmm --states 2 --cv 2"],
)
def test_without_labels_the_command_says_what_it_needs(options, capsys):
    write("x.csv", "ab", VALUES.tolist())
    assert main(["train", "x.csv", "-o", "m", *options.split()]) == 1
    assert "--states N" in capsys.readouterr().err


DAYS = np.datetime64("2024-01-01") + np.arange(120)
TIMES = {
    "date": [day.item().strftime("%b %d %Y") for day in DAYS],
    "day": list(map(str, DAYS)),
    "Datum": [day.item().strftime("%d.%m.%Y") for day in DAYS],
    "month": list(map(str, np.datetime64("2010-01") + np.arange(120))),
    "ts": [1_700_000_000 + n * n for n in range(120)],
    "when": [1_700_000_000_000 + 500 * n for n in range(120)],
}


@pytest.mark.parametrize("name", TIMES)
@pytest.mark.parametrize(("x", "emissions"), [(COUNTS[:, :1], "poisson"), (VALUES[:, :1], "gaussian")])
def test_a_column_of_times_is_not_input(name, x, emissions):
    write("x.csv", [name, "n"], zip(TIMES[name], x[:, 0].tolist(), strict=True))
    assert main(f"train x.csv -o m --model hmm --states 2 --emissions {emissions}".split()) == 0
    hmm = crfcore.HMM(2, emissions=emissions).fit([x])
    assert_array_equal(crfcore.load("m").transmat_, hmm.transmat_)
    assert tagged("x.csv") == list(map(str, hmm.predict_single(x)))


def test_an_amount_as_large_as_a_unix_time_is_input():
    write("x.csv", ["people", "a"], [[1_400_000_000 + n * n, a] for n, a in enumerate(VALUES[:, 0].tolist())])
    assert main(["train", "x.csv", "-o", "m", "--model", "hmm", "--states", "2"]) == 0
    assert crfcore.load("m").means_.shape == (2, 2)


@pytest.mark.parametrize(
    "options", ["--emissions poisson", "", "--set covariance_type=full", "--set n_mix=2"]
)
def test_inspect_shows_the_parameters(options, capsys):
    write("x.csv", "ab", COUNTS.tolist())
    assert main(f"train x.csv -o m --model hmm --states 2 {options}".split()) == main(["inspect", "m"]) == 0
    hmm, rows = crfcore.load("m"), list(map(str.split, capsys.readouterr().out.splitlines()))
    if "poisson" in options:
        expected = [hmm.lambdas_[1, 1]]
    elif "n_mix" in options:
        expected = [hmm.means_[1, 0, 1], hmm.covars_[1, 0, 1], hmm.weights_[1, 0]]
    else:
        expected = [hmm.means_[1, 1], hmm.covars_[1, 1, 1]]
    assert ["1", "b", *(f"{value:.6g}" for value in expected)] in rows
    assert [f"{hmm.transmat_[0, 1]:.4f}", "0", "->", "1"] in rows


def test_a_date_and_a_count_ask_for_the_number_of_states(capsys):
    write("x.csv", ["date", "count"], zip(TIMES["day"], COUNTS[:, 0].tolist(), strict=True))
    assert main(["train", "x.csv", "-o", "m", "--model", "hmm"]) == 1
    assert "--states N" in capsys.readouterr().err
