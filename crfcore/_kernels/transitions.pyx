# Transition scores, in the forms that the recursions read.

# The scaled recursions count a potential under exp(CUTOFF) as 0, and add FLOOR to make up for it.
# FLOOR is over twice exp(CUTOFF), and their product is still a normal number.
cdef real FLOOR = BY_PRECISION(1e-18, 1e-150)
cdef real CUTOFF = BY_PRECISION(-42.2, -346.2)

cdef enum:
    MANY_LABELS = 20  # with fewer, Viterbi gains nothing by pruning
    PRUNED_TILE = 3  # the vectors that pruned_step takes at a time


@cython.final
cdef class Transitions:
    """One or more L x L matrices of scores (from, to). Where there are several, each token picks one.

    An owner that will change `scores` in place says so by `changing`, and calls `exponentiate` afterwards.
    """

    cdef readonly Py_ssize_t n_kinds, n_labels, width
    cdef readonly object matrices  # as given
    cdef Arena arena
    cdef Py_ssize_t size  # of one padded matrix
    cdef real* scores  # padded with -inf
    cdef real* potentials  # exp(scores - shift)
    cdef real* transposed  # the same by (to, from)
    cdef real* columns  # the scores by (to, from), where there is one matrix that does not change; else NULL
    cdef real* shifts  # each matrix's largest score
    cdef real smallest  # potential
    cdef real* best  # each row's largest and smallest score, where they can spare Viterbi work; else NULL
    cdef real* worst
    # Where a scheme forbids many steps: for each band of two vectors of labels, how many labels can lead into
    # it, and then which. Else NULL.
    cdef int32_t* sources

    def __init__(self, matrices, bint changing=False):
        cdef const real[:, :, :] scores = matrices
        cdef Py_ssize_t kind, i, j, cells, n_labels = scores.shape[1]
        self.matrices = matrices
        self.n_kinds, self.n_labels, self.width = scores.shape[0], n_labels, padded(n_labels)
        self.size = n_labels * self.width
        cells = self.n_kinds * self.size
        self.arena = Arena()
        self.scores = self.arena.reals(3 * cells + self.n_kinds)
        self.potentials, self.transposed = self.scores + cells, self.scores + 2 * cells
        self.shifts = self.scores + 3 * cells
        with nogil:
            fill_row(self.scores, -INFINITY, cells)
            fill_row(self.transposed, 0, cells)
            for kind in range(self.n_kinds):
                for i in range(n_labels):
                    for j in range(n_labels):
                        self.scores[kind * self.size + i * self.width + j] = scores[kind, i, j]
            self.exponentiate()
        if self.n_kinds == 1 and not changing:
            self.columns = self.arena.reals(self.size)
            fill_row(self.columns, -INFINITY, self.size)
            for i in range(n_labels):
                for j in range(n_labels):
                    self.columns[j * self.width + i] = scores[0, i, j]
            if self.width > 2 * LANES:
                self.list_sources()
        cdef bint long_rows = n_labels >= MANY_LABELS and self.width >= PRUNED_TILE * LANES
        cdef bint worth_pruning = long_rows and self.n_kinds == 1 and not changing
        if worth_pruning and self.smallest > 0:
            self.best = self.arena.reals(2 * self.width)
            self.worst = self.best + self.width
            fill_row(self.best, -INFINITY, 2 * self.width)
            for i in range(n_labels):
                self.best[i] = self.worst[i] = scores[0, i, 0]
                for j in range(n_labels):
                    self.best[i] = max(self.best[i], scores[0, i, j])
                    self.worst[i] = min(self.worst[i], scores[0, i, j])

    cdef int list_sources(self) except -1:
        cdef Py_ssize_t band, i, n_listed = 0, n_bands = (self.width + 2 * LANES - 1) // (2 * LANES)
        cdef int32_t* sources = <int32_t*>self.arena.take(n_bands * (self.n_labels + 1) * sizeof(int32_t))
        cdef int32_t* own
        cdef const real* row
        for band in range(n_bands):
            own = sources + band * (self.n_labels + 1)
            own[0] = 0
            for i in range(self.n_labels):
                row = self.scores + i * self.width + min(band * 2 * LANES, self.width - 2 * LANES)
                own[1 + own[0]] = i
                own[0] += v_largest(v_max(v_load(row), v_load(row + LANES))) > -INFINITY
            n_listed += own[0]
        if n_listed * 2 * LANES < 0.9 * self.size:
            self.sources = sources
        return 0

    cdef void exponentiate(self) noexcept nogil:
        cdef Py_ssize_t kind, i, j, base
        cdef vec top
        cdef real smallest = 1
        for kind in range(self.n_kinds):
            base, top = kind * self.size, v_all(-INFINITY)
            for j in range(self.size // LANES):
                top = v_max(top, v_load(self.scores + base + j * LANES))
            self.shifts[kind] = v_largest(top)
            top = v_all(self.shifts[kind])
            for j in range(self.size // LANES):
                i = base + j * LANES
                v_store(self.potentials + i, v_exp(v_sub(v_load(self.scores + i), top), CUTOFF))
            for i in range(self.n_labels):
                for j in range(self.n_labels):
                    self.transposed[base + j * self.width + i] = self.potentials[base + i * self.width + j]
                    smallest = min(smallest, self.potentials[base + i * self.width + j])
        self.smallest = smallest

    def rounded_scores(self):
        """The first matrix as the scaled recursions see it, in float64.

        One transition may occur a million times, and so does the rounding error of its float32 potential.
        Scoring the gold path with these values cancels that error in the likelihood.
        """
        cdef double[:, ::1] out = np.zeros((self.n_labels, self.width))
        cdef Py_ssize_t i, j
        cdef double potential
        with nogil:
            for i in range(self.n_labels):
                for j in range(self.n_labels):
                    potential = self.potentials[i * self.width + j]
                    out[i, j] = self.scores[i * self.width + j]
                    if potential:
                        out[i, j] = log(potential) + self.shifts[0]
        return out.base
