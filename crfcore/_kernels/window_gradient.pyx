# The CRF's loss and gradient in one call, a window of sequences at a time, so that a window's scores are
# made, turned into their gradient and used up while they are in the nearest cache.

cdef enum:
    WINDOW_SEQUENCES = 32  # a multiple of ABREAST in every build

window_sequences = WINDOW_SEQUENCES


def add_window_gradients(
    DesignMatrix design not None, SparseTransitions transitions not None, const real[::1] w,
    real[:, ::1] table, const int64_t[::1] offsets, const int64_t[::1] order, const int32_t[::1] labels,
    const double[::1] weights, const double[::1] token_weights, real[::1] gradient, double[::1] counts,
):
    """Add to the gradient and to the steps' expected counts. Return log Z less the gold labels' own scores.

    Each of the design's windows is `window_sequences` of the sequences in `order`, which is longest first.
    `table` is scratch, with a row for each token and two for each common row.
    """
    cdef Arena arena = Arena()
    cdef Py_ssize_t window, first, start, n_tokens, n, s, width = design.width, n_sequences = order.shape[0]
    cdef Abreast group = transitions.new_group(offsets[order[0] + 1] - offsets[order[0]], width, arena)
    cdef double* log_z = <double*>arena.take(n_sequences * sizeof(double))
    cdef const double* by_sequence = NULL if weights is None else <double*>&weights[0]
    cdef const double* by_token = NULL
    cdef real* common = &table[design.n_tokens, 0]
    cdef real* common_gradient = &table[design.n_rows, 0]
    cdef real* scores = &table[0, 0]
    cdef real* origin  # where the row of the first token of all would be
    cdef double total = 0
    with nogil:
        design.fill_common(common, &w[0])
        design.clear_common(common_gradient)
        for window in range(design.n_windows):
            start = design.windows[window].token
            n_tokens, first = design.windows[window + 1].token - start, window * WINDOW_SEQUENCES
            origin = scores - start * width
            if token_weights is not None:
                by_token = &token_weights[start]
            design.score_window(window, origin, common, &w[0])
            total -= sum_gold(scores, width, &labels[start], by_token, n_tokens)
            n = min(n_sequences - first, <Py_ssize_t>WINDOW_SEQUENCES)
            transitions.run(&group, origin, &offsets[0], &order[first], n, by_sequence, &counts[0], log_z)
            take_gold(scores, width, &labels[start], by_token, n_tokens)
            design.add_window(window, origin, common_gradient, &gradient[0])
        design.add_common(common_gradient, &gradient[0])
        for s in range(n_sequences):
            total += log_z[s] if by_sequence == NULL else by_sequence[s] * log_z[s]
    return total
