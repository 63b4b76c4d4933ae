# Gaussian log-densities of the rows of x in each state, and their moments about each state's mean.
#
# Both work on the deviations x - mean, never on expanded squares, so an offset costs no precision.
# A NaN is a missing value. With diagonal covariance its term is left out. With the precision matrix P, the
# missing deviations m are filled in with their expectation given the others, o:
#
#     d[m] = -P[m, m]^-1 P[m, o] d[o]          Cov(d[m] | d[o]) = P[m, m]^-1
#     log p(d[o]) = log p(d) - (log det P[m, m] - |m| log 2 pi) / 2

cdef enum:
    TOKEN_BLOCK = 64  # tokens whose deviations stay in the first cache; a multiple of ROWS


def diagonal_scores(
    const real[:, ::1] x, const real[:, ::1] means, const real[:, ::1] factors, const real[:, ::1] constants,
):
    """scores[t, j] = the sum over d of constants[d, j] + factors[d, j] (x[t, d] - means[d, j])^2."""
    cdef Py_ssize_t block, d, j, r, n_tokens = x.shape[0], width = means.shape[1]
    scores = empty(n_tokens, width)
    cdef real[:, ::1] out = scores
    cdef Py_ssize_t[ROWS] tokens
    cdef vec[ROWS] total
    cdef vec mean, factor, constant, deviation
    cdef real value
    with nogil:
        for block in range((n_tokens + ROWS - 1) // ROWS):
            for r in range(ROWS):
                tokens[r] = min(block * ROWS + r, n_tokens - 1)
            for j in range(width // LANES):
                for r in range(ROWS):
                    total[r] = v_all(0)
                for d in range(x.shape[1]):
                    mean = v_load(&means[d, j * LANES])
                    factor = v_load(&factors[d, j * LANES])
                    constant = v_load(&constants[d, j * LANES])
                    for r in range(ROWS):
                        value = x[tokens[r], d]
                        if value == value:
                            deviation = v_sub(v_all(value), mean)
                            total[r] = v_add(total[r], v_fma(v_mul(deviation, factor), deviation, constant))
                for r in range(ROWS):
                    v_store(&out[tokens[r], j * LANES], total[r])
    return scores


def diagonal_moments(const real[:, ::1] x, const real[:, ::1] means, const real[:, ::1] marginals):
    """moments[p, d, j] = the sum over t of marginals[t, j] (x[t, d] - means[d, j])^p, for p up to 2."""
    cdef Py_ssize_t block, t, d, j, p, n_tokens = x.shape[0], width = means.shape[1]
    cdef real[:, :, ::1] moments = np.zeros((3, x.shape[1], width), dtype)
    cdef vec[3] total
    cdef vec mean, term, deviation
    cdef real value
    with nogil:
        for block in range((n_tokens + TOKEN_BLOCK - 1) // TOKEN_BLOCK):
            for j in range(width // LANES):
                for d in range(x.shape[1]):
                    mean = v_load(&means[d, j * LANES])
                    total[0] = total[1] = total[2] = v_all(0)
                    for t in range(block * TOKEN_BLOCK, min(n_tokens, (block + 1) * TOKEN_BLOCK)):
                        value = x[t, d]
                        if value == value:
                            deviation = v_sub(v_all(value), mean)
                            term = v_load(&marginals[t, j * LANES])
                            for p in range(3):
                                total[p] = v_add(total[p], term)
                                term = v_mul(term, deviation)
                    for p in range(3):
                        add_row(&moments[p, d, j * LANES], <real*>&total[p], 1, LANES)
    return moments.base


cdef inline double invert(double* matrix, Py_ssize_t n) noexcept nogil:
    # Gauss-Jordan elimination of a positive definite matrix, in place. Returns its log-determinant.
    cdef Py_ssize_t i, j, k
    cdef double factor, log_determinant = 0
    for k in range(n):
        factor = 1 / fabs(matrix[k * n + k])
        log_determinant -= log(factor)
        matrix[k * n + k] = 1
        for j in range(n):
            matrix[k * n + j] *= factor
        for i in range(n):
            if i != k:
                factor = matrix[i * n + k]
                matrix[i * n + k] = 0
                for j in range(n):
                    matrix[i * n + j] -= factor * matrix[k * n + j]
    return log_determinant


@cython.final
@cython.internal
cdef class TokenBlock:
    """Some tokens' values in padded rows, each followed by a 1, and their deviations from one mean."""

    cdef Arena arena
    cdef Py_ssize_t size, n_columns, width
    cdef real* values
    cdef real* deviations
    cdef Py_ssize_t[TOKEN_BLOCK] n_missing
    cdef Py_ssize_t* missing  # a row of columns for each token
    cdef double* covariance  # of the missing values that were last filled in, and a row of scratch

    def __cinit__(self, Py_ssize_t n_columns, Py_ssize_t width):
        cdef Py_ssize_t t
        self.arena = Arena()
        self.n_columns = n_columns
        self.width = width
        self.values = self.arena.reals(2 * TOKEN_BLOCK * width)
        self.deviations = self.values + TOKEN_BLOCK * width
        self.missing = <Py_ssize_t*>self.arena.take(TOKEN_BLOCK * n_columns * sizeof(Py_ssize_t))
        self.covariance = <double*>self.arena.take((n_columns + 1) * n_columns * sizeof(double))
        fill_row(self.values, 0, 2 * TOKEN_BLOCK * width)
        for t in range(TOKEN_BLOCK):
            self.values[t * width + n_columns] = 1

    cdef void read(self, const real* x, Py_ssize_t n_left) noexcept nogil:
        cdef Py_ssize_t t, d, n, n_columns = self.n_columns
        cdef real* row
        self.size = min(n_left, <Py_ssize_t>TOKEN_BLOCK)
        for t in range(self.size):
            row = self.values + t * self.width
            n = 0
            for d in range(n_columns):
                row[d] = x[t * n_columns + d]
                if row[d] != row[d]:
                    self.missing[t * n_columns + n] = d
                    n += 1
            self.n_missing[t] = n

    cdef inline void deviate(self, real* row, Py_ssize_t t, const real* mean) noexcept nogil:
        cdef Py_ssize_t j = 0, width = self.width
        cdef const real* values = self.values + t * width
        while j < width:
            v_store(row + j, v_sub(v_load(values + j), v_load(mean + j)))
            j += LANES

    cdef double fill_in(self, real* row, Py_ssize_t t, const real* precision) noexcept nogil:
        # Completes a token's deviations, and returns what must be added to their log-density.
        cdef Py_ssize_t i, j, n = self.n_missing[t], n_columns = self.n_columns
        cdef const Py_ssize_t* missing = self.missing + t * n_columns
        cdef double* pulls = self.covariance + n * n
        cdef double total
        for i in range(n):
            row[missing[i]] = 0
        for i in range(n):
            total = 0
            for j in range(n_columns):
                total += precision[missing[i] * n_columns + j] * row[j]
            pulls[i] = total
            for j in range(n):
                self.covariance[i * n + j] = precision[missing[i] * n_columns + missing[j]]
        total = invert(self.covariance, n)
        for i in range(n):
            for j in range(n):
                row[missing[i]] -= self.covariance[i * n + j] * pulls[j]
        return (n * 1.8378770664093453 - total) / 2


cpdef inline Py_ssize_t moments_width(Py_ssize_t n_columns) noexcept nogil:
    """The width to which the kernels for full covariance need means and factors padded."""
    return padded((n_columns + ROWS) // ROWS * ROWS)


cdef inline void some_columns(
    real** out, real** a, Py_ssize_t a_step, const real* b, Py_ssize_t depth, Py_ssize_t width,
    Py_ssize_t column, Py_ssize_t end,
) noexcept nogil:
    # ROWS rows of `sum_product`, in two vectors from `column` on, or in one if that reaches `end`.
    if column + LANES < end:
        tile(out, a, a_step, b, depth, width, column, ROWS, 2, False)
    else:
        tile(out, a, a_step, b, depth, width, column, ROWS, 1, False)


cdef inline void whitened_squares(
    real* squares, real* deviations, const real* factor, Py_ssize_t n_columns, Py_ssize_t width,
    real* scratch,
) noexcept nogil:
    # The squared lengths of ROWS rows of deviations times an upper triangular factor.
    cdef real* whitened[ROWS]
    cdef real* rows[ROWS]
    cdef Py_ssize_t r, j, column = 0
    cdef vec z, total
    for r in range(ROWS):
        whitened[r] = scratch + r * width
        rows[r] = deviations + r * width
    while column < n_columns:
        some_columns(whitened, rows, 1, factor, min(n_columns, column + 2 * LANES), width, column, n_columns)
        column += 2 * LANES
    for r in range(ROWS):
        total = v_all(0)
        for j in range(padded(n_columns) // LANES):
            z = v_load(whitened[r] + j * LANES)
            total = v_fma(z, z, total)
        squares[r] = v_total(total)


def full_scores(
    const real[:, ::1] x, const real[:, ::1] means, const real[:, :, ::1] factors,
    const real[:, :, ::1] precisions, const real[::1] constants,
):
    """scores[t, j] = constants[j] - |(x[t] - means[j]) factors[j]|^2 / 2, with upper triangular factors."""
    cdef Py_ssize_t t, j, first = 0, n_columns = x.shape[1], n_states = means.shape[0], width = means.shape[1]
    scores = empty(x.shape[0], padded(n_states))
    cdef real[:, ::1] out = scores
    cdef TokenBlock block = TokenBlock(n_columns, width)
    cdef real* scratch = block.arena.reals(ROWS * width)
    cdef real[TOKEN_BLOCK] squares, peaks
    with nogil:
        while first < x.shape[0]:
            block.read(&x[first, 0], x.shape[0] - first)
            fill_row(&out[first, 0], 0, block.size * out.shape[1])
            for j in range(n_states):
                for t in range(block.size):
                    block.deviate(block.deviations + t * width, t, &means[j, 0])
                    peaks[t] = constants[j]
                    if 0 < block.n_missing[t] < n_columns:
                        peaks[t] += block.fill_in(block.deviations + t * width, t, &precisions[j, 0, 0])
                for t in range((block.size + ROWS - 1) // ROWS):
                    whitened_squares(
                        squares + t * ROWS, block.deviations + t * ROWS * width, &factors[j, 0, 0], n_columns,
                        width, scratch,
                    )
                for t in range(block.size):
                    if block.n_missing[t] < n_columns:
                        out[first + t, j] = peaks[t] - squares[t] / 2
            first += block.size
    return scores


cdef inline void add_lower_product(
    real* out, real* a, const real* b, Py_ssize_t depth, Py_ssize_t n_rows, Py_ssize_t width, real* scratch,
) noexcept nogil:
    # out[i, j] += the sum over t of a[t, i] b[t, j], for j <= i and some j just over i.
    cdef real* sums[ROWS]
    cdef real* columns[ROWS]
    cdef Py_ssize_t r, column, i = 0
    while i < n_rows:
        for r in range(ROWS):
            sums[r] = scratch + r * width
            columns[r] = a + i + r
        column = 0
        while column < i + ROWS:
            some_columns(sums, columns, width, b, depth, width, column, i + ROWS)
            column += 2 * LANES
        for r in range(ROWS):
            add_row(out + (i + r) * width, sums[r], 1, i + ROWS)
        i += ROWS


def full_moments(
    const real[:, ::1] x, const real[:, ::1] means, const real[:, :, ::1] precisions,
    const real[:, ::1] marginals,
):
    """moments[j] = the sum over t of marginals[t, j] E[d d^T], where d is x[t] - means[j] followed by a 1.

    Only the lower triangles are right. A token that has no value counts for nothing.
    """
    cdef Py_ssize_t t, i, j, k, n, m, first = 0, n_columns = x.shape[1], width = means.shape[1]
    cdef real[:, :, ::1] moments = np.zeros((means.shape[0], width, width), dtype)
    cdef TokenBlock block = TokenBlock(n_columns, width)
    cdef real* weighted = block.arena.reals(TOKEN_BLOCK * width)
    cdef real* scratch = block.arena.reals(ROWS * width)
    cdef const Py_ssize_t* missing
    cdef real* row
    cdef real weight
    with nogil:
        while first < x.shape[0]:
            block.read(&x[first, 0], x.shape[0] - first)
            for j in range(means.shape[0]):
                n = 0
                for t in range(block.size):
                    weight = marginals[first + t, j]
                    m = block.n_missing[t]
                    if weight == 0 or m == n_columns:
                        continue
                    row = block.deviations + n * width
                    block.deviate(row, t, &means[j, 0])
                    if m:
                        block.fill_in(row, t, &precisions[j, 0, 0])
                        missing = block.missing + t * n_columns
                        for i in range(m):
                            for k in range(i + 1):
                                moments[j, missing[i], missing[k]] += weight * block.covariance[i * m + k]
                    for i in range(width // LANES):
                        k = i * LANES
                        v_store(weighted + n * width + k, v_mul(v_all(weight), v_load(row + k)))
                    n += 1
                if n:
                    add_lower_product(
                        &moments[j, 0, 0], weighted, block.deviations, n, n_columns + 1, width, scratch,
                    )
            first += block.size
    return moments.base
