# Scoring and Viterbi for one short sequence in one call. On ten tokens, making arrays and passing them from
# kernel to kernel would take longer than the arithmetic, so the sparse rows come as bytes.


def label_sentence(
    WeightTable table not None, Transitions transitions not None, list labels not None,
    bytes offsets not None, bytes ids not None, bytes values not None,
):
    """The best labels; None if there are no tokens or no best path. Empty `values` stand for ones."""
    cdef Py_ssize_t t, n = len(offsets) // 8 - 1, width = table.width
    cdef int64_t[2] bounds = [0, n]
    cdef SparseRows rows = SparseRows(
        <int64_t*><char*>offsets, <int32_t*><char*>ids, <double*><char*>values, len(ids) // 4,
    )
    if n == 0:
        return None
    if not values:
        rows.values = NULL
    cdef Arena arena = Arena.__new__(Arena)
    cdef real* emissions = arena.reals(2 * n * width + n)
    cdef real* delta = emissions + n * width
    cdef int32_t* path = <int32_t*>(delta + n * width)
    cdef Lattice lattice = Lattice(emissions, NULL, transitions.n_labels, width)
    cdef Group group
    cdef double score
    group.size = group.n_tokens = 0
    add_to_group(&group, bounds, 0)
    fill_row(emissions, 0, n * width)
    table.add_scores(&rows, 0, n, emissions)
    group_paths(&lattice, transitions, &group, bounds, delta, path, &score)
    if not fabs(score) < INFINITY:
        return None
    return [labels[path[t]] for t in range(n)]
