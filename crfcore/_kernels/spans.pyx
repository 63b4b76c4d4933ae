# The probability that an entity with given bounds and type is in the labelling.
#
# The posterior is a Markov chain that can be walked backwards:
#
#     P(y[t - 1] = i | y[t] = j) is proportional to alpha[t - 1, i] * exp(transitions[i, j])
#
# The walk starts from the marginals at the entity's last token, less the mass that carries the entity on. It
# keeps the steps that join one token to the next, and at the first token takes out those that do.


cdef void joined_mass(
    const Lattice* lattice, Transitions transitions, Py_ssize_t token, const real* log_alpha,
    const unsigned char* joins, const double* mass, double* earlier, double* scratch,
) noexcept nogil:
    # earlier[i] = the sum of mass[j] * P(y[token - 1] = i | y[token] = j) over the labels j that join i.
    cdef Py_ssize_t i, j, n = lattice.n_labels
    cdef double* alpha = scratch + n
    for i in range(n):
        earlier[i], alpha[i] = 0, log_alpha[(token - 1) * lattice.width + i]
    for j in range(n):
        if mass[j] > 1e-14:
            predecessors(scratch, alpha, column_into(lattice, transitions, token, j), lattice.width, n)
            for i in range(n):
                earlier[i] += mass[j] * scratch[i] * joins[i * n + j]


def span_probabilities(
    const real[:, ::1] marginals, const real[:, ::1] log_alpha, Transitions transitions not None,
    const int32_t[::1] kinds, const unsigned char[::1] is_first, const int32_t[::1] label_types,
    const unsigned char[:, ::1] joins, const int64_t[::1] starts, const int64_t[::1] ends,
    const int32_t[::1] types,
):
    """`is_first` marks each sequence's first token, and the place after the last one."""
    cdef Lattice lattice = lattice_of(marginals, transitions, kinds)
    cdef Py_ssize_t k, t, j, n = lattice.n_labels
    cdef Arena arena = Arena()
    cdef double* mass = <double*>arena.take(4 * n * sizeof(double))
    cdef double* joined = mass + n
    cdef double* scratch = mass + 2 * n
    cdef double[::1] out = np.zeros(starts.shape[0])
    with nogil:
        for k in range(starts.shape[0]):
            memset(joined, 0, n * sizeof(double))
            if not is_first[ends[k]]:
                for j in range(n):
                    mass[j] = marginals[ends[k], j] if label_types[j] == types[k] else 0
                joined_mass(
                    &lattice, transitions, ends[k], &log_alpha[0, 0], &joins[0, 0], mass, joined, scratch,
                )
            for j in range(n):
                mass[j] = marginals[ends[k] - 1, j] - joined[j] if label_types[j] == types[k] else 0
            for t in range(ends[k] - 1, starts[k], -1):
                joined_mass(&lattice, transitions, t, &log_alpha[0, 0], &joins[0, 0], mass, joined, scratch)
                mass, joined = joined, mass
            memset(joined, 0, n * sizeof(double))
            if not is_first[starts[k]]:
                joined_mass(
                    &lattice, transitions, starts[k], &log_alpha[0, 0], &joins[0, 0], mass, joined, scratch,
                )
            for j in range(n):
                out[k] += mass[j] - joined[j]
            out[k] = min(max(out[k], 0.0), 1.0)
    return out.base
