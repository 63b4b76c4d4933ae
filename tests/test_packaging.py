"""What an installed crfcore must hold, found by looking, so that new modules are covered by themselves."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import crfcore
from crfcore._kernels import AVAILABLE
from crfcore.io import read_conll

PACKAGE = Path(crfcore.__file__).parent
EXAMPLES = Path(__file__).parents[1] / "examples"
COMPILED = sorted(PACKAGE.rglob(f"*{EXTENSION_SUFFIXES[0]}"))


def module_name(path):
    return ".".join([*path.parent.relative_to(PACKAGE.parent).parts, path.name.partition(".")[0]])


TOO_NEW = {"avx2", "avx512"} - set(AVAILABLE)
RUNNABLE = [name for name in map(module_name, COMPILED) if not any(f".{b}_" in name for b in TOO_NEW)]


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


def test_the_kernels_are_built_for_each_instruction_set_and_precision():
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    names = {module_name(path) for path in COMPILED}
    for backend, bits in product(["baseline", "avx2", "avx512"] if x86 else ["baseline"], [32, 64]):
        assert f"crfcore._kernels.{backend}_float{bits}" in names


def test_the_package_is_typed():
    assert (PACKAGE / "py.typed").exists()
    stubs = {module_name(path) for path in PACKAGE.rglob("*.pyi")}
    assert {module_name(path) for path in COMPILED} - stubs == {"crfcore._cython_support"}


def test_the_package_holds_no_generated_c():
    assert not list(PACKAGE.rglob("*.c"))


def test_every_module_imports_unless_its_extra_is_missing():
    for name in [*map(module_name, PACKAGE.rglob("*.py")), *RUNNABLE]:
        try:
            if not name.endswith("__main__"):
                import_module(name.removesuffix(".__init__"))
        except ImportError as error:
            missing = (error.name or getattr(error.__cause__, "name", None) or "").partition(".")[0]
            assert missing in ("torch", "matplotlib", "dask", "distributed"), error


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    code = """if True:
        import contextlib, sys
        for name in sys.argv[1:]:
            with contextlib.suppress(ImportError):  # of an extra; the test above allows no other
                __import__(name)
        print(sys._is_gil_enabled())
    """
    result = python(code, *RUNNABLE)
    assert result.stdout.strip() == "False", result.stderr


def test_the_installed_command_names_the_version_and_the_backend():
    command = shutil.which("crfcore", path=sysconfig.get_path("scripts"))
    if not command:
        pytest.skip("needs crfcore installed by pip")
    printed = subprocess.run([command, "--version"], capture_output=True, text=True, check=True).stdout
    assert printed == f"crfcore {crfcore.__version__} ({crfcore.backend()})\n"


def test_the_best_backend_is_the_default_and_an_unknown_one_is_refused():
    code = "import crfcore; print(crfcore.backend())"
    assert python(code, CRFCORE_BACKEND="").stdout.strip() == AVAILABLE[0]
    assert "CRFCORE_BACKEND is 'sse9'" in python(code, CRFCORE_BACKEND="sse9").stderr


@pytest.mark.parametrize("estimator", ["CRF", "HMM"])
@pytest.mark.parametrize("backend", AVAILABLE)
def test_a_model_saved_on_one_backend_gives_the_same_labels_on_another(estimator, backend, tmp_path):
    code = """if True:
        import sys, numpy, crfcore
        estimator, examples, folder = sys.argv[1:]
        model = getattr(crfcore, estimator)().fit(*crfcore.io.read_conll(f"{examples}/ner.train.conll"))
        model.save(f"{folder}/ner.model")
        X, _ = crfcore.io.read_conll(f"{examples}/ner.test.conll")
        numpy.savez(
            f"{folder}/answers.npz",
            backend=crfcore.backend(),
            labels=[label for labels in model.predict(X) for label in labels],
            marginals=numpy.concatenate(list(model.predict_proba(X))),
        )
    """
    result = python(code, estimator, EXAMPLES, tmp_path, CRFCORE_BACKEND=backend)
    assert result.returncode == 0, result.stderr
    model, (X, _) = crfcore.load(tmp_path / "ner.model"), read_conll(EXAMPLES / "ner.test.conll")
    with np.load(tmp_path / "answers.npz") as there:
        assert there["backend"] == backend
        assert [label for labels in model.predict(X) for label in labels] == there["labels"].tolist()
        np.testing.assert_allclose(
            np.concatenate(list(model.predict_proba(X))), there["marginals"], atol=1e-9
        )
