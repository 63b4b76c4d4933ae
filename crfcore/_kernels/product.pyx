# Small matrix products in register tiles. A step of each recursion over the lattice is one of these:
#
#     out[r, j] = sum over k of a[r][k * a_step] * b[k, j]        (forward, backward, expected counts)
#     out[r, j] = max over k of a[r][k * a_step] + b[k, j]        (Viterbi)
#
# Each output adds its terms in one fixed order, so a row's result does not depend on the rows beside it. The
# order is downwards: rare labels have high numbers, and float32 would drop small terms that came last.

cdef enum:
    ROWS = 4  # with three vectors across, a tile fills twelve of x86's sixteen registers


cdef inline void tile(
    real** out, real** a, Py_ssize_t a_step, const real* b, Py_ssize_t depth, Py_ssize_t width,
    Py_ssize_t column, int n_rows, int n_vectors, bint max_plus,
) noexcept nogil:
    cdef vec[ROWS][6] total
    cdef vec factor, term
    cdef Py_ssize_t k
    cdef int r, v
    for r in range(n_rows):
        for v in range(n_vectors):
            total[r][v] = v_all(-INFINITY if max_plus else 0)
    for k in range(depth - 1, -1, -1):
        for r in range(n_rows):
            factor = v_all(a[r][k * a_step])
            for v in range(n_vectors):
                term = v_load(b + k * width + column + v * LANES)
                if max_plus:
                    total[r][v] = v_max(total[r][v], v_add(factor, term))
                else:
                    total[r][v] = v_fma(factor, term, total[r][v])
    for r in range(n_rows):
        for v in range(n_vectors):
            v_store(out[r] + column + v * LANES, total[r][v])


cdef inline void tiles(
    real** out, real** a, Py_ssize_t a_step, const real* b, Py_ssize_t depth, Py_ssize_t width,
    int n_rows, bint max_plus,
) noexcept nogil:
    cdef Py_ssize_t column = 0, left = width // LANES, n
    while left:
        if n_rows == 1 and left >= 6:
            n = 6
            tile(out, a, a_step, b, depth, width, column, 1, 6, max_plus)
        elif n_rows == 1 and left >= 4:
            n = 4
            tile(out, a, a_step, b, depth, width, column, 1, 4, max_plus)
        elif left == 3 or left > 4:
            n = 3
            tile(out, a, a_step, b, depth, width, column, n_rows, 3, max_plus)
        elif left > 1:
            n = 2
            tile(out, a, a_step, b, depth, width, column, n_rows, 2, max_plus)
        else:
            n = 1
            tile(out, a, a_step, b, depth, width, column, n_rows, 1, max_plus)
        column += n * LANES
        left -= n


cdef inline void any_product(
    real** out, real** a, Py_ssize_t a_step, const real* b, Py_ssize_t depth, Py_ssize_t width,
    Py_ssize_t n_rows, bint max_plus,
) noexcept nogil:
    # `out` and `a` have room for ROWS pointers; a part-filled tile repeats its first row.
    cdef Py_ssize_t r
    if n_rows == 1:
        tiles(out, a, a_step, b, depth, width, 1, max_plus)
        return
    for r in range(n_rows, ROWS):
        out[r], a[r] = out[0], a[0]
    tiles(out, a, a_step, b, depth, width, ROWS, max_plus)


cdef void sum_product(
    real** out, real** a, Py_ssize_t a_step, const real* b, Py_ssize_t depth, Py_ssize_t width,
    Py_ssize_t n_rows,
) noexcept nogil:
    any_product(out, a, a_step, b, depth, width, n_rows, False)


cdef void max_plus_product(
    real** out, real** a, const real* b, Py_ssize_t depth, Py_ssize_t width, Py_ssize_t n_rows,
) noexcept nogil:
    any_product(out, a, 1, b, depth, width, n_rows, True)


cdef fused total_t:
    float
    double


cdef void add_product(
    total_t* out, Py_ssize_t n_rows, Py_ssize_t width, const real* a, Py_ssize_t row_step, Py_ssize_t a_step,
    const real* b, Py_ssize_t depth, real* scratch,
) noexcept nogil:
    # out[i, j] += sum over k of a[i * row_step + k * a_step] * b[k, j], with ROWS rows of scratch.
    # Slices of k keep b in the cache and float32 sums short.
    cdef real* sums[ROWS]
    cdef real* rows[ROWS]
    cdef Py_ssize_t i, j, k, r, n, size = max(32, min(256, 16384 // width))
    k = 0
    while k < depth:
        i = 0
        while i < n_rows:
            n = min(<Py_ssize_t>ROWS, n_rows - i)
            for r in range(n):
                sums[r], rows[r] = scratch + r * width, <real*>a + (i + r) * row_step + k * a_step
            sum_product(sums, rows, a_step, b + k * width, min(size, depth - k), width, n)
            for j in range(n * width):
                out[i * width + j] += scratch[j]
            i += n
        k += size


def multiply_add(real[:, ::1] out, const real[:, :] a, const real[:, ::1] b):
    """out += a @ b, where rows of `b` and `out` are padded. Unlike BLAS, it stays on the calling thread."""
    cdef Arena arena = Arena()
    cdef real* scratch = arena.reals(ROWS * b.shape[1])
    cdef Py_ssize_t row_step = a.strides[0] // sizeof(real), step = a.strides[1] // sizeof(real)
    cdef Py_ssize_t n = a.shape[0], depth = a.shape[1], width = b.shape[1]
    with nogil:
        if sizeof(real) == 4:
            add_product(<float*>&out[0, 0], n, width, &a[0, 0], row_step, step, &b[0, 0], depth, scratch)
        else:
            add_product(<double*>&out[0, 0], n, width, &a[0, 0], row_step, step, &b[0, 0], depth, scratch)
