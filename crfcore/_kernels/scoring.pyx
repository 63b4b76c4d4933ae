# Feature scoring: scores[t, y] = sum over the attributes a of token t of value(t, a) * weight[a, y].


cdef struct SparseRows:
    const int64_t* offsets  # token t has the entries offsets[t] to offsets[t + 1]
    const int32_t* ids
    const double* values  # NULL where all are 1
    Py_ssize_t size  # of ids


cdef inline SparseRows sparse_rows(
    const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values,
) noexcept:
    cdef const double* first_value = NULL if values is None else <double*>&values[0]
    return SparseRows(&offsets[0], &ids[0], first_value, ids.shape[0])


@cython.final
cdef class WeightTable:
    """Sparse weights, laid out for scoring.

    Attribute a has weights[offsets[a]:offsets[a + 1]] for the same slice of labels. One with many labels gets
    a slot for every column of a padded row, which adds up as vectors; its spare slots have label -1.
    """

    cdef Arena arena
    cdef Py_ssize_t width, n_slots
    cdef int64_t* offsets
    cdef int32_t* labels
    cdef real* weights

    def __init__(
        self, const int64_t[::1] offsets, const int32_t[::1] labels, const double[::1] weights,
        Py_ssize_t width,
    ):
        cdef Py_ssize_t a, k, slot, size, n_attributes = offsets.shape[0] - 1, many = 1 + width // 8
        self.arena = Arena()
        self.width = width
        self.offsets = <int64_t*>self.arena.take((n_attributes + 1) * sizeof(int64_t))
        self.offsets[0] = 0
        for a in range(n_attributes):
            size = offsets[a + 1] - offsets[a]
            self.offsets[a + 1] = self.offsets[a] + (width if size > many else size)
        self.n_slots = self.offsets[n_attributes]
        self.labels = <int32_t*>self.arena.take(self.n_slots * sizeof(int32_t))
        self.weights = self.arena.reals(self.n_slots)
        memset(self.labels, 0xFF, self.n_slots * sizeof(int32_t))
        memset(self.weights, 0, self.n_slots * sizeof(real))
        for a in range(n_attributes):
            size = self.offsets[a + 1] - self.offsets[a]
            for k in range(offsets[a], offsets[a + 1]):
                slot = self.offsets[a] + (labels[k] if size == width else k - offsets[a])
                self.labels[slot], self.weights[slot] = labels[k], weights[k]

    cdef void add_scores(
        self, const SparseRows* rows, Py_ssize_t first, Py_ssize_t last, real* out,
    ) noexcept nogil:
        # Adds the scores of tokens first to last to the rows of `out`.
        cdef const int64_t* offsets = self.offsets
        cdef const int32_t* labels = self.labels
        cdef const real* weights = self.weights
        cdef Py_ssize_t t, k, slot, start, end, width = self.width
        cdef real value
        for t in range(first, last):
            for k in range(rows.offsets[t], rows.offsets[t + 1]):
                if k + 24 < rows.size:
                    prefetch(offsets + rows.ids[k + 24])
                    prefetch(weights + offsets[rows.ids[k + 12]])
                    prefetch(labels + offsets[rows.ids[k + 12]])
                start, end = offsets[rows.ids[k]], offsets[rows.ids[k] + 1]
                value = 1 if rows.values == NULL else rows.values[k]
                if end - start == width:
                    add_row(out, weights + start, value, width)
                else:
                    for slot in range(start, end):
                        out[labels[slot]] += value * weights[slot]
            out += width

    def score(self, const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values):
        """A padded row of scores for each sparse row."""
        cdef SparseRows rows = sparse_rows(offsets, ids, values)
        cdef Py_ssize_t n = offsets.shape[0] - 1
        scores = empty(n, self.width)
        cdef real[:, ::1] out = scores
        with nogil:
            memset(&out[0, 0], 0, n * self.width * sizeof(real))
            self.add_scores(&rows, 0, n, &out[0, 0])
        return scores
