"""Builds the Cython modules: the kernels once for each instruction set and precision, the others once."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("crfcore/_kernels")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


def sources():
    yield KERNELS / "cpu.pyx"
    yield from KERNELS.glob("baseline_*.pyx")
    if sysconfig.get_platform().endswith(("x86_64", "amd64")):
        yield from KERNELS.glob("avx2_*.pyx")
    yield from (path for path in Path("crfcore").rglob("*.pyx") if path.parent != KERNELS)


def extension(path):
    return Extension(
        ".".join(path.with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        define_macros=[("CRFCORE_FLOAT32", "1")] if path.stem.endswith("float32") else [],
    )


class BuildExtensions(build_ext):
    def build_extensions(self):
        msvc = self.compiler.compiler_type == "msvc"
        for module in self.extensions:
            module.extra_compile_args = ["/O2"] if msvc else ["-O3", "-g0"]
            if ".avx2_" in module.name:
                module.extra_compile_args += ["/arch:AVX2"] if msvc else ["-mavx2", "-mfma"]
        super().build_extensions()

    def run(self):
        super().run()
        if not self.inplace:  # Python started in the checkout finds the source folder first
            self.copy_extensions_to_source()


setup(
    ext_modules=cythonize(
        [extension(path) for path in sorted(sources())], build_dir="build", compiler_directives=DIRECTIVES
    ),
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
