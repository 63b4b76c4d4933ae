# Poisson log-probabilities of rows of counts: the sum over columns of x log(rate) - rate - log x!.

from libc.math cimport lgamma

cdef enum:
    SMALL_COUNTS = 256  # whose factorials are looked up


def poisson_scores(const real[:, ::1] x, const real[:, ::1] rates, const real[:, ::1] log_rates):
    """Scores by (token, state), from padded rates by (column, state). A NaN count is left out."""
    cdef Py_ssize_t t, d, j, width = rates.shape[1]
    scores = empty(x.shape[0], width)
    cdef real[:, ::1] out = scores
    cdef double[SMALL_COUNTS] log_factorials
    cdef double constant, count
    cdef vec total
    with nogil:
        for j in range(SMALL_COUNTS):
            log_factorials[j] = lgamma(j + 1)
        for t in range(x.shape[0]):
            constant = 0
            for d in range(x.shape[1]):
                count = x[t, d]
                if count >= 0:
                    constant -= log_factorials[<int>count] if count < SMALL_COUNTS else lgamma(count + 1)
            for j in range(width // LANES):
                total = v_all(constant)
                for d in range(x.shape[1]):
                    count = x[t, d]
                    if count >= 0:
                        total = v_sub(total, v_load(&rates[d, j * LANES]))
                    if count > 0:  # a rate of 0 can emit a count of 0
                        total = v_fma(v_all(count), v_load(&log_rates[d, j * LANES]), total)
                v_store(&out[t, j * LANES], total)
    return scores
