"""The CPU check. It is built for the baseline, because merely importing AVX code can kill the process."""

from crfcore._kernels.simd cimport cpu_level


def supported():
    """The backends that this processor runs, the widest first."""
    return ("avx512", "avx2", "baseline")[2 - cpu_level():]
