# Feature scoring for batch training, where the same tokens meet new weights in every iteration.
#
# The map from weights to scores is linear, so it is compiled once into two flat loops over a table that has
# a row for each token, followed by a row for each attribute that is common and has several labels:
#
#     table[cell] += value * w[index]          for each entry
#     table[token] += value * table[row]       for each use of a common attribute
#
# The gradient is the same two loops run backwards.


cdef inline vec plus(vec total, vec term, const real* values, Py_ssize_t k) noexcept nogil:
    return v_add(total, term) if values == NULL else v_fma(v_all(values[k]), term, total)


cdef inline void move_tile(
    real* common, Py_ssize_t width, real* token, const uint16_t* uses, const real* values, Py_ssize_t n_uses,
    int n_vectors, bint backwards,
) noexcept nogil:
    cdef vec[4] total
    cdef real* row
    cdef Py_ssize_t k
    cdef int v
    for v in range(n_vectors):
        total[v] = v_load(token + v * LANES) if backwards else v_all(0)
    for k in range(n_uses):
        row = common + uses[k] * width
        for v in range(n_vectors):
            if backwards:
                v_store(row, plus(v_load(row), total[v], values, k))
            else:
                total[v] = plus(total[v], v_load(row), values, k)
            row += LANES
    if not backwards:
        for v in range(n_vectors):
            v_store(token + v * LANES, total[v])


@cython.final
cdef class DesignMatrix:
    """The linear map from a weight vector to the scores of some tokens, as a Design describes it."""

    cdef readonly Py_ssize_t n_tokens, n_rows, width
    cdef Py_ssize_t n_common_entries
    cdef const int32_t[::1] indices, cells, tokens, n_uses
    cdef const uint16_t[::1] uses
    cdef const real[::1] entry_values, use_values

    def __init__(self, design):
        self.n_tokens = len(design.tokens)
        self.n_rows = len(design.tokens) + design.n_common
        self.width = design.width
        self.n_common_entries = design.n_common_entries
        self.indices = design.indices
        self.cells = design.cells
        self.tokens, self.n_uses, self.uses = design.tokens, design.n_uses, design.uses
        self.entry_values = self.use_values = None
        if design.entry_values is not None:
            self.entry_values = design.entry_values.astype(dtype, copy=False)
            self.use_values = design.use_values.astype(dtype, copy=False)

    cdef inline void move_entries(
        self, real* table, real* w, Py_ssize_t first, Py_ssize_t last, bint backwards,
    ) noexcept nogil:
        cdef const int32_t* indices = &self.indices[0]
        cdef const int32_t* cells = &self.cells[0]
        cdef const real* values = NULL if self.entry_values is None else <real*>&self.entry_values[0]
        cdef Py_ssize_t k
        cdef real value
        for k in range(first, last):
            value = <real>1 if values == NULL else values[k]
            if backwards:
                w[indices[k]] += value * table[cells[k]]
            else:
                table[cells[k]] += value * w[indices[k]]

    cdef inline void move_rows(self, real* table, const real* values, bint backwards) noexcept nogil:
        # With few labels, a width that is a constant halves the instructions.
        if self.width == LANES:
            self.move_rows_of(LANES, table, values, backwards)
        elif self.width == 2 * LANES:
            self.move_rows_of(2 * LANES, table, values, backwards)
        else:
            self.move_rows_of(self.width, table, values, backwards)

    cdef inline void move_rows_of(
        self, Py_ssize_t width, real* table, const real* values, bint backwards,
    ) noexcept nogil:
        cdef const uint16_t* uses = &self.uses[0]
        cdef const int32_t* tokens = &self.tokens[0]
        cdef const int32_t* n_uses = &self.n_uses[0]
        cdef Py_ssize_t i, j, n
        cdef real* common = table + self.n_tokens * width
        cdef real* token
        for i in range(self.n_tokens):
            token, n, j = table + tokens[i] * width, n_uses[i], 0
            while j + 4 * LANES <= width:
                move_tile(common + j, width, token + j, uses, values, n, 4, backwards)
                j += 4 * LANES
            if width - j == 3 * LANES:
                move_tile(common + j, width, token + j, uses, values, n, 3, backwards)
            elif width - j == 2 * LANES:
                move_tile(common + j, width, token + j, uses, values, n, 2, backwards)
            elif width - j == LANES:
                move_tile(common + j, width, token + j, uses, values, n, 1, backwards)
            uses += n
            if values != NULL:
                values += n

    cdef void clear_common(self, real* table) noexcept nogil:
        memset(
            table + self.n_tokens * self.width, 0, (self.n_rows - self.n_tokens) * self.width * sizeof(real),
        )

    def score(self, const real[::1] w, real[:, ::1] table):
        """Put the tokens' scores in the first rows of `table`, which has `n_rows` rows or more."""
        with nogil:
            self.clear_common(&table[0, 0])
            self.move_entries(&table[0, 0], <real*>&w[0], 0, self.n_common_entries, False)
            if self.use_values is None:
                self.move_rows(&table[0, 0], NULL, False)
            else:
                self.move_rows(&table[0, 0], &self.use_values[0], False)
            self.move_entries(&table[0, 0], <real*>&w[0], self.n_common_entries, self.cells.shape[0], False)

    def add_gradient(self, real[:, ::1] table, real[::1] gradient):
        """Add the weights' gradient, given that of the scores in the first rows of `table`."""
        with nogil:
            self.clear_common(&table[0, 0])
            if self.use_values is None:
                self.move_rows(&table[0, 0], NULL, True)
            else:
                self.move_rows(&table[0, 0], &self.use_values[0], True)
            self.move_entries(&table[0, 0], &gradient[0], 0, self.cells.shape[0], True)


def gold_score(const real[:, ::1] scores, const int32_t[::1] labels, const double[::1] weights):
    """The total score of each token's label. `weights` has one for each token, or is None."""
    cdef Py_ssize_t t
    cdef double total = 0
    with nogil:
        for t in range(labels.shape[0]):
            total += (1 if weights is None else weights[t]) * scores[t, labels[t]]
    return total


def subtract_gold(real[:, ::1] marginals, const int32_t[::1] labels, const double[::1] weights):
    """Turn marginals into the gradient of the loss by the scores."""
    cdef Py_ssize_t t
    with nogil:
        for t in range(labels.shape[0]):
            marginals[t, labels[t]] -= 1 if weights is None else weights[t]
