# Viterbi and forward-backward for two to four labels in float64, as most HMMs over real values have.
#
# The recurrences are those of viterbi.pyx and forward_backward.pyx. Each step waits for the last, and with so
# few labels the wait is all the cost. So the number of labels, n, is a constant here, a whole row stays in
# scalar registers, and scratch rows are not padded.

cdef enum:
    FEW = 4
    STRETCH = 256  # tokens that are exponentiated at a time


cdef inline bint has_few_labels(const Lattice* lattice) noexcept nogil:
    return sizeof(real) == 8 and 2 <= lattice.n_labels <= FEW and lattice.kinds == NULL


cdef inline double few_best_path(
    const real* emissions, const real* matrix, Py_ssize_t length, unsigned char* back, int32_t* path, int n,
) noexcept nogil:
    # back[t] has two bits for each label's best predecessor.
    cdef real[FEW] delta, best
    cdef real score
    cdef Py_ssize_t t, width = padded(n)
    cdef unsigned int bits, label
    cdef int i, j
    for j in range(n):
        delta[j] = emissions[j]
    for t in range(1, length):
        bits = 0
        for j in range(n):
            best[j] = delta[0] + matrix[j]
            label = 0
            for i in range(1, n):
                score = delta[i] + matrix[i * width + j]
                label = max(label, <unsigned int>(i * (score > best[j])))  # a branch would be mispredicted
                best[j] = max(best[j], score)
            bits |= label << 2 * j
        back[t] = bits
        for j in range(n):
            delta[j] = best[j] + emissions[t * width + j]
    label, score = 0, delta[0]
    for j in range(1, n):
        if delta[j] > score:
            label, score = j, delta[j]
    for t in range(length - 1, 0, -1):
        path[t] = label
        label = back[t] >> 2 * label & 3
    path[0] = label
    return score


cdef double few_viterbi(
    const Lattice* lattice, Transitions transitions, Py_ssize_t start, Py_ssize_t length, void* scratch,
    int32_t* path,
) noexcept nogil:
    cdef const real* emissions = lattice.emissions + start * lattice.width
    if lattice.n_labels == 2:
        return few_best_path(emissions, transitions.scores, length, <unsigned char*>scratch, path, 2)
    if lattice.n_labels == 3:
        return few_best_path(emissions, transitions.scores, length, <unsigned char*>scratch, path, 3)
    return few_best_path(emissions, transitions.scores, length, <unsigned char*>scratch, path, 4)


cdef inline double few_exponentiate(const real* emissions, Py_ssize_t length, real* e, int n) noexcept nogil:
    cdef Py_ssize_t t, j, width = padded(n)
    cdef double maxima = 0
    cdef real largest
    v_store(e + padded(length * n) - LANES, v_all(0))
    for t in range(length):
        largest = emissions[t * width]
        for j in range(1, n):
            largest = max(largest, emissions[t * width + j])
        maxima += largest
        for j in range(n):
            e[t * n + j] = emissions[t * width + j] - largest
    for j in range(padded(length * n) // LANES):
        v_store(e + j * LANES, v_exp(v_load(e + j * LANES), CUTOFF))
    return maxima


cdef inline double few_forward(
    const real* emissions, const real* matrix, Py_ssize_t length, real* a, real* e, real* r, int n,
) noexcept nogil:
    # Returns log Z, but for the transitions' shifts.
    cdef real[FEW] row, reached
    cdef real total, scale = 1, floor = FLOOR
    cdef Py_ssize_t t, end, first = 0, width = padded(n)
    cdef double log_z = 0
    cdef int i, j
    for j in range(n):
        reached[j] = 1
    while first < length:
        end = min(length, first + STRETCH)
        log_z += few_exponentiate(emissions + first * width, end - first, e + first * n, n)
        for t in range(first, end):
            for j in range(n):
                row[j] = reached[j] * e[t * n + j] * scale + floor
                a[t * n + j] = row[j]
            total = row[0]
            for j in range(1, n):
                total += row[j]
            r[t] = scale = 1 / total
            for j in range(n):
                reached[j] = row[0] * matrix[j]
                for i in range(1, n):
                    reached[j] += row[i] * matrix[i * width + j]
        log_z -= log_product(r + first, end - first)
        first = end
    return log_z


cdef inline bint few_backward(
    const real* matrix, Py_ssize_t length, const Workspace* work, real weight, real* marginals, int n,
) noexcept nogil:
    # Returns whether the sequence is exact, and only then adds to work.pairs.
    cdef real[FEW] b, v
    cdef real[FEW][FEW] pairs
    cdef real p, b_total = 0, floor = FLOOR, tolerance = TOLERANCE
    cdef const real* a = work.a
    cdef const real* e = work.e
    cdef const real* r = work.r
    cdef Py_ssize_t t, width = padded(n)
    cdef int i, j
    for j in range(n):
        b[j] = r[length - 1]
        for i in range(n):
            pairs[i][j] = 0
    for t in range(length - 1, -1, -1):
        p = b[0]
        for j in range(1, n):
            p += b[j]
        b_total += p
        for j in range(width if marginals != NULL else 0):
            p = a[t * n + j] * b[j] if j < n else 0
            marginals[t * width + j] = p * weight if p > tolerance else 0
        if t:
            for j in range(n):
                v[j] = b[j] * (e[t * n + j] * r[t - 1]) + floor
            for i in range(n):
                b[i] = matrix[i * width] * v[0]
                for j in range(1, n):
                    b[i] += matrix[i * width + j] * v[j]
                for j in range(n):
                    pairs[i][j] += a[(t - 1) * n + i] * v[j]
    if not floor * b_total <= tolerance:
        return False
    for i in range(n if work.pairs != NULL else 0):
        for j in range(n):
            work.pairs[i * width + j] += weight * pairs[i][j]
    return True


cdef inline bint few_exact_posteriors(
    const Lattice* lattice, Transitions transitions, Py_ssize_t sequence, Py_ssize_t start, Py_ssize_t length,
    const Workspace* work, const Posteriors* out, int n,
) noexcept nogil:
    cdef Py_ssize_t t, width = padded(n)
    cdef double r_total = 0
    cdef real weight = 1 if out.weights == NULL else out.weights[sequence]
    cdef real* marginals = work.marginals
    out.log_z[sequence] = (length - 1) * <double>transitions.shifts[0] + few_forward(
        lattice.emissions + start * width, transitions.potentials, length, work.a, work.e, work.r, n,
    )
    if out.marginals == NULL:
        for t in range(length):
            r_total += work.r[t]
        if is_negligible(transitions, r_total):
            return True
    elif marginals == NULL:
        marginals = out.marginals + start * width
    if not few_backward(transitions.potentials, length, work, weight, marginals, n):
        return False
    if work.marginals != NULL:
        memcpy(out.marginals + start * width, marginals, length * width * sizeof(real))
    return True


cdef int few_posteriors(
    const Lattice* lattice, Transitions transitions, const Group* group, const Workspace* work,
    const Posteriors* out,
) except -1 nogil:
    # `group_posteriors`, without alpha.
    cdef Py_ssize_t s, sequence, start, length
    cdef bint exact
    for s in range(group.size):
        sequence, start, length = group.sequence[s], group.start[s], group.length[s]
        if lattice.n_labels == 2:
            exact = few_exact_posteriors(lattice, transitions, sequence, start, length, work, out, 2)
        elif lattice.n_labels == 3:
            exact = few_exact_posteriors(lattice, transitions, sequence, start, length, work, out, 3)
        else:
            exact = few_exact_posteriors(lattice, transitions, sequence, start, length, work, out, 4)
        if not exact:
            log_space_posteriors(lattice, transitions, sequence, start, length, out)
    return 0
