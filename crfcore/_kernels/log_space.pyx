# Forward-backward in log space: slow, but it loses no path whatever the range of the scores.
#
#     alpha[t, j] = logsumexp over i of (alpha[t - 1, i] + transitions[i, j]) + emissions[t, j] - c[t]
#     gamma[t - 1, i] = sum over j of gamma[t, j] * P(y[t - 1] = i | y[t] = j)
#
# c[t] normalises each row, so that precision does not wane along the sequence, and log Z is the sum of c.


cdef struct Posteriors:
    # What forward-backward writes. All but log_z may be NULL.
    double* log_z  # by sequence
    real* marginals  # padded rows
    double* counts  # expected transitions by (kind, from, padded to), added up over sequences
    real* alpha  # padded rows, each up to a factor: all above 0, or from log space their logs, none above 0
    const double* weights  # by sequence: they scale marginals and counts


cdef inline double softmax(double* x, Py_ssize_t n) noexcept nogil:
    # Replaces x by its softmax, or by zeros if it is all -inf, and returns its logsumexp.
    cdef Py_ssize_t i
    cdef double total = 0, top = -INFINITY
    for i in range(n):
        top = max(top, x[i])
    for i in range(n):
        x[i] = exp(x[i] - top) if x[i] - top > -700 else 0
        total += x[i]
    if total == 0:
        return top
    for i in range(n):
        x[i] /= total
    return top + log(total)


cdef inline double predecessors(
    double* out, const double* alpha, const real* column, Py_ssize_t width, Py_ssize_t n_labels,
) noexcept nogil:
    # out[i] = P(y[t - 1] = i | y[t] = j), for the column into j; returns the log of the normaliser.
    cdef Py_ssize_t i
    for i in range(n_labels):
        out[i] = alpha[i] + column[i * width]
    return softmax(out, n_labels)


cdef int log_space_posteriors(
    const Lattice* lattice, Transitions transitions, Py_ssize_t sequence, Py_ssize_t start, Py_ssize_t length,
    const Posteriors* out,
) except -1 nogil:
    cdef Py_ssize_t t, i, j, token, n = lattice.n_labels, width = lattice.width
    cdef double* alpha = <double*>malloc((length + 3) * n * sizeof(double))
    if alpha == NULL:
        with gil:
            raise MemoryError
    cdef double* gamma = alpha + length * n
    cdef double* earlier = gamma + n
    cdef double* share = earlier + n
    cdef double c, log_z = 0, weight = 1 if out.weights == NULL else out.weights[sequence]

    for t in range(length):
        token = start + t
        for j in range(n):
            gamma[j] = lattice.emissions[token * width + j]
            if t:
                gamma[j] += predecessors(
                    share, alpha + (t - 1) * n, column_into(lattice, transitions, token, j), width, n,
                )
            alpha[t * n + j] = gamma[j]
        c = softmax(gamma, n)
        log_z += c
        for j in range(n):
            alpha[t * n + j] -= c if c > -INFINITY else 0
            if out.alpha != NULL:
                out.alpha[token * width + j] = alpha[t * n + j]
    out.log_z[sequence] = log_z

    for t in range(length - 1 if out.marginals != NULL else -1, -1, -1):
        token = start + t
        fill_row(out.marginals + token * width, 0, width)
        memset(earlier, 0, n * sizeof(double))
        for j in range(n):
            out.marginals[token * width + j] = weight * gamma[j]
            if t == 0 or gamma[j] == 0:
                continue
            predecessors(share, alpha + (t - 1) * n, column_into(lattice, transitions, token, j), width, n)
            for i in range(n):
                earlier[i] += gamma[j] * share[i]
                if out.counts != NULL:
                    out.counts[(kind_at(lattice, token) * n + i) * width + j] += weight * gamma[j] * share[i]
        gamma, earlier = earlier, gamma
    free(alpha)
    return 0
