# The updates of the trainers that learn from mistakes. For gold labels y and best path p:
#
#     d = the number of tokens where they differ
#     delta = features(y) - features(p)
#     m = score(p) - score(y) = -(w . delta)
#
# Nothing changes where d = 0.


cdef struct Change:
    Py_ssize_t slot
    double value


cdef class MistakeDriven(OnlineLearner):
    cdef real* best  # Viterbi's table
    cdef int32_t* path
    cdef double* pending  # delta by slot, while it is added up; otherwise 0
    cdef Change* delta
    cdef Py_ssize_t n_changes
    cdef double[::1] history  # for averaging: the sum of the steps, each times its clock
    cdef double clock

    def __init__(self, problem, bint averaging):
        OnlineLearner.__init__(self, problem)
        cdef Py_ssize_t most_entries = np.diff(problem.rows.sparse.offsets[problem.rows.offsets]).max()
        cdef Py_ssize_t size = self.n_slots * sizeof(double)
        self.best = self.arena.reals(self.longest * self.width)
        self.path = <int32_t*>self.arena.take(self.longest * sizeof(int32_t))
        self.pending = <double*>memset(self.arena.take(size), 0, size)
        self.delta = <Change*>self.arena.take(2 * (most_entries + self.longest) * sizeof(Change))
        self.history, self.clock = np.zeros(self.n_slots) if averaging else None, 1

    def weights(self):
        """The model as it stands. With averaging, that is the mean of the weights over all visits."""
        current = OnlineLearner.weights(self)
        return current if self.history is None else current - self.history.base[self.places] / self.clock

    cdef double visit(self, Py_ssize_t first, Py_ssize_t length, double share, bint learn) except? -1 nogil:
        cdef Py_ssize_t t, k, d = 0
        cdef double m = 0, loss = 0
        best_scores(&self.lattice, self.transitions, &self.group, self.best)
        best_path(&self.lattice, self.transitions, 0, length, self.best, self.path)
        for t in range(length):
            d += self.path[t] != self.labels[first + t]
        if d:
            self.find_delta(first, length)
            for k in range(self.n_changes):
                m -= self.at(self.delta[k].slot)[0] * self.delta[k].value
            loss = self.loss(m, d, length)
            if learn:
                self.update(loss, share)
        self.clock += learn
        return loss

    cdef double loss(self, double m, double d, double length) noexcept nogil:
        return 0

    cdef void update(self, double loss, double share) noexcept nogil:
        pass

    cdef void find_delta(self, Py_ssize_t first, Py_ssize_t length) noexcept nogil:
        cdef const int32_t* gold = self.labels + first
        cdef const int32_t* path = self.path
        cdef Py_ssize_t t, k, slot, n = 0
        cdef double value
        self.n_changes = 0
        for t in range(length):
            if gold[t] != path[t]:
                for k in range(self.rows.offsets[first + t], self.rows.offsets[first + t + 1]):
                    value = 1 if self.rows.values == NULL else self.rows.values[k]
                    self.note(self.state_slot(self.rows.ids[k], gold[t]), value)
                    self.note(self.state_slot(self.rows.ids[k], path[t]), -value)
            if t and (gold[t] != path[t] or gold[t - 1] != path[t - 1]):
                self.note(self.step_slot(gold, t), 1)
                self.note(self.step_slot(path, t), -1)
        for k in range(self.n_changes):  # keep each slot once, with its total
            slot = self.delta[k].slot
            self.delta[n], self.pending[slot] = Change(slot, self.pending[slot]), 0
            n += self.delta[n].value != 0
        self.n_changes = n

    cdef inline Py_ssize_t state_slot(self, Py_ssize_t attribute, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t slot, start = self.states.offsets[attribute], end = self.states.offsets[attribute + 1]
        if end - start == self.width:
            return start + label
        for slot in range(start, end):
            if self.states.labels[slot] == label:
                return slot
        return -1

    cdef inline void note(self, Py_ssize_t slot, double value) noexcept nogil:
        if slot >= 0 and self.exists[slot]:
            self.pending[slot] += value
            self.delta[self.n_changes].slot = slot
            self.n_changes += 1

    cdef inline void add_delta(self, double factor) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_changes):
            self.at(self.delta[k].slot)[0] += factor * self.delta[k].value
            if self.history is not None:
                self.history[self.delta[k].slot] += self.clock * factor * self.delta[k].value


@cython.final
cdef class PerceptronLearner(MistakeDriven):
    # loss = d / length        w += delta

    cdef double loss(self, double m, double d, double length) noexcept nogil:
        return d / length

    cdef void update(self, double loss, double share) noexcept nogil:
        self.add_delta(share)


@cython.final
cdef class PassiveAggressiveLearner(MistakeDriven):
    # loss = m + sqrt(d), or m + 1        w += min(limit, loss / (|delta|^2 + slack)) * delta

    cdef double limit, slack
    cdef bint error_sensitive

    def __init__(self, problem, bint averaging, bint error_sensitive, double limit, double slack):
        MistakeDriven.__init__(self, problem, averaging)
        self.error_sensitive, self.limit, self.slack = error_sensitive, limit, slack

    cdef double loss(self, double m, double d, double length) noexcept nogil:
        return m + (sqrt(d) if self.error_sensitive else 1)

    cdef void update(self, double loss, double share) noexcept nogil:
        cdef Py_ssize_t k
        cdef double squares = 0
        for k in range(self.n_changes):
            squares += self.delta[k].value * self.delta[k].value
        if squares:
            self.add_delta(share * min(self.limit, loss / (squares + self.slack)))


@cython.final
cdef class AROWLearner(MistakeDriven):
    # loss = m + d        alpha = loss / (gamma + sum of sigma[k] delta[k]^2)
    # w[k] += alpha sigma[k] delta[k]        1 / sigma[k] += delta[k]^2 / gamma

    cdef double[::1] sigma
    cdef double gamma

    def __init__(self, problem, double variance, double gamma):
        MistakeDriven.__init__(self, problem, False)
        self.sigma, self.gamma = np.full(self.n_slots, variance), gamma

    cdef double loss(self, double m, double d, double length) noexcept nogil:
        return m + d

    cdef void update(self, double loss, double share) noexcept nogil:
        cdef Py_ssize_t k, slot
        cdef double value, spread = self.gamma
        for k in range(self.n_changes):
            spread += self.sigma[self.delta[k].slot] * self.delta[k].value * self.delta[k].value
        cdef double alpha = share * loss / spread
        for k in range(self.n_changes):
            slot, value = self.delta[k].slot, self.delta[k].value
            self.at(slot)[0] += alpha * self.sigma[slot] * value
            self.sigma[slot] = 1 / (1 / self.sigma[slot] + share * value * value / self.gamma)
