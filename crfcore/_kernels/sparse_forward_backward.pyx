# Forward-backward for training where most transitions have no weight, and so the potential 1.
#
# Then M = 1 + S with a sparse S, and the products of forward_backward.pyx cost a term for each weight:
#
#     (a M)[j] = sum(a) + the sum over the weights (i, j) of a[i] S[i, j]
#     (M v)[i] = sum(v) + the sum over the weights (i, j) of S[i, j] v[j]
#
# Those terms have no order that vectors could use, so each lane takes a sequence of its own.
#
# It needs no FLOOR and no log space, because it takes only scores within a range of WIDEST. A label that
# SPARSE_CUTOFF drops then has a marginal under exp(SPARSE_CUTOFF + 2 WIDEST), which is negligible.

cdef real WIDEST = BY_PRECISION(18, 60)
cdef real LOWEST = BY_PRECISION(-6, -12)  # below this score, 1 + S would cancel
cdef real SPARSE_CUTOFF = BY_PRECISION(-55, -250)


cdef struct Step:
    int32_t other  # the label at its other end
    real excess  # S[i, j]


cdef struct Abreast:
    # Sequences that step through time together, longest first. Spare lanes have length 0.
    real* rows[ABREAST]  # each one's emissions, which its marginals replace
    Py_ssize_t[ABREAST] length
    real[ABREAST] weight
    Py_ssize_t width
    wide* a  # by (t, label), after a row of zeros; the backward pass turns it into marginals
    wide* e  # by (t, label): e[t] * r[t - 1]; the backward pass turns it into v
    wide* r  # by t
    wide* maxima
    real* spare  # a row of zeros for lanes that have ended, and a row for them to write to
    vec* pairs  # for each weight (i, j), the sum of a[t - 1, i] v[t, j]


cdef inline void exchange(const Abreast* group, Py_ssize_t t, wide* columns, bint to_rows) noexcept nogil:
    cdef real* rows[ABREAST]
    cdef real* spare = group.spare + to_rows * group.width
    cdef Py_ssize_t s
    for s in range(ABREAST):
        rows[s] = group.rows[s] + t * group.width if t < group.length[s] else spare
    transpose(columns, rows, group.width, to_rows)


cdef inline wide exponentiate_abreast(wide* e, Py_ssize_t n_labels, wide factor) noexcept nogil:
    # e = exp(e - its maximum) * factor; returns the maximum.
    cdef Py_ssize_t j
    cdef wide top = e[0]
    for j in range(1, n_labels):
        top = both(v_max(top.low, e[j].low), v_max(top.high, e[j].high))
    for j in range(n_labels):
        e[j].low = v_mul(v_exp(v_sub(e[j].low, top.low), SPARSE_CUTOFF), factor.low)
        e[j].high = v_mul(v_exp(v_sub(e[j].high, top.high), SPARSE_CUTOFF), factor.high)
    return top


cdef void find_log_z(const Abreast* group, double* log_z) noexcept nogil:
    # For each lane, the sum of its maxima, which are 0 past its end, less that of log r.
    cdef double[ABREAST] products
    cdef Py_ssize_t s, t, n = ABREAST
    cdef const real* maxima
    cdef const real* r
    for s in range(ABREAST):
        log_z[s], products[s] = 0, 1
    for t in range(group.length[0]):
        maxima, r = <real*>(group.maxima + t), <real*>(group.r + t)
        while group.length[n - 1] <= t:
            n -= 1
        for s in range(ABREAST):
            log_z[s] += maxima[s]
        for s in range(n):
            products[s] *= r[s]
        for s in range(n if t % 8 == 7 else 0):  # within WIDEST, eight factors cannot overflow
            if not 1e-50 < products[s] < 1e50:
                log_z[s] -= log(products[s])
                products[s] = 1
    for s in range(ABREAST):
        log_z[s] -= log(products[s])


def suits_sparse(given):
    """Whether SparseTransitions can take these scores."""
    cdef const real[::1] scores = np.ascontiguousarray(given, dtype)
    cdef real lowest = 0, highest = 0
    cdef Py_ssize_t k
    for k in range(scores.shape[0]):
        if not scores[k] >= LOWEST:
            return False
        lowest, highest = min(lowest, scores[k]), max(highest, scores[k])
    return highest - lowest <= WIDEST


@cython.final
cdef class SparseTransitions:
    """Transitions that score 0, but for the `steps` (each from * n_labels + to, ascending) with `scores`."""

    cdef Arena arena
    cdef Py_ssize_t n_labels, n_steps
    cdef const real[::1] excess
    cdef Step* leaving  # by the label that they leave
    cdef Step* entering
    cdef int64_t* leaving_ends
    cdef int64_t* entering_ends

    def __init__(self, Py_ssize_t n_labels, steps, scores):
        cdef const int64_t[::1] given = np.ascontiguousarray(steps, np.int64)
        cdef Py_ssize_t k, i, j
        self.arena, self.n_labels, self.n_steps = Arena(), n_labels, given.shape[0]
        self.excess = np.expm1(scores, dtype=dtype)
        self.leaving = <Step*>self.arena.take(2 * self.n_steps * sizeof(Step))
        self.entering = self.leaving + self.n_steps
        self.leaving_ends = <int64_t*>self.arena.take((2 * n_labels + 1) * sizeof(int64_t))
        self.entering_ends = self.leaving_ends + n_labels
        memset(self.leaving_ends, 0, (2 * n_labels + 1) * sizeof(int64_t))
        for k in range(self.n_steps):
            self.leaving_ends[given[k] // n_labels] += 1
            self.entering_ends[given[k] % n_labels + 1] += 1
        for i in range(1, n_labels):  # after this, entering_ends has where each label's steps start
            self.leaving_ends[i] += self.leaving_ends[i - 1]
            self.entering_ends[i] += self.entering_ends[i - 1]
        for k in range(self.n_steps):
            i, j = given[k] // n_labels, given[k] % n_labels
            self.leaving[k] = Step(j, self.excess[k])
            self.entering[self.entering_ends[j]] = Step(i, self.excess[k])
            self.entering_ends[j] += 1

    def rounded_scores(self):
        """As for Transitions, but by step."""
        return np.log1p(self.excess.base, dtype=np.float64)

    cdef void forward(self, const Abreast* group) noexcept nogil:
        cdef Py_ssize_t t, j, k, width = group.width
        cdef const Step* steps = self.entering
        cdef const int64_t* ends = self.entering_ends
        cdef wide x, before, total = w_all(1), r = total
        cdef wide* a
        cdef wide* e
        for t in range(group.length[0]):
            a, e = group.a + t * width, group.e + t * width
            exchange(group, t, e, False)
            group.maxima[t] = exponentiate_abreast(e, self.n_labels, r)
            before, total, k = total, w_all(0), 0
            for j in range(self.n_labels):
                x = before
                while k < ends[j]:
                    x = w_fma(w_all(steps[k].excess), a[steps[k].other - width], x)
                    k += 1
                a[j] = w_mul(x, e[j])
                total = w_add(total, a[j])
            r = both(v_div(v_all(1), total.low), v_div(v_all(1), total.high))
            group.r[t] = r

    cdef void backward(self, const Abreast* group) noexcept nogil:
        # A sequence's weight enters with its last b. Past its end, b and v are 0.
        cdef Py_ssize_t t, i, k, s, width = group.width
        cdef const Step* steps = self.leaving
        cdef const int64_t* ends = self.leaving_ends
        cdef real[ABREAST] ending
        cdef wide b, v, own, after, total = w_all(0), least = w_mul(w_load(group.weight), w_all(TOLERANCE))
        cdef vec* pairs = group.pairs
        cdef wide* a
        cdef wide* e
        memset(group.e + group.length[0] * width, 0, width * sizeof(wide))
        for t in range(group.length[0] - 1, -1, -1):
            a, e = group.a + t * width, group.e + t * width
            for s in range(ABREAST):
                ending[s] = group.weight[s] * (group.length[s] == t + 1)
            after, total, k = w_fma(w_load(ending), group.r[t], total), w_all(0), 0
            for i in range(self.n_labels):
                b, own = after, a[i]
                while k < ends[i]:
                    v = e[width + steps[k].other]
                    b = w_fma(w_all(steps[k].excess), v, b)
                    pairs[k] = v_fma(own.high, v.high, v_fma(own.low, v.low, pairs[k]))
                    k += 1
                own, e[i] = w_mul(own, b), w_mul(e[i], b)
                a[i] = both(v_keep(own.low, own.low, least.low), v_keep(own.high, own.high, least.high))
                total = w_add(total, e[i])
            exchange(group, t, a, True)

    cdef Abreast new_group(self, Py_ssize_t longest, Py_ssize_t width, Arena arena) except *:
        cdef Py_ssize_t size = (longest + 1) * width * sizeof(wide)
        cdef Abreast group
        group.width, group.spare = width, arena.reals(2 * width)
        group.a, group.e = <wide*>memset(arena.take(size), 0, size) + width, <wide*>arena.take(size)
        group.r = <wide*>arena.take(2 * longest * sizeof(wide))
        group.maxima, group.pairs = group.r + longest, <vec*>arena.reals(self.n_steps * LANES)
        fill_row(group.spare, 0, width)
        return group

    cdef void run(
        self, Abreast* group, real* table, const int64_t* offsets, const int64_t* order,
        Py_ssize_t n_sequences, const double* weights, double* counts, double* log_z,
    ) noexcept nogil:
        cdef double[ABREAST] by_lane
        cdef Py_ssize_t s, k, n, first = 0
        while first < n_sequences:
            n = min(<Py_ssize_t>ABREAST, n_sequences - first)
            for s in range(ABREAST):
                k = order[first + min(s, n - 1)]
                group.rows[s] = table + offsets[k] * group.width
                group.length[s] = offsets[k + 1] - offsets[k] if s < n else 0
                group.weight[s] = 1 if weights == NULL else weights[k]
            fill_row(<real*>group.pairs, FLOOR * FLOOR, self.n_steps * LANES)  # keeps subnormals away
            self.forward(group)
            self.backward(group)
            for k in range(self.n_steps):
                counts[k] += v_total(group.pairs[k]) * (1.0 + self.excess[k])
            find_log_z(group, by_lane)
            for s in range(n):
                log_z[order[first + s]] = by_lane[s]
            first += n

    def forward_backward(
        self, real[:, ::1] table, const int64_t[::1] offsets, const int64_t[::1] order,
        const double[::1] weights, double[::1] counts,
    ):
        """Replace the emissions in `table` by marginals, add the steps' expected counts, and return log Z.

        `order` lists the sequences, longest first. `weights` scale the marginals and the counts.
        """
        cdef Arena arena = Arena()
        cdef Abreast group = self.new_group(offsets[order[0] + 1] - offsets[order[0]], table.shape[1], arena)
        cdef Py_ssize_t n = order.shape[0]
        cdef double[::1] log_z = np.zeros(n)
        cdef const double* factors = NULL if weights is None else <double*>&weights[0]
        with nogil:
            self.run(&group, &table[0, 0], &offsets[0], &order[0], n, factors, &counts[0], &log_z[0])
        return log_z.base
