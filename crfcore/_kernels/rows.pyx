# Rows of scores, padded to a whole number of vectors, and elementwise operations on them.

dtype = np.dtype(np.float32 if sizeof(real) == 4 else np.float64)
cdef object new_array = np.empty, INT32 = np.dtype(np.int32)

cdef enum:
    CACHE_LINE = 64
    LARGE_BLOCK = 1 << 22  # bytes; from here on NumPy asks for huge pages, which spares most page faults


cpdef inline Py_ssize_t padded(Py_ssize_t n_labels) noexcept nogil:
    """The width of a row that holds `n_labels` scores."""
    return (n_labels + LANES - 1) // LANES * LANES


cpdef empty(Py_ssize_t n_rows, Py_ssize_t width):
    """An uninitialised matrix; one that is large enough to gain from it starts on a cache line."""
    cdef Py_ssize_t size = n_rows * width
    if size < 4096:
        return new_array((n_rows, width), dtype)
    memory = new_array(size + CACHE_LINE, dtype)
    cdef real[::1] view = memory
    cdef Py_ssize_t skip = <real*>aligned(&view[0]) - &view[0]
    return memory[skip:skip + size].reshape(n_rows, width)


cdef inline void* aligned(void* address) noexcept nogil:
    return <void*>((<size_t>address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


@cython.final
@cython.internal
@cython.no_gc
cdef class Arena:
    """Owns uninitialised, aligned blocks of scratch memory, and frees them together."""

    cdef void** newest  # each block starts with a pointer to the one before
    cdef object arrays  # the large blocks, as nested pairs

    cdef void* take(self, Py_ssize_t size) except NULL:
        cdef real[::1] large
        if size >= LARGE_BLOCK:
            large = new_array(size // sizeof(real) + CACHE_LINE, dtype)
            self.arrays = large.base, self.arrays
            return aligned(&large[0])
        cdef void** block = <void**>malloc(size + 2 * CACHE_LINE)
        if block == NULL:
            raise MemoryError(f"cannot allocate {size} bytes")
        block[0] = self.newest
        self.newest = block
        return aligned(block + 1)

    cdef real* reals(self, Py_ssize_t n) except NULL:
        return <real*>self.take(n * sizeof(real))

    def __dealloc__(self):
        cdef void** block
        while self.newest != NULL:
            block, self.newest = self.newest, <void**>self.newest[0]
            free(block)


cdef inline vec v_exp(vec x, real cutoff) noexcept nogil:
    # exp(x) = 2^k exp(r) for x = k log 2 + r, with a Taylor series in |r| <= (log 2) / 2.
    # Gives 0 for NaN and for x <= cutoff, which must keep the result a normal number.
    cdef vec rounder = v_all(BY_PRECISION(12582912.0 + 127, 6755399441055744.0 + 1023))  # and exponent bias
    cdef vec biased = v_fma(x, v_all(1.4426950408889634), rounder)
    cdef vec k = v_sub(biased, rounder)
    cdef vec r = v_fma(k, v_all(2.1219444005469058e-4), v_fma(k, v_all(-0.693359375), x))
    cdef vec series = v_all(1.0 / 720)
    if sizeof(real) == 8:
        series = v_fma(v_all(1.0 / 479001600), r, v_all(1.0 / 39916800))
        series = v_fma(v_fma(series, r, v_all(1.0 / 3628800)), r, v_all(1.0 / 362880))
        series = v_fma(v_fma(series, r, v_all(1.0 / 40320)), r, v_all(1.0 / 5040))
        series = v_fma(series, r, v_all(1.0 / 720))
    series = v_fma(v_fma(series, r, v_all(1.0 / 120)), r, v_all(1.0 / 24))
    series = v_fma(v_fma(series, r, v_all(1.0 / 6)), r, v_all(0.5))
    series = v_fma(v_fma(series, r, v_all(1)), r, v_all(1))
    return v_keep(v_mul(series, v_to_exponent(biased)), x, v_all(cutoff))


cdef inline void add_row(real* out, const real* row, real factor, Py_ssize_t width) noexcept nogil:
    # out += factor * row
    cdef Py_ssize_t j = 0
    while j < width:
        v_store(out + j, v_fma(v_all(factor), v_load(row + j), v_load(out + j)))
        j += LANES


cdef inline void fill_row(real* out, real value, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j < width:
        v_store(out + j, v_all(value))
        j += LANES


def drain(real[::1] total, real[::1] part):
    """total += part, and part = 0."""
    cdef Py_ssize_t j
    with nogil:
        for j in range(total.shape[0] // LANES):
            v_store(&total[j * LANES], v_add(v_load(&total[j * LANES]), v_load(&part[j * LANES])))
            v_store(&part[j * LANES], v_all(0))
