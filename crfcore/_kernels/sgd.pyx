# A step of stochastic gradient descent on one sequence's negative log-likelihood, with an L2 penalty:
#
#     eta = 1 / (1 / eta0 + lambda t)
#     w *= 1 - eta lambda
#     w += eta * (features(y) - expected features)
#
# The state weights are `scale` times their slots, so shrinking them all is one multiplication.


@cython.final
cdef class SGDLearner(OnlineLearner):
    cdef readonly double eta  # of the latest step
    cdef double eta0, decay, t, log_z
    cdef const int64_t[::1] steps  # the transitions that have a weight, as places in the padded matrix
    cdef Workspace work
    cdef Posteriors out

    def __init__(self, problem):
        OnlineLearner.__init__(self, problem)
        cdef Py_ssize_t size = self.transitions.size * sizeof(double)
        self.steps = self.places[self.places >= self.first_step] - self.first_step
        self.work = workspace_for(self.longest, self.transitions, True, self.arena)
        self.out.log_z = &self.log_z
        self.out.marginals = self.arena.reals(self.longest * self.width)
        self.out.counts = <double*>memset(self.arena.take(size), 0, size)

    def start(self, double eta0, double decay):
        """Begin at t = 0, with lambda = `decay`."""
        self.eta0, self.decay, self.t = eta0, decay, 0

    cdef double visit(self, Py_ssize_t first, Py_ssize_t length, double share, bint learn) except? -1 nogil:
        cdef const int32_t* gold = self.labels + first
        cdef Py_ssize_t t
        cdef double score = 0, scale = self.scale
        cdef Posteriors out = self.out
        if learn:
            self.eta = 1 / (1 / self.eta0 + self.decay * self.t)
            self.t += 1
            scale *= 1 - self.eta * self.decay
            self.shrink(1 - self.eta * self.decay)
        else:
            out.marginals, out.counts = NULL, NULL
        scale_row(self.emissions, scale, length * self.width)
        self.transitions.exponentiate()
        group_posteriors(&self.lattice, self.transitions, &self.group, &self.work, &out)
        for t in range(length):
            score += self.emissions[t * self.width + gold[t]]
            score += self.at(self.step_slot(gold, t))[0] if t else 0
        if learn:
            self.descend_states(first, length, share * self.eta / self.scale)
            self.descend_transitions(gold, length, share * self.eta)
        return self.log_z - score

    cdef void shrink(self, double factor) noexcept nogil:
        cdef real* scores = self.transitions.scores
        cdef real* weights = self.states.weights
        cdef Py_ssize_t k
        for k in range(self.steps.shape[0]):
            scores[self.steps[k]] *= factor
        self.scale *= factor
        if not 1e-6 < self.scale <= 1:
            for k in range(self.first_step):
                weights[k] *= self.scale
            self.scale = 1

    cdef void descend_states(self, Py_ssize_t first, Py_ssize_t length, double rate) noexcept nogil:
        cdef const int64_t* offsets = self.states.offsets
        cdef const int32_t* labels = self.states.labels
        cdef const real* exists = self.exists
        cdef real* w = self.states.weights
        cdef real* residual = self.out.marginals
        cdef SparseRows rows = self.rows
        cdef Py_ssize_t t, k, j, slot, start, end, width = self.width
        cdef real factor
        cdef vec step
        for t in range(first, first + length):
            residual[self.labels[t]] -= 1
            for k in range(rows.offsets[t], rows.offsets[t + 1]):
                start, end = offsets[rows.ids[k]], offsets[rows.ids[k] + 1]
                factor = -rate if rows.values == NULL else -rate * rows.values[k]
                if end - start == width:
                    for j in range(width // LANES):
                        slot = start + j * LANES
                        step = v_mul(v_load(residual + j * LANES), v_load(exists + slot))
                        v_store(w + slot, v_fma(step, v_all(factor), v_load(w + slot)))
                else:
                    for slot in range(start, end):
                        w[slot] += factor * residual[labels[slot]]
            residual += width

    cdef void descend_transitions(self, const int32_t* gold, Py_ssize_t length, double rate) noexcept nogil:
        # Only the cells that have a weight are read and cleared.
        cdef real* scores = self.transitions.scores
        cdef double* counts = self.out.counts
        cdef double* pairs = self.work.pairs
        cdef Py_ssize_t t, k, cell
        for t in range(1, length):
            counts[gold[t - 1] * self.width + gold[t]] -= 1
        for k in range(self.steps.shape[0]):
            cell = self.steps[k]
            scores[cell] -= rate * (counts[cell] + pairs[cell] * self.transitions.potentials[cell])
            counts[cell] = pairs[cell] = 0


cdef inline void scale_row(real* row, real factor, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        v_store(row + j * LANES, v_mul(v_load(row + j * LANES), v_all(factor)))
