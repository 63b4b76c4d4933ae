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


cdef enum:
    TERMS = 256
    MOST_SHORT_ROWS = 1 << 19  # attributes

cdef struct Term:
    # An attribute of a token: out[labels[slot:end]] += value * weights[slot:end]
    real* out
    int64_t slot
    int64_t end
    real value


cdef inline void add_short_rows(
    const SparseRows* rows, Py_ssize_t first, Py_ssize_t last, const real* weights, Py_ssize_t width,
    real* out,
) noexcept nogil:
    cdef const int32_t* ids = rows.ids
    cdef const double* values = rows.values
    cdef Py_ssize_t t, j, k
    cdef vec total, term
    for t in range(first, last):
        for k in range(rows.offsets[min(t + 4, last)], rows.offsets[min(t + 5, last)]):
            prefetch(weights + ids[k] * width)
        for j in range(width // LANES):
            total = v_load(out + j * LANES)
            for k in range(rows.offsets[t], rows.offsets[t + 1]):
                term = v_load(weights + ids[k] * width + j * LANES)
                total = v_add(total, term) if values == NULL else v_fma(v_all(values[k]), term, total)
            v_store(out + j * LANES, total)
        out += width


@cython.final
cdef class WeightTable:
    """Sparse weights, laid out for scoring.

    Attribute a has weights[offsets[a]:offsets[a + 1]] for the same slice of labels. One with many labels gets
    a slot for every column of a padded row, which adds up as vectors; its spare slots have label -1.
    Where a row fits a cache line and the model is not large, all attributes get one.
    """

    cdef Arena arena
    cdef Py_ssize_t width, n_slots
    cdef bint has_short_rows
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
        self.has_short_rows = width * sizeof(real) <= CACHE_LINE and n_attributes <= MOST_SHORT_ROWS
        self.offsets = <int64_t*>self.arena.take((n_attributes + 1) * sizeof(int64_t))
        self.offsets[0] = 0
        for a in range(n_attributes):
            size = offsets[a + 1] - offsets[a]
            if size > many or size >= width or self.has_short_rows:
                size = width
            self.offsets[a + 1] = self.offsets[a] + size
        self.n_slots = self.offsets[n_attributes]
        self.labels = <int32_t*>self.arena.take(self.n_slots * sizeof(int32_t))
        self.weights = self.arena.reals(self.n_slots)
        memset(self.labels, 0xFF, self.n_slots * sizeof(int32_t))
        memset(self.weights, 0, self.n_slots * sizeof(real))
        for a in range(n_attributes):
            size = self.offsets[a + 1] - self.offsets[a]
            for k in range(offsets[a], offsets[a + 1]):
                slot = self.offsets[a] + (labels[k] if size >= width else k - offsets[a])
                self.labels[slot] = labels[k]
                self.weights[slot] += weights[k]

    cdef void add_scores(
        self, const SparseRows* rows, Py_ssize_t first, Py_ssize_t last, real* out,
    ) noexcept nogil:
        # Adds the scores of tokens first to last to the rows of `out`. An attribute's size cannot be
        # predicted, so terms are sorted into two lists without a branch, and added up a list at a time.
        cdef Term[TERMS] full, partial
        cdef Term term
        cdef const int64_t* offsets = self.offsets
        cdef const int32_t* ids = rows.ids
        cdef const int32_t* labels = self.labels
        cdef const real* weights = self.weights
        cdef const double* values = rows.values
        cdef Py_ssize_t t, k, start, stop, end, n_full = 0, n_partial = 0
        cdef Py_ssize_t width = self.width, final = rows.size - 1
        if self.has_short_rows:
            add_short_rows(rows, first, last, weights, width, out)
            return
        for t in range(first, last):
            start, end = rows.offsets[t], rows.offsets[t + 1]
            while start < end:  # in pieces that depend on this token alone, as its sum then does
                stop = min(end, start + TERMS // 2)
                for k in range(start, stop):
                    prefetch(offsets + ids[min(k + 24, final)])
                    term.out, term.slot, term.end = out, offsets[ids[k]], offsets[ids[k] + 1]
                    term.value = 1 if values == NULL else values[k]
                    prefetch(weights + term.slot)
                    prefetch(weights + (term.slot + term.end >> 1))
                    prefetch(weights + term.end)
                    prefetch(labels + term.slot * (term.end - term.slot < width))
                    full[n_full] = partial[n_partial] = term
                    n_full += term.end - term.slot >= width
                    n_partial += <size_t>(term.end - term.slot - 1) < <size_t>(width - 1)
                if stop < end or n_full + n_partial >= TERMS // 2:
                    self.add_terms(full, n_full, partial, n_partial)
                    n_full = n_partial = 0
                start = stop
            out += width
        self.add_terms(full, n_full, partial, n_partial)

    cdef void add_terms(
        self, const Term* full, Py_ssize_t n_full, const Term* partial, Py_ssize_t n_partial,
    ) noexcept nogil:
        cdef const int32_t* labels = self.labels
        cdef const real* weights = self.weights
        cdef Py_ssize_t i, slot
        cdef Term term
        for i in range(n_full):
            add_row(full[i].out, weights + full[i].slot, full[i].value, full[i].end - full[i].slot)
        for i in range(n_partial):
            term = partial[i]
            for slot in range(term.slot, term.end):
                term.out[labels[slot]] += term.value * weights[slot]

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
