# Solves (I + D'D) x = b for a sparse D with few columns, by the Cholesky factor U'U = I + D'D.
#
# LAPACK would bring its own threads, and results that depend on their number.


@cython.final
cdef class Cholesky:
    """D has sparse rows, in which a column may occur twice. `size` is its number of columns.

    Every exact pivot is at least 1. Where rounding has taken one well below that, the factor is not `sound`.
    """

    cdef readonly bint sound
    cdef Arena arena
    cdef Py_ssize_t size, width
    cdef real** rows  # of U, each stored from the vector that holds its diagonal, and 0 up to and on that
    cdef real* diagonal

    def __init__(
        self, const int64_t[::1] offsets, const int32_t[::1] columns, const double[::1] values,
        Py_ssize_t size,
    ):
        cdef Py_ssize_t r, i, j, k, m, width = padded(size), total = size * (width + 2 * LANES) // 2
        self.arena, self.size, self.width = Arena(), size, width
        self.rows, self.diagonal = <real**>self.arena.take(size * sizeof(real*)), self.arena.reals(size)
        cdef real* memory = <real*>memset(self.arena.reals(width + total), 0, (width + total) * sizeof(real))
        with nogil:
            for i in range(size):
                self.rows[i] = memory - i // LANES * LANES
                memory += width - i // LANES * LANES
            for r in range(offsets.shape[0] - 1):
                for k in range(offsets[r], offsets[r + 1]):
                    for m in range(offsets[r], k):
                        i, j = min(columns[k], columns[m]), max(columns[k], columns[m])
                        self.rows[i][j] += values[k] * values[m] * (1 + (i == j))
                    self.rows[columns[k]][columns[k]] += values[k] * values[k]
            self.sound = self.factorise()

    cdef bint factorise(self) noexcept nogil:
        # U[i, i:] = (A[i, i:] - the sum over k < i of U[k, i] U[k, i:]) / U[i, i]
        # Rows are done LANES at a time, so that each earlier row is fetched once for all of them.
        cdef Py_ssize_t i, j, k, start = 0, end
        cdef real* row
        while start < self.size:
            end = min(start + LANES, self.size)
            for k in range(end):
                row = self.rows[k]
                if k >= start:
                    if not -0.25 < row[k] < INFINITY:
                        return False
                    self.diagonal[k] = sqrt(1 + row[k])
                    for j in range(start, self.width):
                        row[j] = row[j] / self.diagonal[k] if j > k else <real>0
                for i in range(start, end):
                    if fabs(row[i]) > 1e-12:  # which also keeps subnormals away
                        add_row(self.rows[i] + start, row + start, -row[i], self.width - start)
            start = end
        return True

    def solve(self, b):
        """A solution for each row of `b`."""
        cdef real[:, ::1] solutions = np.zeros((len(b), self.width), dtype)
        solutions.base[:, :self.size] = b
        cdef Py_ssize_t i, j, r, start
        cdef real* x
        cdef vec total
        with nogil:
            for i in range(self.size):  # U'z = b
                for r in range(solutions.shape[0]):
                    x, start = &solutions[r, 0], i // LANES * LANES
                    x[i] /= self.diagonal[i]
                    add_row(x + start, self.rows[i] + start, -x[i], self.width - start)
            for i in range(self.size - 1, -1, -1):  # U x = z
                for r in range(solutions.shape[0]):
                    x, total = &solutions[r, 0], v_all(0)
                    for j in range(self.width // LANES - 1, i // LANES - 1, -1):
                        total = v_fma(v_load(self.rows[i] + j * LANES), v_load(x + j * LANES), total)
                    x[i] = (x[i] - v_total(total)) / self.diagonal[i]
        return solutions.base[:, :self.size]
