# Feature scoring for batch training, where the same tokens meet new weights in every iteration.
#
# The map from weights to scores is linear, so it is compiled once into two flat loops over a table that has
# a row for each token, followed by a row for each attribute that is common and has several labels:
#
#     table[cell] += value * w[index]          for each entry
#     table[token] += value * table[row]       for each use of a common attribute
#
# The gradient is the same two loops run backwards. Both lists are in windows of consecutive tokens, and
# each window can be run alone.


cdef inline vec plus(vec total, vec term, const real* value, bint valued) noexcept nogil:
    return v_fma(v_all(value[0]), term, total) if valued else v_add(total, term)


cdef inline void move_tile(
    real* common, Py_ssize_t width, real* token, const uint16_t* uses, const real* values, Py_ssize_t n_uses,
    int n_vectors, bint valued, bint backwards,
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
                v_store(row, plus(v_load(row), total[v], values, valued))
            else:
                total[v] = plus(total[v], v_load(row), values, valued)
            row += LANES
        if valued:
            values += 1
    if not backwards:
        for v in range(n_vectors):
            v_store(token + v * LANES, total[v])


cdef struct Window:
    # Where it starts in each list.
    int64_t token
    int64_t use
    int64_t entry


@cython.final
cdef class DesignMatrix:
    """The linear map from a weight vector to the scores of some tokens, as a Design describes it."""

    cdef readonly Py_ssize_t n_tokens, n_rows, width
    cdef Py_ssize_t n_windows
    cdef const int64_t[:, ::1] starts
    cdef const Window* windows  # the same memory
    cdef const int32_t[::1] indices, cells, tokens, n_uses
    cdef const uint16_t[::1] uses
    cdef const real[::1] entry_values, use_values

    def __init__(self, design):
        self.n_tokens = len(design.tokens)
        self.n_rows = len(design.tokens) + design.n_common
        self.width = design.width
        self.starts = design.windows
        self.windows, self.n_windows = <const Window*>&self.starts[0, 0], self.starts.shape[0] - 1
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

    cdef inline void move_rows(
        self, const Window* window, real* table, real* common, Py_ssize_t width, bint valued, bint backwards,
    ) noexcept nogil:
        cdef const uint16_t* uses = &self.uses[window.use]
        cdef const real* values = <real*>&self.use_values[window.use] if valued else NULL
        cdef const int32_t* tokens = &self.tokens[0]
        cdef const int32_t* n_uses = &self.n_uses[0]
        cdef Py_ssize_t i, j, n
        cdef real* token
        for i in range(window[0].token, window[1].token):
            token, n, j = table + tokens[i] * width, n_uses[i], 0
            while j + 4 * LANES <= width:
                move_tile(common + j, width, token + j, uses, values, n, 4, valued, backwards)
                j += 4 * LANES
            if width - j == 3 * LANES:
                move_tile(common + j, width, token + j, uses, values, n, 3, valued, backwards)
            elif width - j == 2 * LANES:
                move_tile(common + j, width, token + j, uses, values, n, 2, valued, backwards)
            elif width - j == LANES:
                move_tile(common + j, width, token + j, uses, values, n, 1, valued, backwards)
            uses += n
            if valued:
                values += n

    cdef inline void move_any_rows(
        self, const Window* window, real* table, real* common, bint valued, bint backwards,
    ) noexcept nogil:
        # With few labels, a width that is a constant saves many of the instructions.
        if self.width == LANES:
            self.move_rows(window, table, common, LANES, valued, backwards)
        elif self.width == 2 * LANES:
            self.move_rows(window, table, common, 2 * LANES, valued, backwards)
        else:
            self.move_rows(window, table, common, self.width, valued, backwards)

    cdef void clear_common(self, real* common) noexcept nogil:
        memset(common, 0, (self.n_rows - self.n_tokens) * self.width * sizeof(real))

    cdef void fill_common(self, real* common, const real* w) noexcept nogil:
        self.clear_common(common)
        self.move_entries(common - self.n_tokens * self.width, <real*>w, 0, self.windows.entry, False)

    cdef void add_common(self, real* common, real* gradient) noexcept nogil:
        self.move_entries(common - self.n_tokens * self.width, gradient, 0, self.windows.entry, True)

    cdef void score_window(self, Py_ssize_t number, real* table, real* common, const real* w) noexcept nogil:
        cdef const Window* window = self.windows + number
        if self.use_values is None:
            self.move_any_rows(window, table, common, False, False)
        else:
            self.move_any_rows(window, table, common, True, False)
        self.move_entries(table, <real*>w, window[0].entry, window[1].entry, False)

    cdef void add_window(self, Py_ssize_t number, real* table, real* common, real* gradient) noexcept nogil:
        cdef const Window* window = self.windows + number
        if self.use_values is None:
            self.move_any_rows(window, table, common, False, True)
        else:
            self.move_any_rows(window, table, common, True, True)
        self.move_entries(table, gradient, window[0].entry, window[1].entry, True)

    def score(self, const real[::1] w, real[:, ::1] table):
        """Put the tokens' scores in the first rows of `table`, which has `n_rows` rows or more."""
        cdef Py_ssize_t window
        with nogil:
            self.fill_common(&table[self.n_tokens, 0], &w[0])
            for window in range(self.n_windows):
                self.score_window(window, &table[0, 0], &table[self.n_tokens, 0], &w[0])

    def add_gradient(self, real[:, ::1] table, real[::1] gradient):
        """Add the weights' gradient, given that of the scores in the first rows of `table`."""
        cdef Py_ssize_t window
        with nogil:
            self.clear_common(&table[self.n_tokens, 0])
            for window in range(self.n_windows):
                self.add_window(window, &table[0, 0], &table[self.n_tokens, 0], &gradient[0])
            self.add_common(&table[self.n_tokens, 0], &gradient[0])


cdef inline double sum_gold(
    const real* scores, Py_ssize_t width, const int32_t* labels, const double* weights, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0
    for t in range(n):
        total += (1 if weights == NULL else weights[t]) * scores[t * width + labels[t]]
    return total


cdef inline void take_gold(
    real* marginals, Py_ssize_t width, const int32_t* labels, const double* weights, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        marginals[t * width + labels[t]] -= 1 if weights == NULL else weights[t]


def gold_score(const real[:, ::1] scores, const int32_t[::1] labels, const double[::1] weights):
    """The total score of each token's label. `weights` has one for each token, or is None."""
    cdef const double* factors = NULL if weights is None else <double*>&weights[0]
    cdef double total
    with nogil:
        total = sum_gold(&scores[0, 0], scores.shape[1], &labels[0], factors, labels.shape[0])
    return total


def subtract_gold(real[:, ::1] marginals, const int32_t[::1] labels, const double[::1] weights):
    """Turn marginals into the gradient of the loss by the scores."""
    cdef const double* factors = NULL if weights is None else <double*>&weights[0]
    with nogil:
        take_gold(&marginals[0, 0], marginals.shape[1], &labels[0], factors, labels.shape[0])
