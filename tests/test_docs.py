"""Runs each page of the manual: its ```python blocks, and the `crfcore` commands of its ```sh blocks.

Also checks that the reference has every public name, and runs the examples in their docstrings.
"""

import doctest
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

import crfcore

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHELL_LINE = re.compile(r"(?:.*\\\n)*.*\n")  # with its continuation lines
RUNS_CRFCORE = re.compile(r"(?:^|[|&;])\s*(?:\w+=\S*\s+)*(?:python -m )?crfcore\s")
OPTIONAL = {
    *("torch", "matplotlib", "dask", "distributed", "pandas", "transformers", "spacy"),
    *("sklearn_crfsuite", "pycrfsuite", "hmmlearn", "torchcrf", "seqeval"),
}

# Both commands mean the Python under test, whatever PATH holds.
SHELL_FUNCTIONS = 'python() { "$PYTHON" "$@"; }; crfcore() { python -m crfcore "$@"; }; '
RUNNER = f"""
def _shell(command):
    import shutil, subprocess
    arguments = [shutil.which("bash"), "-e", "-o", "pipefail", "-c", {SHELL_FUNCTIONS!r} + command]
    if subprocess.run(arguments).returncode:
        raise RuntimeError(command)

exec(compile(__import__("sys").stdin.buffer.read(), __import__("sys").argv.pop(), "exec"))
"""


def program(text):
    """A page as one Python program with the page's own line numbers, so that tracebacks point into it."""
    lines = [""] * text.count("\n")
    for block in FENCE.finditer(text):
        first, body = text.count("\n", 0, block.start(3)), textwrap.dedent(block[3])
        if block[2] == "python":
            lines[first : first + body.count("\n")] = body.split("\n")[:-1]
        elif block[2] == "sh":
            for line in SHELL_LINE.finditer(body):
                if RUNS_CRFCORE.search(line[0].replace("\\\n", "")):
                    lines[first + body.count("\n", 0, line.start())] = f"_shell({line[0]!r})"
    return "\n".join(lines)


def run(page, folder):
    source = program(page.read_text(encoding="utf-8"))
    if "_shell(" in source and not shutil.which("bash"):
        pytest.skip("needs bash")
    shutil.copytree(ROOT / "examples", folder / "examples")
    settings = {"PYTHON": Path(sys.executable).as_posix(), "PYTHONIOENCODING": "utf-8", "MPLBACKEND": "agg"}
    return subprocess.run(
        [sys.executable, "-c", RUNNER, str(page)],
        input=source,
        cwd=folder,
        env={**os.environ, **settings},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


@every_page
def test_page_runs(page, tmp_path):
    result = run(page, tmp_path)
    if result.returncode:
        complaints = re.findall(r"(?:No module named '|pip install \"?)(\w+)", result.stderr)
        for name in sorted(OPTIONAL.intersection(complaints)):
            if not find_spec(name):
                pytest.skip(f"needs {name}")
        pytest.fail(result.stderr, pytrace=False)


def test_the_spacy_component_stands_alone_and_survives_saving(tmp_path):
    pytest.importorskip("spacy")
    component = (ROOT / "docs/deploying.md").read_text(encoding="utf-8").partition("## A spaCy component")[2]
    checks = """
        spacy.load("pipeline").to_disk(Path("pipeline").resolve())
        copy = spacy.blank("en")
        copy.add_pipe("crfcore_ner")
        copy.from_bytes(spacy.load("pipeline").to_bytes())
        assert copy(doc.text).to_json()["ents"] == doc.to_json()["ents"]
    """
    page = tmp_path / "page.md"
    train = "```sh\ncrfcore train examples/english.conll -o ner.model\n```"
    page.write_text(f"{train}{component}```python{textwrap.dedent(checks)}```\n", encoding="utf-8")
    result = run(page, tmp_path)
    assert not result.returncode, result.stderr


@every_page
def test_page_installs_from_the_checkout_while_no_index_has_the_package(page):
    assert not re.findall(r"""pip install\s+(?:-\S+\s+)*["']?crfcore\S*""", page.read_text(encoding="utf-8"))


def test_blocks_run_in_order_until_one_fails_and_the_error_names_its_line(tmp_path):
    page = tmp_path / "page.md"
    blocks = [
        "```python\nname = 'version.txt'\n```",
        "```sh\nexit 1\ncrfcore \\\n  --version > version.txt\n```",
        "```py\nnot Python at all\n```",
        "```console\ncrfcore nonsense\n```",
        "1. A list:\n   ```python\n   print(open(name).read())\n   ```",
        "```sh\necho | crfcore nonsense | cat\n```",
        "```python\nprint('too far')\n```",
    ]
    page.write_text("\n".join(blocks) + "\n")
    result = run(page, tmp_path)
    assert result.stdout.startswith("crfcore ") and "too far" not in result.stdout
    assert result.returncode == 1 and 'page.md", line 20' in result.stderr


REFERENCE = re.findall(
    r"^\.\. auto\w+:: (\S+)$", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), re.MULTILINE
)
every_entry = pytest.mark.parametrize("entry", REFERENCE)


def resolved(entry):
    try:
        return pkgutil.resolve_name(entry)
    except ImportError as error:
        missing = (error.name or getattr(error.__cause__, "name", None) or "").partition(".")[0]
        if missing in OPTIONAL and not find_spec(missing):
            pytest.skip(f"needs {missing}")
        raise


def described(entry):
    """The names and objects that an entry of the reference shows: it, its public names, and their methods."""
    top = resolved(entry)
    named = [(entry, top)]
    if inspect.ismodule(top):
        named += [(name, getattr(top, name)) for name in top.__all__]
    for name, value in named:
        yield name, value
        for base in getattr(value, "__mro__", ()):
            if base.__module__.startswith("crfcore"):
                for key, member in vars(base).items():
                    code = getattr(member, "fget", None) or getattr(member, "__func__", member)
                    if not key.startswith("_") and inspect.isfunction(code):
                        yield f"{name}.{key}", getattr(value, key)


def test_the_reference_has_every_public_name():
    stand_ins = ["compat.pycrfsuite", "compat.hmmlearn.hmm"]
    assert len(list(pkgutil.iter_modules(crfcore.compat.__path__))) == len(stand_ins)
    public = {*crfcore.__all__, *crfcore._HOMES, *crfcore._SUBMODULES, *stand_ins} - {"compat"}
    assert {f"crfcore.{name}" for name in public} <= set(REFERENCE)


@every_entry
def test_public_names_have_docstrings(entry):
    """A value, which can have none of its own, is named in its module's."""

    def is_described(name, value):
        if inspect.isclass(value) or inspect.ismodule(value):
            return value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(")  # a named tuple's
        if inspect.isroutine(value) or isinstance(value, property):
            return inspect.getdoc(value)
        return f"`{name}`" in resolved(entry).__doc__

    assert [name for name, value in described(entry) if not is_described(name, value)] == []


@every_entry
def test_examples_in_docstrings_run(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for name, value in described(entry):
        if ">>>" in (value.__doc__ or ""):
            names = dict(vars(inspect.getmodule(value) or crfcore))
            example = doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, 0)
            assert not doctest.DocTestRunner().run(example).failed


def test_the_readme_leads_to_every_page():
    manual = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in manual] == []
