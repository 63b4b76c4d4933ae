# Feature scoring for batch training, where the same tokens meet new weights in every iteration.
#
# The map from weights to scores is linear, so it is compiled once into two flat loops over a table that has
# a row for each token, followed by a row for each attribute that is common and has several labels:
#
#     table[cell] += value * w[index]          for each entry
#     table[token] += value * table[row]       for each use of a common attribute
#
# The gradient is the same two loops run backwards.

cdef enum:
    WINDOW = 512  # tokens; within a window they are visited by their number of uses, so branches predict


cdef inline void move_tile(
    real* table, real* token, const int32_t* rows, const real* values, Py_ssize_t n_uses, int n_vectors,
    bint backwards,
) noexcept nogil:
    cdef vec[4] total
    cdef real* row
    cdef Py_ssize_t k
    cdef int v
    for v in range(n_vectors):
        total[v] = v_load(token + v * LANES) if backwards else v_all(0)
    for k in range(n_uses):
        row = table + rows[k]
        for v in range(n_vectors):
            if backwards:
                v_store(row, plus(v_load(row), total[v], values, k))
            else:
                total[v] = plus(total[v], v_load(row), values, k)
            row += LANES
    if not backwards:
        for v in range(n_vectors):
            v_store(token + v * LANES, total[v])


cdef inline vec plus(vec total, vec term, const real* values, Py_ssize_t k) noexcept nogil:
    return v_add(total, term) if values == NULL else v_fma(v_all(values[k]), term, total)


@cython.final
cdef class DesignMatrix:
    """The linear map from a weight vector to the scores of some tokens.

    The tokens are sparse rows of attributes. Attribute a has the weights numbered weight_offsets[a] to
    weight_offsets[a + 1], each for the column given by `labels`.
    """

    cdef readonly Py_ssize_t n_tokens, n_rows, width
    cdef Arena arena
    cdef Py_ssize_t n_entries, n_common_entries  # those of common attributes come first
    cdef int32_t* indices
    cdef int32_t* cells
    cdef int32_t* tokens  # in the order of visit
    cdef int32_t* n_uses  # in that order too
    cdef int32_t* uses  # the first cell of a common attribute's row
    cdef real* entry_values  # both NULL where all values are 1
    cdef real* use_values

    def __init__(
        self, const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values,
        const int64_t[::1] weight_offsets, const int32_t[::1] labels, Py_ssize_t width,
    ):
        cdef SparseRows rows = sparse_rows(offsets, ids, values)
        cdef int32_t[::1] row_of = np.zeros(weight_offsets.shape[0], np.int32)
        cdef Py_ssize_t n_uses
        self.n_tokens, self.width, self.arena = offsets.shape[0] - 1, width, Arena()
        with nogil:
            n_uses = self.choose_common(&rows, &weight_offsets[0], &row_of[0])
        if self.n_rows * width >= 2**31:
            raise ValueError(f"a sequence is too long to train on: it needs {self.n_rows * width} scores")
        self.indices = <int32_t*>self.arena.take(self.n_entries * sizeof(int32_t))
        self.cells = <int32_t*>self.arena.take(self.n_entries * sizeof(int32_t))
        self.tokens = <int32_t*>self.arena.take(self.n_tokens * sizeof(int32_t))
        self.n_uses = <int32_t*>self.arena.take(self.n_tokens * sizeof(int32_t))
        self.uses = <int32_t*>self.arena.take(n_uses * sizeof(int32_t))
        if values is not None:
            self.entry_values, self.use_values = self.arena.reals(self.n_entries), self.arena.reals(n_uses)
        with nogil:
            self.list_entries(&rows, &weight_offsets[0], &labels[0], &row_of[0])
            self.list_uses(&rows, &row_of[0])

    cdef Py_ssize_t choose_common(
        self, const SparseRows* rows, const int64_t* weight_offsets, int32_t* row_of,
    ) noexcept nogil:
        # Gives an attribute a row where that saves work; row_of is negative for the others.
        cdef Py_ssize_t k, a, count, size, n_uses = 0
        cdef double row_cost = 0.5 + 0.4 * (self.width // LANES)  # that of an entry is 1
        self.n_rows = self.n_tokens
        for k in range(rows.size):
            row_of[rows.ids[k]] -= 1
        for k in range(rows.size):
            a = rows.ids[k]
            count, size = -row_of[a], weight_offsets[a + 1] - weight_offsets[a]
            if count > 0 and count * size > size + (count + 2) * row_cost:
                row_of[a] = self.n_rows
                self.n_rows += 1
                self.n_common_entries += size
                n_uses += count
            elif count > 0:
                self.n_entries += size
        self.n_entries += self.n_common_entries
        return n_uses

    cdef void list_entries(
        self, const SparseRows* rows, const int64_t* weight_offsets, const int32_t* labels,
        const int32_t* row_of,
    ) noexcept nogil:
        cdef Py_ssize_t t, k, a, index, row, n, next_row = self.n_tokens
        cdef Py_ssize_t[2] filled = [self.n_common_entries, 0]
        cdef bint common
        for t in range(self.n_tokens):
            for k in range(rows.offsets[t], rows.offsets[t + 1]):
                a = rows.ids[k]
                common = row_of[a] >= 0
                if common and row_of[a] != next_row:
                    continue
                row = next_row if common else t
                next_row += common
                for index in range(weight_offsets[a], weight_offsets[a + 1]):
                    n = filled[common]
                    filled[common] += 1
                    self.indices[n], self.cells[n] = index, row * self.width + labels[index]
                    if rows.values != NULL:
                        self.entry_values[n] = 1 if common else rows.values[k]

    cdef void list_uses(self, const SparseRows* rows, const int32_t* row_of) noexcept nogil:
        cdef Ranked[WINDOW] order
        cdef Py_ssize_t window, first, size, i, t, k, n = 0
        for window in range((self.n_tokens + WINDOW - 1) // WINDOW):
            first = window * WINDOW
            size = min(<Py_ssize_t>WINDOW, self.n_tokens - first)
            for i in range(size):
                order[i] = Ranked(0, first + i)
                for k in range(rows.offsets[first + i], rows.offsets[first + i + 1]):
                    order[i].size += row_of[rows.ids[k]] >= 0
            qsort(order, size, sizeof(Ranked), largest_first)
            for i in range(size):
                t = order[i].index
                self.tokens[first + i], self.n_uses[first + i] = t, order[i].size
                for k in range(rows.offsets[t], rows.offsets[t + 1]):
                    if row_of[rows.ids[k]] >= 0:
                        self.uses[n] = row_of[rows.ids[k]] * self.width
                        if rows.values != NULL:
                            self.use_values[n] = rows.values[k]
                        n += 1

    cdef inline void move_entries(
        self, real* table, real* w, Py_ssize_t first, Py_ssize_t last, bint backwards,
    ) noexcept nogil:
        cdef const int32_t* indices = self.indices
        cdef const int32_t* cells = self.cells
        cdef const real* values = self.entry_values
        cdef Py_ssize_t k
        cdef real value
        for k in range(first, last):
            value = <real>1 if values == NULL else values[k]
            if backwards:
                w[indices[k]] += value * table[cells[k]]
            else:
                table[cells[k]] += value * w[indices[k]]

    cdef inline void move_rows(self, real* table, bint backwards) noexcept nogil:
        cdef const int32_t* uses = self.uses
        cdef const real* values = self.use_values
        cdef Py_ssize_t i, j, n, width = self.width
        cdef real* token
        for i in range(self.n_tokens):
            token, n, j = table + self.tokens[i] * width, self.n_uses[i], 0
            while j + 4 * LANES <= width:
                move_tile(table + j, token + j, uses, values, n, 4, backwards)
                j += 4 * LANES
            if width - j == 3 * LANES:
                move_tile(table + j, token + j, uses, values, n, 3, backwards)
            elif width - j == 2 * LANES:
                move_tile(table + j, token + j, uses, values, n, 2, backwards)
            elif width - j == LANES:
                move_tile(table + j, token + j, uses, values, n, 1, backwards)
            uses += n
            if values != NULL:
                values += n

    cdef void clear_common(self, real* table) noexcept nogil:
        memset(table + self.n_tokens * self.width, 0, (self.n_rows - self.n_tokens) * self.width * sizeof(real))

    def score(self, const real[::1] w, real[:, ::1] table):
        """Put the tokens' scores in the first rows of `table`, which has `n_rows` rows or more."""
        with nogil:
            self.clear_common(&table[0, 0])
            self.move_entries(&table[0, 0], <real*>&w[0], 0, self.n_common_entries, False)
            self.move_rows(&table[0, 0], False)
            self.move_entries(&table[0, 0], <real*>&w[0], self.n_common_entries, self.n_entries, False)

    def add_gradient(self, real[:, ::1] table, real[::1] gradient):
        """Add the weights' gradient, given that of the scores in the first rows of `table`."""
        with nogil:
            self.clear_common(&table[0, 0])
            self.move_rows(&table[0, 0], True)
            self.move_entries(&table[0, 0], &gradient[0], 0, self.n_entries, True)


def subtract_gold(
    real[:, ::1] marginals, const real[:, ::1] scores, const int32_t[::1] labels, const double[::1] weights,
):
    """Turn marginals into the scores' gradient, and return the gold labels' total score.

    `weights` has one for each token, or is None.
    """
    cdef Py_ssize_t t
    cdef double weight, total = 0
    with nogil:
        for t in range(labels.shape[0]):
            weight = 1 if weights is None else weights[t]
            total += weight * scores[t, labels[t]]
            marginals[t, labels[t]] -= weight
    return total
