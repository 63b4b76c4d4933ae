"""Builds the Cython modules: the kernels once for each instruction set and precision, the others once.

CRFCORE_CHECKED=1 makes a checked build, for sanitizers and fuzzing: see docs/contributing.md.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("crfcore/_kernels")
SHARED = "crfcore._cython_support"  # Cython's memoryview and function code, held once for all modules
TARGET = sysconfig.get_platform()
UNIVERSAL = TARGET.endswith("universal2")  # python.org's macOS builds compile for x86-64 and arm64 at once
CHECKED = os.environ.get("CRFCORE_CHECKED") == "1"
INSTRUCTIONS = {  # for MSVC, and for the other compilers
    "avx2": (["/arch:AVX2"], ["-mavx2", "-mfma"]),
    "avx512": (["/arch:AVX512"], ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]),
}
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


def sources():
    yield KERNELS / "cpu.pyx"
    yield from KERNELS.glob("baseline_*.pyx")
    if UNIVERSAL or TARGET.endswith(("x86_64", "amd64")):
        yield from KERNELS.glob("avx*.pyx")
    yield from (path for path in Path("crfcore").rglob("*.pyx") if path.parent != KERNELS)


def extension(path):
    return Extension(
        ".".join(path.with_suffix("").parts),
        [path.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        define_macros=[("CRFCORE_FLOAT32", "1")] if path.stem.endswith("float32") else [],
    )


def leave_addresses_unchecked():
    """`&view[0]` of an empty view reads nothing, yet Cython checks it, and has no directive to say otherwise.

    What is read through such a pointer is AddressSanitizer's to check.
    """
    from Cython.Compiler.ExprNodes import AmpersandNode

    generate = AmpersandNode.generate_evaluation_code

    def generate_unchecked(node, code):
        directives = code.globalstate.directives
        code.globalstate.directives = {**directives, "boundscheck": False}
        generate(node, code)
        code.globalstate.directives = directives

    AmpersandNode.generate_evaluation_code = generate_unchecked


def translated_extensions():
    """The modules with their C written under build/. Cython goes by file times and misses new options."""
    options = {"compiler_directives": DIRECTIVES, "shared_utility_qualified_name": SHARED}
    if CHECKED:
        leave_addresses_unchecked()
        options["compiler_directives"] = {**DIRECTIVES, "show_performance_hints": False}
    wanted, record = repr(options), Path("build/cython-options.txt")
    changed = not record.exists() or record.read_text() != wanted
    if changed:
        record.unlink(missing_ok=True)
    modules = [*map(extension, sorted(sources())), Extension(SHARED, [])]
    modules = cythonize(modules, build_dir="build", force=changed, **options)
    record.write_text(wanted)
    return modules


def flags(msvc, module):
    """Never fast-math, since constraints are -inf, and never the build machine's own instruction set."""
    for_msvc, for_others = INSTRUCTIONS.get(module.rpartition(".")[2].partition("_")[0], ([], []))
    if msvc:
        return ["/O2", *for_msvc]
    chosen = ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
    for flag in for_others:
        chosen += ["-Xarch_x86_64", flag] if UNIVERSAL else [flag]
    return chosen


class BuildExtensions(build_ext):
    def build_extensions(self):
        msvc = self.compiler.compiler_type == "msvc"
        if msvc and not self.compiler.initialized:  # the parallel builds would race to do this
            self.compiler.initialize()
        for module in self.extensions:
            module.extra_compile_args = flags(msvc, module.name)
        super().build_extensions()

    def run(self):
        super().run()
        if not self.inplace:  # Python started in the checkout finds the source folder first
            self.copy_extensions_to_source()


setup(
    ext_modules=translated_extensions(),
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
