# Lattices whose emissions are sums of a fixed number of dense rows, as a template's are:
#
#     scores[t] = sum over the terms of rows[places[t + shift, slot] + offset:]
#
# A few sequences at a time are scored and decoded, so that their scores never leave the cache.


cdef inline void sum_tile(
    const RowSums* sums, const int32_t* places, Py_ssize_t n_tokens, Py_ssize_t column, real* out,
    int n_vectors, bint is_single,
) noexcept nogil:
    cdef vec[4] totals
    cdef const RowTerm* terms = sums.terms
    cdef const float* singles = <const float*>sums.rows + column
    cdef const real* reals = <const real*>sums.rows + column
    cdef Py_ssize_t _, i, j, start, n_terms = sums.n_terms, step = sums.n_slots, width = padded(sums.n_labels)
    for _ in range(n_tokens):
        for j in range(n_vectors):
            totals[j] = v_all(0)
        for i in range(n_terms):
            start = places[terms[i].cell] + terms[i].offset
            for j in range(n_vectors):
                if is_single:
                    totals[j] = v_add(totals[j], v_load_floats(singles + start + j * LANES))
                else:
                    totals[j] = v_add(totals[j], v_load(reals + start + j * LANES))
        for j in range(n_vectors):
            v_store(out + column + j * LANES, totals[j])
        places += step
        out += width


cdef inline void sum_tiles(
    const RowSums* sums, const int32_t* places, Py_ssize_t n_tokens, real* out, bint is_single,
) noexcept nogil:
    cdef Py_ssize_t column = 0, width = padded(sums.n_labels)
    while width - column >= 4 * LANES:
        sum_tile(sums, places, n_tokens, column, out, 4, is_single)
        column += 4 * LANES
    if width - column == 3 * LANES:
        sum_tile(sums, places, n_tokens, column, out, 3, is_single)
    elif width - column == 2 * LANES:
        sum_tile(sums, places, n_tokens, column, out, 2, is_single)
    elif width - column == LANES:
        sum_tile(sums, places, n_tokens, column, out, 1, is_single)


cdef void sum_sequence(const RowSums* sums, Py_ssize_t s, real* out) noexcept nogil:
    # The padding gets finite numbers. In float32, the rows must be so too.
    cdef const int32_t* places = sums.places + (sums.offsets[s] + (2 * s + 1) * sums.reach) * sums.n_slots
    if sums.is_single:
        sum_tiles(sums, places, sums.offsets[s + 1] - sums.offsets[s], out, True)
    else:
        sum_tiles(sums, places, sums.offsets[s + 1] - sums.offsets[s], out, False)


def sum_rows(capsule):
    """A padded row of scores for each token."""
    cdef const RowSums* sums = row_sums_in(capsule)
    cdef Py_ssize_t s
    scores = empty(sums.offsets[sums.n_sequences], padded(sums.n_labels))
    cdef real[:, ::1] out = scores
    with nogil:
        for s in range(sums.n_sequences):
            sum_sequence(sums, s, &out[sums.offsets[s], 0])
    return scores


@cython.final
cdef class RowLattice:
    """`ends` has a padded row of scores for starting, and one for ending."""

    cdef Transitions transitions
    cdef const real[:, ::1] ends
    cdef SpanRules rules

    def __init__(self, Transitions transitions not None, ends, SpanRules rules=None):
        self.transitions, self.ends, self.rules = transitions, ends, rules

    cdef void score(self, const RowSums* sums, Group* group, real* emissions) noexcept nogil:
        # The group's sequences then start at their rows.
        cdef Py_ssize_t r, width = self.transitions.width
        cdef real* own
        for r in range(group.size):
            own = emissions + group.row[r] * width
            sum_sequence(sums, group.sequence[r], own)
            add_row(own, &self.ends[0, 0], 1, width)
            add_row(own + (group.length[r] - 1) * width, &self.ends[1, 0], 1, width)
            group.start[r] = group.row[r]

    def best_paths(self, capsule):
        """Fills in the path, and returns whether each sequence has one."""
        cdef const RowSums* sums = row_sums_in(capsule)
        cdef Arena arena = Arena.__new__(Arena)
        cdef Lattice lattice = Lattice(NULL, NULL, sums.n_labels, self.transitions.width)
        cdef Groups groups = groups_at(sums.offsets, sums.n_sequences, &lattice, arena)
        cdef real* delta = arena.reals(2 * groups.most_tokens * lattice.width)
        cdef real* emissions = delta + groups.most_tokens * lattice.width
        cdef Group group
        cdef double[ROWS] scores
        cdef Py_ssize_t r
        cdef bint possible = True
        lattice.emissions = emissions
        with nogil:
            while next_group(&groups, &group):
                self.score(sums, &group, emissions)
                group_paths(&lattice, self.transitions, &group, sums.offsets, delta, sums.path, scores)
                for r in range(group.size):
                    possible &= fabs(scores[r]) < INFINITY
        return possible

    def weigh_spans(self, capsule, spans_capsule):
        """Fills in the probabilities of some spans, in float64. Sequences that have none cost nothing."""
        cdef const RowSums* sums = row_sums_in(capsule)
        cdef const TokenSpans* spans = token_spans_in(spans_capsule)
        cdef Py_ssize_t s, k, r, shift, size, n = sums.n_sequences
        cdef Arena arena = Arena.__new__(Arena)
        cdef int64_t* firsts = <int64_t*>arena.take(3 * (n + 1) * sizeof(int64_t))  # of the sequences' spans
        cdef int64_t* offsets = firsts + n + 1  # as if those with no span were empty
        cdef double* log_z = <double*>(offsets + n + 1)
        k = firsts[0] = offsets[0] = 0
        for s in range(n):
            while k < spans.n_spans and spans.starts[k] < sums.offsets[s + 1]:
                k += 1
            firsts[s + 1] = k
            offsets[s + 1] = offsets[s] + (k > firsts[s]) * (sums.offsets[s + 1] - sums.offsets[s])

        cdef Lattice lattice = Lattice(NULL, NULL, sums.n_labels, self.transitions.width)
        cdef Groups groups = groups_at(offsets, n, &lattice, arena)
        cdef Workspace work = workspace_for(groups.most_tokens, self.transitions, False, arena)
        size = groups.most_tokens * lattice.width
        cdef real* emissions = arena.reals(3 * size)
        cdef Posteriors out = Posteriors(log_z, emissions + size, NULL, emissions + 2 * size, NULL)
        cdef unsigned char* is_first = <unsigned char*>arena.take(groups.most_tokens + 1)
        cdef Walk walk = new_walk(self.transitions, self.rules, arena)
        walk.marginals, walk.alpha, walk.is_first = out.marginals, out.alpha, is_first
        cdef Group group
        lattice.emissions = emissions
        with nogil:
            while next_group(&groups, &group):
                self.score(sums, &group, emissions)
                group_posteriors(&lattice, self.transitions, &group, &work, &out)
                memset(is_first, 0, group.n_tokens)
                for r in range(group.size):
                    s = group.sequence[r]
                    shift = group.row[r] - sums.offsets[s]
                    is_first[group.row[r]] = is_first[group.row[r] + group.length[r]] = True
                    for k in range(firsts[s], firsts[s + 1]):
                        spans.probabilities[k] = span_probability(
                            &walk, spans.starts[k] + shift, spans.ends[k] + shift, spans.types[k]
                        )
