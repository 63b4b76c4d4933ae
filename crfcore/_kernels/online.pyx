# What the online trainers share: weights that change after each sequence, and a lattice for one sequence.


cdef class OnlineLearner:
    """Visits labelled sequences one at a time. `problem` is a crfcore.optimize.online.Problem.

    The weights change in place. Their slots are numbered through the WeightTable's, then through the padded
    matrix of the Transitions. `places` has the slot of each weight of the model; the others stay 0, or -inf
    in the matrix's padding.
    """

    cdef object places
    cdef Arena arena
    cdef object problem  # owns what the pointers below point to
    cdef const int64_t* offsets
    cdef const int32_t* labels
    cdef const double* shares
    cdef SparseRows rows
    cdef WeightTable states
    cdef Transitions transitions
    cdef Py_ssize_t n_slots, first_step, width, longest
    cdef double scale  # a state weight is its slot times this
    cdef real* exists  # 1 for a slot that holds a weight, else 0
    cdef real* emissions
    cdef Lattice lattice
    cdef Group group  # of the one sequence in the lattice

    def __init__(self, problem):
        cdef const int64_t[::1] offsets = problem.rows.offsets
        cdef const int32_t[::1] labels = problem.labels
        cdef const double[::1] shares = problem.shares
        cdef Py_ssize_t slot, n_labels = problem.n_labels, width = padded(n_labels)
        self.arena, self.problem, self.width, self.scale = Arena(), problem, width, 1
        self.offsets, self.labels, self.shares = &offsets[0], &labels[0], &shares[0]
        sparse = problem.rows.sparse
        self.rows = sparse_rows(sparse.offsets, sparse.ids, sparse.values)
        self.longest = np.diff(problem.rows.offsets).max()
        self.emissions = self.arena.reals(self.longest * width)
        self.lattice = Lattice(self.emissions, NULL, n_labels, width)

        self.states = WeightTable(*problem.state, np.zeros(len(problem.state[1])), width)
        self.transitions = Transitions(np.zeros((1, n_labels, n_labels), dtype), changing=True)
        self.first_step = self.states.n_slots
        self.n_slots = self.first_step + self.transitions.size

        self.exists = self.arena.reals(self.n_slots)
        cdef real[::1] exists = <real[:self.n_slots]>self.exists
        for slot in range(self.n_slots):
            exists[slot] = slot < self.first_step and self.states.labels[slot] >= 0
        mask = np.asarray(exists)
        mask[self.first_step + problem.steps // n_labels * width + problem.steps % n_labels] = 1
        self.places = np.flatnonzero(mask)

    cdef inline real* at(self, Py_ssize_t slot) noexcept nogil:
        if slot < self.first_step:
            return self.states.weights + slot
        return self.transitions.scores + (slot - self.first_step)

    def weights(self):
        """The model as it stands, in float64."""
        weights = self.save()[0][self.places].astype(np.float64, copy=False)
        if self.scale != 1:
            weights[:len(self.problem.state[1])] *= self.scale
        return weights

    def set_weights(self, weights):
        slots = self.save()[0]
        slots[:self.first_step] = 0  # an overflow leaves NaN even in spare slots
        slots[self.places] = weights
        self.restore((slots, 1))

    def save(self):
        cdef real[::1] slots = np.empty(self.n_slots, dtype)
        memcpy(&slots[0], self.states.weights, self.first_step * sizeof(real))
        memcpy(&slots[self.first_step], self.transitions.scores, self.transitions.size * sizeof(real))
        return slots.base, self.scale

    def restore(self, state):
        cdef const real[::1] slots
        slots, self.scale = state
        memcpy(self.states.weights, &slots[0], self.first_step * sizeof(real))
        memcpy(self.transitions.scores, &slots[self.first_step], self.transitions.size * sizeof(real))

    def run(self, const int64_t[::1] order, bint learn):
        """Visit sequences, none of them empty, and return the sum of their shares of the loss."""
        cdef Py_ssize_t i, first, last
        cdef int64_t[2] bounds = [0, 0]
        cdef double loss = 0
        with nogil:
            for i in range(order.shape[0]):
                first, last = self.offsets[order[i]], self.offsets[order[i] + 1]
                bounds[1] = last - first
                self.group.size = self.group.n_tokens = 0
                add_to_group(&self.group, bounds, 0)
                fill_row(self.emissions, 0, (last - first) * self.width)
                self.states.add_scores(&self.rows, first, last, self.emissions)
                loss += self.shares[order[i]] * self.visit(first, last - first, self.shares[order[i]], learn)
        return loss

    cdef double visit(self, Py_ssize_t first, Py_ssize_t length, double share, bint learn) except? -1 nogil:
        # Returns the loss of the sequence in the lattice, and if told to, takes this share of a step.
        with gil:
            raise NotImplementedError

    cdef inline Py_ssize_t step_slot(self, const int32_t* path, Py_ssize_t t) noexcept nogil:
        return self.first_step + path[t - 1] * self.width + path[t]
