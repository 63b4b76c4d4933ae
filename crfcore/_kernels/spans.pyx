# The probability that an entity with given bounds and type is in the labelling.
#
# The posterior is a Markov chain that can be walked backwards:
#
#     P(y[t - 1] = i | y[t] = j) is proportional to alpha[t - 1, i] * exp(transitions[i, j])
#
# The walk starts from the marginals at the entity's last token, less the mass that carries the entity on. It
# keeps the steps that join one token to the next, and at the first token takes out those that do.


@cython.final
cdef class SpanRules:
    """Label j has the type label_types[j], or -1, and continues label i's entity where joins[i, j]."""

    cdef Py_ssize_t n_types
    cdef const int32_t[::1] firsts, members  # type k has the labels members[firsts[k]:firsts[k + 1]]
    cdef const unsigned char[::1] can_join
    cdef const unsigned char[:, ::1] joins

    def __init__(self, label_types, joins):
        self.n_types = np.max(label_types) + 1
        order = np.argsort(label_types, kind="stable")
        self.firsts = np.searchsorted(label_types[order], np.arange(self.n_types + 1)).astype(INT32)
        self.members = order.astype(INT32)
        self.joins = np.ascontiguousarray(joins, np.uint8)
        self.can_join = np.max(self.joins, axis=0)


cdef struct Walk:
    const real* marginals
    const real* alpha
    const int32_t* kinds
    const unsigned char* is_first  # marks each sequence's first token, and the place after the last one
    void* transitions
    void* rules
    const int32_t* labels  # those of the entity's type, which alone can join each other
    Py_ssize_t n_labels
    double* mass  # by label at the token reached: of the labellings where the entity goes from there on
    double* joined  # the part of it that goes on to the token before, by the label there
    double* scratch


cdef Walk new_walk(Transitions transitions, SpanRules rules, Arena arena) except *:
    # The caller points it at the posteriors, and keeps the arguments alive.
    cdef Walk walk
    walk.transitions, walk.rules, walk.kinds = <void*>transitions, <void*>rules, NULL
    walk.mass = <double*>arena.take(4 * transitions.n_labels * sizeof(double))
    walk.joined = walk.mass + transitions.n_labels
    walk.scratch = walk.joined + transitions.n_labels
    return walk


cdef double span_probability(Walk* walk, Py_ssize_t start, Py_ssize_t end, Py_ssize_t kind) noexcept nogil:
    cdef Py_ssize_t token
    cdef double probability = 0
    begin_walk(walk, end, kind)
    for token in range(end - 1, start - 1, -1):
        probability = step_back(walk, token)
    return probability


cdef void begin_walk(Walk* walk, Py_ssize_t end, Py_ssize_t kind) noexcept nogil:
    # Sets the mass of the entities of a type whose last token is end - 1.
    cdef Py_ssize_t j, width = (<Transitions>walk.transitions).width
    cdef const int32_t* firsts = &(<SpanRules>walk.rules).firsts[kind]
    walk.labels = &(<SpanRules>walk.rules).members[0] + firsts[0]
    walk.n_labels = firsts[1] - firsts[0]
    for j in range(walk.n_labels):
        walk.mass[j] = 0 if walk.is_first[end] else walk.marginals[end * width + walk.labels[j]]
    join_back(walk, end)
    for j in range(walk.n_labels):
        walk.mass[j] = walk.marginals[(end - 1) * width + walk.labels[j]] - walk.joined[j]


cdef inline double step_back(Walk* walk, Py_ssize_t token) noexcept nogil:
    # Moves the mass from a token to the one before, and returns what stays: the entity starts there.
    cdef double before = total_mass(walk)
    join_back(walk, token)
    walk.mass, walk.joined = walk.joined, walk.mass
    return min(max(before - total_mass(walk), 0.0), 1.0)


cdef inline double total_mass(const Walk* walk) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(walk.n_labels):
        total += walk.mass[j]
    return total


cdef void join_back(Walk* walk, Py_ssize_t token) noexcept nogil:
    # joined[i] = the sum of mass[j] * P(y[token - 1] = i | y[token] = j) over the labels j that join i.
    cdef Py_ssize_t i, j, label, n = (<Transitions>walk.transitions).n_labels
    cdef const unsigned char* joins = &(<SpanRules>walk.rules).joins[0, 0]
    cdef double share
    for i in range(walk.n_labels):
        walk.joined[i] = 0
    if walk.is_first[token]:
        return
    for j in range(walk.n_labels):
        label = walk.labels[j]
        if walk.mass[j] > 1e-14 and (<SpanRules>walk.rules).can_join[label]:
            share = walk.mass[j] / odds_before(walk, token, label)
            for i in range(walk.n_labels):
                walk.joined[i] += share * walk.scratch[walk.labels[i]] * joins[walk.labels[i] * n + label]


cdef inline double odds_before(Walk* walk, Py_ssize_t token, Py_ssize_t j) noexcept nogil:
    # For the walk's labels i, makes scratch[i] proportional to P(y[token - 1] = i | y[token] = j). Returns
    # the sum over all labels.
    cdef Py_ssize_t i, n = (<Transitions>walk.transitions).n_labels
    cdef Py_ssize_t width = (<Transitions>walk.transitions).width
    cdef Py_ssize_t matrix = 0 if walk.kinds == NULL else walk.kinds[token] * n * width
    cdef const real* alpha = walk.alpha + (token - 1) * width
    cdef const real* column = (<Transitions>walk.transitions).transposed + matrix + j * width
    cdef vec total = v_all(0)
    if alpha[0] > 0:
        for i in range(walk.n_labels):
            walk.scratch[walk.labels[i]] = alpha[walk.labels[i]] * column[walk.labels[i]]
        for i in range(width // LANES):
            total = v_fma(v_load(alpha + i * LANES), v_load(column + i * LANES), total)
        return v_total(total) or 1
    for i in range(n):
        walk.scratch[n + i] = alpha[i]
    column = (<Transitions>walk.transitions).scores + matrix + j
    predecessors(walk.scratch, walk.scratch + n, column, width, n)
    return 1


@cython.final
cdef class SpanWalk:
    """A Walk over the posteriors of a whole batch."""

    cdef Walk walk
    cdef SpanRules rules
    cdef Py_ssize_t n_tokens
    cdef object owned  # what the walk points to

    def __init__(self, marginals, alpha, Transitions transitions not None, kinds, is_first, SpanRules rules):
        cdef Arena arena = Arena()
        cdef Lattice lattice = lattice_of(marginals, transitions, kinds)
        cdef const real[:, ::1] forward = alpha
        cdef const unsigned char[::1] marks = is_first
        self.walk = new_walk(transitions, rules, arena)
        self.walk.marginals, self.walk.kinds = lattice.emissions, lattice.kinds
        self.walk.alpha, self.walk.is_first = &forward[0, 0], &marks[0]
        self.rules, self.n_tokens = rules, len(marginals)
        self.owned = marginals, alpha, transitions, kinds, is_first, arena

    def probabilities(self, const int64_t[::1] starts, const int64_t[::1] ends, const int32_t[::1] types):
        cdef Py_ssize_t k
        cdef double[::1] out = np.zeros(starts.shape[0])
        with nogil:
            for k in range(starts.shape[0]):
                out[k] = span_probability(&self.walk, starts[k], ends[k], types[k])
        return out.base

    def reaching(self, double threshold):
        """(start, end, type, probability) of each entity that is at least so likely, which is above 0."""
        cdef Py_ssize_t end, start, j, kind, width = (<Transitions>self.walk.transitions).width
        cdef double probability, least = threshold * (1 - 1e-9)
        found = []
        for end in range(1, self.n_tokens + 1):
            for kind in range(self.rules.n_types):
                probability = 0
                for j in range(self.rules.firsts[kind], self.rules.firsts[kind + 1]):
                    probability += self.walk.marginals[(end - 1) * width + self.rules.members[j]]
                if probability < least:
                    continue
                begin_walk(&self.walk, end, kind)
                start = end
                while total_mass(&self.walk) >= least:
                    start -= 1
                    probability = step_back(&self.walk, start)
                    if probability >= threshold:
                        found.append((start, end, kind, probability))
        return found
