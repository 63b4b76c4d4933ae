# The probability that an entity with given bounds and type is in the labelling.
#
# The posterior is a Markov chain that can be walked backwards:
#
#     P(y[t - 1] = i | y[t] = j) is proportional to alpha[t - 1, i] * exp(transitions[i, j])
#
# The walk starts from the marginals at the entity's last token, less the mass that carries the entity on. It
# keeps the steps that join one token to the next, and at the first token takes out those that do.


@cython.final
cdef class SpanWalk:
    """`is_first` marks each sequence's first token, and the place after the last one."""

    cdef Lattice lattice  # of the marginals
    cdef Transitions transitions
    cdef const real[:, ::1] marginals, alpha
    cdef const int32_t[::1] kinds, label_types
    cdef const unsigned char[::1] is_first, can_join
    cdef const unsigned char[:, ::1] joined_by  # [j, i]: whether label j joins label i
    cdef Arena arena
    cdef double* mass  # by label at the token reached: of the labellings where the entity goes from there on
    cdef double* joined  # the part of it that goes on to the token before, by the label there
    cdef double* scratch

    def __init__(self, marginals, alpha, transitions, kinds, is_first, label_types, joins):
        self.marginals, self.alpha = marginals, alpha
        self.transitions, self.kinds = transitions, kinds
        self.is_first, self.label_types = is_first, label_types
        self.joined_by = np.ascontiguousarray(joins.T)
        self.can_join = np.max(joins, axis=0)
        self.lattice = lattice_of(self.marginals, self.transitions, self.kinds)
        self.arena = Arena()
        self.mass = <double*>self.arena.take(4 * self.lattice.n_labels * sizeof(double))
        self.joined = self.mass + self.lattice.n_labels
        self.scratch = self.joined + self.lattice.n_labels

    def probabilities(self, const int64_t[::1] starts, const int64_t[::1] ends, const int32_t[::1] types):
        cdef Py_ssize_t k, token
        cdef double[::1] out = np.zeros(starts.shape[0])
        with nogil:
            for k in range(starts.shape[0]):
                self.begin(ends[k], types[k])
                for token in range(ends[k] - 1, starts[k] - 1, -1):
                    out[k] = self.step(token)
        return out.base

    def reaching(self, double threshold, Py_ssize_t n_types):
        """(start, end, type, probability) of each entity that is at least so likely, which is above 0."""
        cdef Py_ssize_t end, start, j, kind
        cdef double probability, least = threshold * (1 - 1e-9)
        cdef double* totals = <double*>self.arena.take((n_types + 1) * sizeof(double)) + 1  # O has type -1
        found = []
        for end in range(1, self.marginals.shape[0] + 1):
            memset(totals - 1, 0, (n_types + 1) * sizeof(double))
            for j in range(self.lattice.n_labels):
                totals[self.label_types[j]] += self.marginals[end - 1, j]
            for kind in range(n_types):
                if totals[kind] < least:
                    continue
                self.begin(end, kind)
                start = end
                while self.total() >= least:
                    start -= 1
                    probability = self.step(start)
                    if probability >= threshold:
                        found.append((start, end, kind, probability))
        return found

    cdef void begin(self, Py_ssize_t end, int32_t kind) noexcept nogil:
        # Sets the mass of the entities of a type whose last token is end - 1.
        cdef Py_ssize_t j
        cdef bint goes_on
        for j in range(self.lattice.n_labels):
            goes_on = self.label_types[j] == kind and not self.is_first[end]
            self.mass[j] = self.marginals[end, j] if goes_on else 0
        self.join(end)
        for j in range(self.lattice.n_labels):
            self.mass[j] = self.marginals[end - 1, j] - self.joined[j] if self.label_types[j] == kind else 0

    cdef double step(self, Py_ssize_t token) noexcept nogil:
        # Moves the mass from a token to the one before, and returns what stays: the entity starts there.
        cdef double before = self.total()
        self.join(token)
        self.mass, self.joined = self.joined, self.mass
        return min(max(before - self.total(), 0.0), 1.0)

    cdef void join(self, Py_ssize_t token) noexcept nogil:
        # joined[i] = the sum of mass[j] * P(y[token - 1] = i | y[token] = j) over the labels j that join i.
        cdef Py_ssize_t i, j, n = self.lattice.n_labels
        cdef double share
        memset(self.joined, 0, n * sizeof(double))
        if self.is_first[token]:
            return
        for j in range(n):
            if self.mass[j] > 1e-14 and self.can_join[j]:
                share = self.mass[j] / self.odds_before(token, j)
                for i in range(n):
                    self.joined[i] += share * self.scratch[i] * self.joined_by[j, i]

    cdef double odds_before(self, Py_ssize_t token, Py_ssize_t j) noexcept nogil:
        # Makes scratch[i] proportional to P(y[token - 1] = i | y[token] = j), and returns the sum.
        cdef Py_ssize_t i, n = self.lattice.n_labels, width = self.lattice.width
        cdef const real* alpha = &self.alpha[token - 1, 0]
        cdef const real* column = self.transitions.transposed + j * width
        cdef double total = 0
        if alpha[0] > 0:
            column += kind_at(&self.lattice, token) * self.transitions.size
            for i in range(n):
                self.scratch[i] = alpha[i] * column[i]
                total += self.scratch[i]
            return total if total > 0 else 1
        for i in range(n):
            self.scratch[n + i] = alpha[i]
        column = column_into(&self.lattice, self.transitions, token, j)
        predecessors(self.scratch, self.scratch + n, column, width, n)
        return 1

    cdef double total(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.lattice.n_labels):
            total += self.mass[j]
        return total
