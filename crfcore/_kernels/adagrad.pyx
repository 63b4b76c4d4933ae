# AdaGrad (Duchi, Hazan and Singer 2011) on the softmax-margin loss (Gimpel and Smith 2010), with dropout.
# A step takes up to ROWS pieces of sequences. With s a path's score under the features that were not dropped:
#
#     loss = log sum over all paths of exp(s + cost) - log sum over the paths that the labels allow of exp(s)
#     g    = the gradient of the loss, with each token's part multiplied by the matrix `sharing`
#     G   += g^2
#     w   -= rate * g / sqrt(G + damping)
#
# The lattice is that of forward_backward.pyx. A step needs few digits, so a piece is done again in log space
# only if FLOOR has taken a share of over SLACK from it, which its first token's marginals then lack.

cdef double SLACK = 1e-3

cdef enum:
    NOISE_PERIOD = 1 << 16


cdef struct Place:
    # Where an attribute's numbers are. Row 0 of the table stays 0, and serves those that have none yet.
    int32_t row
    int32_t gradient  # its row among this step's gradients, from 1; else 0


@cython.final
cdef class AdaGradLearner:
    """Trains on `course`, a crfcore.models.crf.course.Course.

    Each row of `table` holds padded weights and then their G. After row 0 come the transitions from each
    state, the dense columns, and the attributes in the order of their first steps, until it is full.
    """

    cdef readonly object table, places
    cdef public Py_ssize_t n_rows  # in use
    cdef object course  # owns what the pointers below point to
    cdef Arena arena
    cdef Py_ssize_t n_states, width, n_dense, capacity
    cdef real* w
    cdef Place* place
    cdef SparseRows rows
    cdef const uint16_t* dense  # float16
    cdef const real* halves  # the value of each float16
    cdef const int64_t[::1] offsets
    cdef const unsigned char[::1] is_edge, keep
    cdef const int32_t[::1] targets
    cdef const double[::1] shares
    cdef const real[::1] dense_noise
    cdef const real[:, ::1] costs, allowed, sharing, prior
    cdef real damping, negligible, dense_rate

    # One step:
    cdef Transitions transitions
    cdef Lattice lattice
    cdef Workspace work
    cdef Group group  # whose rows are its tokens in the matrices below
    cdef int64_t[ROWS] first  # each piece's first token in the data
    cdef double[ROWS] share
    cdef int32_t* target
    cdef int64_t* bounds  # token t has the entries kept[bounds[t]:bounds[t + 1]]
    cdef int32_t* kept  # attributes
    cdef real** kept_rows
    cdef real* kept_values
    cdef real* x  # the dense block after dropout
    cdef real* scores
    cdef real* emissions
    cdef real* residuals
    cdef real* gold
    cdef double* counts
    cdef int32_t* touched  # the attributes that have a gradient
    cdef real* gradients

    def __init__(self, course, Py_ssize_t n_attributes, Py_ssize_t capacity):
        sparse = course.rows.sparse
        self.course, self.arena = course, Arena()
        self.rows = sparse_rows(sparse.offsets, sparse.ids, sparse.values)
        self.offsets, self.is_edge, self.shares = course.offsets, course.is_edge, course.shares
        self.targets, self.costs, self.allowed = course.targets, course.costs, course.allowed
        self.sharing, self.prior = course.sharing, course.prior
        self.damping, self.negligible, self.dense_rate = course.damping, course.negligible, course.dense_rate
        self.n_states, self.width = self.prior.shape[0] - 2, self.prior.shape[1]
        if course.rows.dense is not None:
            self.read_dense(course.rows.dense)

        self.n_rows = 1 + self.n_states + self.n_dense
        self.capacity = self.n_rows + capacity
        self.table = zeros_on_cache_line(self.capacity * 2 * self.width).reshape(-1, 2, self.width)
        self.places = np.zeros((n_attributes, 2), np.int32)
        cdef real[:, :, ::1] table = self.table
        cdef int32_t[:, ::1] places = self.places
        self.w, self.place = &table[0, 0, 0], <Place*>&places[0, 0]
        most_entries = np.diff(sparse.offsets[course.offsets]).max()
        self.make_room(ROWS * np.diff(course.offsets).max(), ROWS * most_entries)

    cdef read_dense(self, dense):
        cdef const uint16_t[:, ::1] bits = dense.view(np.uint16)
        cdef real[::1] halves = <real[:1 << 16]>self.arena.reals(1 << 16)
        np.asarray(halves)[:] = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        self.dense, self.halves, self.n_dense = &bits[0, 0], &halves[0], bits.shape[1]

    cdef make_room(self, Py_ssize_t n_tokens, Py_ssize_t n_entries):
        cdef Py_ssize_t width = self.width, size = self.n_states * width * sizeof(double)
        self.transitions = Transitions(np.zeros((1, self.n_states, self.n_states), dtype), changing=True)
        self.work = workspace_for(n_tokens, self.transitions, True, self.arena)
        self.target = <int32_t*>self.arena.take(n_tokens * sizeof(int32_t))
        self.bounds = <int64_t*>self.arena.take((n_tokens + 1) * sizeof(int64_t))
        self.kept = <int32_t*>self.arena.take(n_entries * sizeof(int32_t))
        self.kept_rows = <real**>self.arena.take(n_entries * sizeof(real*))
        self.kept_values = self.arena.reals(n_entries)
        self.x = self.arena.reals(n_tokens * self.n_dense)
        self.scores = self.arena.reals(n_tokens * width)
        self.emissions = self.arena.reals(n_tokens * width)
        self.residuals = self.arena.reals(n_tokens * width)
        self.gold = self.arena.reals(n_tokens * width)
        self.counts = <double*>memset(self.arena.take(size), 0, size)
        self.touched = <int32_t*>self.arena.take(n_entries * sizeof(int32_t))
        self.gradients = self.arena.reals((1 + n_entries + self.n_dense) * width)
        self.lattice = Lattice(self.emissions, NULL, self.n_states, width)

    def run(self, const int64_t[::1] pieces, const int64_t[::1] seeds, const double[::1] rates):
        """Take a step at each of the rates, and return the sum of the losses.

        A step's pieces come longest first. Its dropout reads the noise onwards from its seed.
        """
        cdef Py_ssize_t k, n
        cdef double loss = 0
        self.keep, self.dense_noise = self.course.keep, self.course.dense_noise
        with nogil:
            for k in range(rates.shape[0]):
                n = min(<Py_ssize_t>ROWS, pieces.shape[0] - k * ROWS)
                self.gather(&pieces[k * ROWS], n, seeds[k])
                self.score(&pieces[k * ROWS], seeds[k])
                self.score_transitions()
                loss += self.differentiate()
                self.descend_transitions(rates[k])
                self.descend_states(rates[k])
        return loss

    def emissions_of(self, const int64_t[::1] pieces):
        """The scores of these pieces' tokens with no dropout, those for starting and ending included."""
        cdef Py_ssize_t k, t = 0, width = self.width
        cdef real[:, ::1] out = empty(np.diff(self.offsets)[pieces].sum(), width)
        self.keep, self.dense_noise = np.ones_like(self.course.keep), np.ones_like(self.course.dense_noise)
        with nogil:
            for k in range(pieces.shape[0]):
                self.gather(&pieces[k], 1, 0)
                self.score(&pieces[k], 0)
                memcpy(&out[t, 0], self.scores, self.group.n_tokens * width * sizeof(real))
                t += self.group.n_tokens
        return out.base

    cdef inline real* row(self, Py_ssize_t number) noexcept nogil:
        return self.w + 2 * number * self.width

    cdef void gather(self, const int64_t* pieces, Py_ssize_t n_pieces, Py_ssize_t seed) noexcept nogil:
        # Makes the group, and lists the entries that dropout keeps.
        cdef const unsigned char* keep = &self.keep[0]
        cdef const int32_t* ids = self.rows.ids
        cdef const double* values = self.rows.values
        cdef int32_t* kept = self.kept
        cdef int64_t[ROWS + 1] starts
        cdef Py_ssize_t s, token, k, t = 0, n = 0
        self.group.size = self.group.n_tokens = starts[0] = self.bounds[0] = 0
        for s in range(n_pieces):
            self.first[s], self.share[s] = self.offsets[pieces[s]], self.shares[pieces[s]]
            for token in range(self.first[s], self.offsets[pieces[s] + 1]):
                for k in range(self.rows.offsets[token], self.rows.offsets[token + 1]):
                    prefetch(self.place + ids[k])
                    kept[n] = ids[k]
                    self.kept_values[n] = 1 if values == NULL else values[k]
                    n += keep[seed & NOISE_PERIOD - 1]
                    seed += 1
                self.target[t] = self.targets[token]
                t += 1
                self.bounds[t] = n
            starts[s + 1] = t
            add_to_group(&self.group, starts, s)
        for k in range(n):
            self.kept_rows[k] = self.row(self.place[kept[k]].row)
            prefetch(self.kept_rows[k])

    cdef void score(self, const int64_t* pieces, Py_ssize_t seed) noexcept nogil:
        cdef Py_ssize_t s, t, j, k, width = self.width, n = self.n_states
        cdef real** rows = self.kept_rows
        cdef const real* values = self.kept_values
        cdef vec total
        for t in range(self.group.n_tokens):
            for j in range(width // LANES):
                total = v_all(0)
                for k in range(self.bounds[t], self.bounds[t + 1]):
                    total = v_fma(v_all(values[k]), v_load(rows[k] + j * LANES), total)
                v_store(self.scores + t * width + j * LANES, total)
        if self.n_dense:
            self.score_dense(seed)
        for s in range(self.group.size):
            t = self.group.row[s]
            if self.is_edge[pieces[s]]:
                add_row(self.scores + t * width, &self.prior[n, 0], 1, width)
            if self.is_edge[pieces[s] + 1]:
                add_row(self.scores + (t + self.group.length[s] - 1) * width, &self.prior[n + 1, 0], 1, width)

    cdef void score_transitions(self) noexcept nogil:
        cdef Py_ssize_t j, width = self.width
        for j in range(self.n_states):
            memcpy(self.transitions.scores + j * width, &self.prior[j, 0], width * sizeof(real))
            add_row(self.transitions.scores + j * width, self.row(1 + j), 1, width)
        self.transitions.exponentiate()

    cdef void score_dense(self, Py_ssize_t seed) noexcept nogil:
        cdef Py_ssize_t s, t, d, n = self.n_dense, width = self.width
        cdef const real* halves = self.halves
        cdef const uint16_t* bits
        cdef const real* noise
        cdef real* x = self.x
        for s in range(self.group.size):
            for t in range(self.first[s], self.first[s] + self.group.length[s]):
                bits = self.dense + t * n
                noise = &self.dense_noise[seed & NOISE_PERIOD - 1]
                for d in range(n):
                    x[d] = halves[bits[d]] * noise[d]
                x += n
                seed += n + 1
        for d in range(n):
            memcpy(self.gradients + d * width, self.row(1 + self.n_states + d), width * sizeof(real))
        multiply_into(self.scores, self.group.n_tokens, width, self.x, n, 1, self.gradients, n, self.work.b)

    cdef double expect(self, const real* extra, real* marginals, double sign) except? -1 nogil:
        # Forward-backward with the row of `extra` for each token's target added. Returns the weighted log Z.
        cdef Py_ssize_t s, t, width = self.width
        cdef double[ROWS] log_z, weights
        cdef bint[ROWS] exact
        cdef double total = 0
        cdef Posteriors out = Posteriors(&log_z[0], marginals, self.counts, NULL, &weights[0])
        memcpy(self.emissions, self.scores, self.group.n_tokens * width * sizeof(real))
        for t in range(self.group.n_tokens):
            add_row(self.emissions + t * width, extra + self.target[t] * width, 1, width)
        for s in range(self.group.size):
            weights[s] = sign * self.share[s]
        forward(&self.lattice, self.transitions, &self.group, &self.work, log_z)
        backward(&self.lattice, self.transitions, &self.group, &self.work, &out, exact)
        for s in range(self.group.size):
            t = self.group.row[s]
            exact[s] = fabs(total_of(marginals + t * width, width) / weights[s] - 1) <= SLACK
            if not exact[s]:
                log_space_posteriors(&self.lattice, self.transitions, s, t, self.group.length[s], &out)
            total += weights[s] * log_z[s]
        add_pairs(&self.lattice, &self.group, &self.work, weights, exact)
        return total

    cdef double differentiate(self) except? -1 nogil:
        # Fills in the residuals and the counts, which are the gradients by the scores, and returns the loss.
        cdef Py_ssize_t s, t, cell, width = self.width
        cdef double loss = self.expect(&self.costs[0, 0], self.residuals, 1)
        for t in range(self.group.n_tokens):
            if self.target[t] >= self.n_states:
                loss += self.expect(&self.allowed[0, 0], self.gold, -1)
                add_row(self.residuals, self.gold, 1, self.group.n_tokens * width)
                return loss
        for s in range(self.group.size):
            for t in range(self.group.row[s], self.group.row[s] + self.group.length[s]):
                cell = t * width + self.target[t]
                self.residuals[cell] -= self.share[s]
                loss -= self.share[s] * self.scores[cell]
                if t > self.group.row[s]:
                    cell = self.target[t - 1] * width + self.target[t]
                    self.counts[cell] -= self.share[s]
                    loss -= self.share[s] * self.transitions.scores[cell]
        return loss

    cdef inline void descend(self, Py_ssize_t number, const real* gradient, real rate) noexcept nogil:
        cdef real* w = self.row(number)
        cdef real* squares = w + self.width
        cdef Py_ssize_t j = 0
        cdef vec g, total, step
        while j < self.width:
            g = v_load(gradient + j)
            total = v_fma(g, g, v_load(squares + j))
            step = v_div(g, v_sqrt(v_add(total, v_all(self.damping))))
            v_store(squares + j, total)
            v_store(w + j, v_fma(step, v_all(-rate), v_load(w + j)))
            j += LANES

    cdef void descend_transitions(self, real rate) noexcept nogil:
        cdef Py_ssize_t i, j, width = self.width
        cdef double count
        pairs_to_counts(self.transitions, self.work.pairs, self.counts)
        for i in range(self.n_states):
            for j in range(width):
                count = self.counts[i * width + j]
                self.gradients[j] = count * (fabs(count) > TOLERANCE)  # whose square would be subnormal
                self.counts[i * width + j] = 0
            self.descend(1 + i, self.gradients, rate)

    cdef void descend_states(self, real rate) noexcept nogil:
        # Tokens that are nearly right take no part. The others' residuals and dense rows move to the front.
        cdef Py_ssize_t t, k, n_wrong = 0, n_touched = 0, width = self.width, n_dense = self.n_dense
        cdef real* residual
        cdef real* shared
        cdef Place* place
        for t in range(self.group.n_tokens):
            residual = self.residuals + t * width
            if -least_of(residual, width) < self.negligible:
                continue
            shared = self.gold + n_wrong * width
            if self.sharing is None:
                memcpy(shared, residual, width * sizeof(real))
            else:
                sum_product(&shared, &residual, 1, &self.sharing[0, 0], self.n_states, width, 1)
            if n_wrong < t:
                memcpy(self.x + n_wrong * n_dense, self.x + t * n_dense, n_dense * sizeof(real))
            n_wrong += 1
            for k in range(self.bounds[t], self.bounds[t + 1]):
                place = self.place + self.kept[k]
                if not place.gradient:
                    self.touched[n_touched] = self.kept[k]
                    n_touched += 1
                    place.gradient = n_touched
                    fill_row(self.gradients + n_touched * width, 0, width)
                    prefetch(self.kept_rows[k] + width)
                add_row(self.gradients + place.gradient * width, shared, self.kept_values[k], width)
        for k in range(n_touched):
            place = self.place + self.touched[k]
            if not place.row and self.n_rows < self.capacity:
                place.row = self.n_rows
                self.n_rows += 1
            if place.row:
                self.descend(place.row, self.gradients + place.gradient * width, rate)
            place.gradient = 0
        if n_dense and n_wrong:
            fill_row(self.gradients, 0, n_dense * width)
            multiply_into(self.gradients, n_dense, width, self.x, 1, n_dense, self.gold, n_wrong, self.work.b)
            for k in range(n_dense):
                self.descend(1 + self.n_states + k, self.gradients + k * width, rate * self.dense_rate)


cdef inline real total_of(const real* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec total = v_load(row)
    for j in range(1, width // LANES):
        total = v_add(total, v_load(row + j * LANES))
    return v_total(total)


cdef inline real least_of(const real* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec top = v_all(-INFINITY)
    for j in range(width // LANES):
        top = v_max(top, v_sub(v_all(0), v_load(row + j * LANES)))
    return -v_largest(top)


cdef inline void multiply_into(
    real* out, Py_ssize_t n_rows, Py_ssize_t width, const real* a, Py_ssize_t row_step, Py_ssize_t a_step,
    const real* b, Py_ssize_t depth, real* scratch,
) noexcept nogil:
    if sizeof(real) == 4:
        add_product(<float*>out, n_rows, width, a, row_step, a_step, b, depth, scratch)
    else:
        add_product(<double*>out, n_rows, width, a, row_step, a_step, b, depth, scratch)


cdef zeros_on_cache_line(Py_ssize_t size):
    # Pages that are never written take no memory.
    memory = np.zeros(size + CACHE_LINE, dtype)
    cdef real[::1] view = memory
    cdef Py_ssize_t skip = <real*>aligned(&view[0]) - &view[0]
    return memory[skip:skip + size]
