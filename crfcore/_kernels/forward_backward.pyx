# The forward-backward algorithm with scaling. With e[t] = exp(emissions[t] - its maximum) and M the
# transition potentials:
#
#     a[t] = (a[t - 1] M) * e[t] * r[t - 1] + FLOOR          r[t] = 1 / sum(a[t])
#     b[t - 1] = M v[t]                                      v[t] = b[t] * e[t] * r[t - 1],  b[last] = r[last]
#
#     P(y[t] = j) = a[t, j] b[t, j]
#     P(y[t - 1] = i, y[t] = j) = a[t - 1, i] M[i, j] v[t, j]
#     log Z = the sum of the maxima taken out - the sum of log r[t]
#
# Scaling alone can lose a path to underflow with no sign of it. FLOOR outweighs whatever underflows, so this
# Z is an upper bound, and the share of it that stems from FLOOR is FLOOR * sum(b). Where that share is over
# TOLERANCE, the sequence is done again in log space. Marginals under TOLERANCE are returned as 0.

cdef real TOLERANCE = BY_PRECISION(1e-8, 1e-80)


cdef struct Workspace:
    real* a  # a row for each token of a group
    real* e  # likewise; the backward pass turns it into v
    real* r
    real* b  # ROWS rows
    real* marginals  # for a group, where they are to replace the emissions once found exact; or NULL
    real* padding  # added to a row of emissions, it hides the spare lanes
    double* pairs  # the sum over tokens of the outer products a[t - 1] v[t], by kind; or NULL
    bint defers  # whether a sequence that is not exact is left to the caller


cdef Workspace workspace_for(Py_ssize_t n_tokens, Transitions transitions, bint pairs, Arena arena) except *:
    cdef Workspace work
    cdef Py_ssize_t j, width = transitions.width
    cdef Py_ssize_t size = transitions.n_kinds * transitions.size * sizeof(double)
    # As one block, malloc keeps them for the next call. As three, glibc gives them back, to fault in again.
    work.a = arena.reals(n_tokens * (2 * width + 1))
    work.e = work.a + n_tokens * width
    work.r = work.e + n_tokens * width
    work.b, work.padding = arena.reals(ROWS * width), arena.reals(width)
    for j in range(width):
        work.padding[j] = 0 if j < transitions.n_labels else -INFINITY
    work.marginals = NULL
    work.defers = False
    work.pairs = <double*>memset(arena.take(size), 0, size) if pairs else NULL
    return work


cdef inline double exponentiate(
    const Lattice* lattice, Py_ssize_t start, Py_ssize_t length, const real* padding, real* e,
) noexcept nogil:
    # Fills in e for one sequence, and returns the sum of the maxima.
    cdef Py_ssize_t t, j, width = lattice.width
    cdef const real* row = lattice.emissions + start * width
    cdef double maxima = 0
    cdef real largest
    cdef vec top
    for t in range(length):
        top = v_all(-INFINITY)
        for j in range(width // LANES):
            top = v_max(top, v_add(v_load(row + j * LANES), v_load(padding + j * LANES)))
        largest = v_largest(top)
        maxima += largest
        for j in range(width // LANES):
            top = v_sub(v_load(padding + j * LANES), v_all(largest))
            v_store(e + t * width + j * LANES, v_add(v_load(row + j * LANES), top))
        row += width
    for j in range(length * width // LANES):
        v_store(e + j * LANES, v_exp(v_load(e + j * LANES), CUTOFF))
    return maxima


cdef inline real forward_row(real* a, const real* e, real scale, Py_ssize_t width) noexcept nogil:
    # a = a * e * scale + FLOOR; returns r.
    cdef Py_ssize_t j = 0
    cdef vec x, total = v_all(0), floor = v_all(FLOOR)
    while j < width:
        x = v_fma(v_load(a + j), v_mul(v_load(e + j), v_all(scale)), floor)
        v_store(a + j, x)
        total = v_add(total, x)
        j += LANES
    return <real>1 / v_total(total)


cdef inline double log_product(const real* r, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0, product = 1
    for t in range(n):
        product *= r[t]
        if not 1e-100 < product < 1e100:
            total += log(product)
            product = 1
    return total + log(product)


cdef void forward(
    const Lattice* lattice, Transitions transitions, const Group* group, const Workspace* work, double* log_z,
) noexcept nogil:
    cdef real* current[ROWS]
    cdef real* previous[ROWS]
    cdef Py_ssize_t t, s, n, row, width = lattice.width
    cdef const real* matrix
    cdef double shifts
    for s in range(group.size):
        row = group.row[s]
        shifts = exponentiate(lattice, group.start[s], group.length[s], work.padding, work.e + row * width)
        for t in range(1, group.length[s]):
            shifts += transitions.shifts[kind_at(lattice, group.start[s] + t)]
        log_z[group.sequence[s]] = shifts
        fill_row(work.a + row * width, 1, width)
        work.r[row] = forward_row(work.a + row * width, work.e + row * width, 1, width)
    for t in range(1, group.length[0]):
        n = longer_than(group, t)
        for s in range(n):
            current[s] = work.a + (group.row[s] + t) * width
            previous[s] = current[s] - width
        matrix = transitions.potentials + kind_at(lattice, group.start[0] + t) * transitions.size
        sum_product(current, previous, 1, matrix, lattice.n_labels, width, n)
        for s in range(n):
            row = group.row[s] + t
            work.r[row] = forward_row(current[s], work.e + row * width, work.r[row - 1], width)
    for s in range(group.size):
        log_z[group.sequence[s]] -= log_product(work.r + group.row[s], group.length[s])


cdef inline vec backward_row(
    const real* a, const real* b, real* e, real scale, real* marginals, real weight, Py_ssize_t width,
) noexcept nogil:
    # Turns e into v and writes the marginals; returns the sum of b, by lane.
    cdef Py_ssize_t j = 0
    cdef vec x, p, total = v_all(0), floor = v_all(FLOOR), tolerance = v_all(TOLERANCE)
    while j < width:
        x = v_load(b + j)
        total = v_add(total, x)
        v_store(e + j, v_fma(x, v_mul(v_load(e + j), v_all(scale)), floor))  # FLOOR keeps subnormals away
        if marginals != NULL:
            p = v_mul(v_load(a + j), x)
            v_store(marginals + j, v_keep(v_mul(p, v_all(weight)), p, tolerance))
        j += LANES
    return total


cdef void backward(
    const Lattice* lattice, Transitions transitions, const Group* group, const Workspace* work,
    const Posteriors* out, bint* exact,
) noexcept nogil:
    cdef real* b[ROWS]
    cdef real* v[ROWS]
    cdef real* marginals[ROWS]
    cdef vec[ROWS] b_total
    cdef Py_ssize_t t, s, j, n, row, n_started = 0, width = lattice.width
    cdef const real* matrix
    for t in range(group.length[0] - 1, -1, -1):
        n = longer_than(group, t)
        for s in range(n_started, n):
            b_total[s] = v_all(0)
            if work.marginals != NULL:
                marginals[s] = work.marginals + group.row[s] * width
            else:
                marginals[s] = NULL if out.marginals == NULL else out.marginals + group.start[s] * width
            for j in range(width):
                work.b[s * width + j] = work.r[group.row[s] + t] if j < lattice.n_labels else 0
        n_started = n
        for s in range(n):
            row = group.row[s] + t
            b[s], v[s] = work.b + s * width, work.e + row * width
            b_total[s] = v_add(b_total[s], backward_row(
                work.a + row * width, b[s], v[s], work.r[row - 1] if t else 0,
                NULL if marginals[s] == NULL else marginals[s] + t * width,
                1 if out.weights == NULL else out.weights[group.sequence[s]], width,
            ))
        if t:
            matrix = transitions.transposed + kind_at(lattice, group.start[0] + t) * transitions.size
            sum_product(b, v, 1, matrix, lattice.n_labels, width, n)
    for s in range(group.size):
        exact[s] = FLOOR * v_total(b_total[s]) <= TOLERANCE


cdef inline bint is_negligible(Transitions transitions, double r_total) noexcept nogil:
    # Whether FLOOR's share of Z must be. No b[t, j] exceeds r[t] over the smallest potential.
    return FLOOR * r_total * transitions.n_labels <= TOLERANCE * transitions.smallest


cdef bint exact_without_backward(Transitions transitions, const Group* group, const real* r) noexcept nogil:
    cdef Py_ssize_t t
    cdef double total = 0
    for t in range(group.n_tokens):
        total += r[t]
    return is_negligible(transitions, total)


cdef inline bint thin_log_z(
    const Lattice* lattice, Transitions transitions, const Group* group, const Workspace* work, double* log_z,
    int n_vectors,
) noexcept nogil:
    # `forward` for a thin group, a stretch of tokens at a time, with `exact_without_backward` as its result.
    cdef Py_ssize_t t, n, done = 0, width = n_vectors * LANES
    cdef Lattice rows = Lattice(lattice.emissions, NULL, lattice.n_labels, width)
    cdef real* a = work.a
    cdef const real* matrix = transitions.potentials
    cdef real r = 1
    cdef double total = (group.n_tokens - 1) * <double>transitions.shifts[0], r_total = 0
    fill_row(a, 1, width)
    while done < group.n_tokens:
        n = min(128, group.n_tokens - done)
        total += exponentiate(&rows, group.start[0] + done, n, work.padding, work.e)
        for t in range(n):
            if done + t:
                tile(&a, &a, 1, matrix, rows.n_labels, width, 0, 1, n_vectors, False)
            r = forward_row(a, work.e + t * width, r, width)
            work.r[t] = r
            r_total += r
        total -= log_product(work.r, n)
        done += n
    log_z[group.sequence[0]] = total
    return is_negligible(transitions, r_total)


cdef void add_pairs(
    const Lattice* lattice, const Group* group, const Workspace* work, const double* weights,
    const bint* exact,
) noexcept nogil:
    cdef Py_ssize_t s, t, j, n = lattice.n_labels, width = lattice.width
    cdef real* v
    for s in range(group.size):
        v = work.e + group.row[s] * width
        fill_row(v, 0, width if exact[s] else group.length[s] * width)  # no step leads into a first token
        if weights != NULL:
            for j in range(group.length[s] * width):
                v[j] *= <real>weights[group.sequence[s]]
    if lattice.kinds == NULL:
        add_product(work.pairs, n, width, work.a, 1, width, work.e + width, group.n_tokens - 1, work.b)
        return
    for t in range(1, group.n_tokens):
        add_product(
            work.pairs + kind_at(lattice, group.start[0] + t) * n * width, n, width,
            work.a + (t - 1) * width, 1, width, work.e + t * width, 1, work.b,
        )


cdef void pairs_to_counts(Transitions transitions, double* pairs, double* counts) noexcept nogil:
    cdef Py_ssize_t k
    cdef double count
    for k in range(transitions.n_kinds * transitions.size):
        count, pairs[k] = pairs[k] * transitions.potentials[k], 0
        counts[k] += count if fabs(count) > 1e-80 else 0


cdef int group_posteriors(
    const Lattice* lattice, Transitions transitions, const Group* group, const Workspace* work,
    const Posteriors* out,
) except -1 nogil:
    # Transition counts are left in work.pairs, apart from those of sequences that were not exact.
    cdef bint[ROWS] exact
    cdef Py_ssize_t s, width = lattice.width
    if out.marginals == NULL and transitions.smallest > 0 and is_thin(lattice, group):
        if width == LANES and thin_log_z(lattice, transitions, group, work, out.log_z, 1):
            return 0
        if width > LANES and thin_log_z(lattice, transitions, group, work, out.log_z, 2):
            return 0
    forward(lattice, transitions, group, work, out.log_z)
    if out.marginals == NULL and exact_without_backward(transitions, group, work.r):
        return 0
    backward(lattice, transitions, group, work, out, exact)
    if out.counts != NULL:
        add_pairs(lattice, group, work, out.weights, exact)
    for s in range(group.size):
        if not exact[s] and work.defers:
            out.log_z[group.sequence[s]] = NAN
            continue
        if not exact[s]:
            log_space_posteriors(
                lattice, transitions, group.sequence[s], group.start[s], group.length[s], out,
            )
            continue
        if work.marginals != NULL:
            memcpy(
                out.marginals + group.start[s] * width, work.marginals + group.row[s] * width,
                group.length[s] * width * sizeof(real),
            )
        if out.alpha != NULL:
            memcpy(
                out.alpha + group.start[s] * width, work.a + group.row[s] * width,
                group.length[s] * width * sizeof(real),
            )
    return 0


def forward_backward(
    const real[:, ::1] emissions, const int64_t[::1] offsets, Transitions transitions not None,
    const int32_t[::1] kinds, const double[::1] weights=None, real[:, ::1] marginals=None,
    double[:, :, ::1] counts=None, real[:, ::1] alpha=None,
):
    """Return each sequence's log Z, and fill in those of the Posteriors that are given.

    `counts` and `alpha` need `marginals`, which may be `emissions` itself. A sequence with no path has
    log Z = -inf and marginals of 0. In float32, one that would need log space has log Z = NaN and adds no
    counts, since the caller can do it far more quickly in float64.
    """
    cdef Arena arena = Arena()
    cdef Lattice lattice = lattice_of(emissions, transitions, kinds)
    cdef Groups groups = groups_of(offsets, &lattice, arena)
    cdef Workspace work = workspace_for(groups.most_tokens, transitions, counts is not None, arena)
    cdef double[::1] log_z = np.zeros(offsets.shape[0] - 1)
    cdef Posteriors out
    out.log_z = &log_z[0]
    out.marginals = NULL if marginals is None else &marginals[0, 0]
    out.counts = NULL if counts is None else &counts[0, 0, 0]
    out.alpha = NULL if alpha is None else &alpha[0, 0]
    out.weights = NULL if weights is None else <double*>&weights[0]
    if out.marginals == lattice.emissions:
        work.marginals = arena.reals(groups.most_tokens * lattice.width)
    work.defers = sizeof(real) == 4
    cdef Group group
    with nogil:
        while next_group(&groups, &group):
            if has_few_labels(&lattice) and out.alpha == NULL:
                few_posteriors(&lattice, transitions, &group, &work, &out)
            else:
                group_posteriors(&lattice, transitions, &group, &work, &out)
        if out.counts != NULL:
            pairs_to_counts(transitions, work.pairs, out.counts)
    return log_z.base
