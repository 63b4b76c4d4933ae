"""Builds the Cython modules."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

extensions = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=["-O3", "-g0"])
    for path in sorted(Path("crfcore").rglob("*.pyx"))
]
directives = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=directives) if extensions else []
)
