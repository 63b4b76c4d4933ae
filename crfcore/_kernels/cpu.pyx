"""The CPU check. It is built for the baseline, because merely importing AVX2 code can kill the process."""

from crfcore._kernels.simd cimport cpu_has_avx2


def has_avx2():
    return cpu_has_avx2()
