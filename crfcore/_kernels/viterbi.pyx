# The Viterbi algorithm:
#
#     delta[0, j] = emissions[0, j]
#     delta[t, j] = max over i of (delta[t - 1, i] + transitions[i, j]) + emissions[t, j]
#
# No back pointers are kept: finding one again on the way back costs L operations, and keeping all costs L^2.
# Ties go to the lowest label at the last token, then to the lowest predecessor.

cdef enum:
    MOST_CONTENDERS = 256
    PATIENCE = 8  # after about so many failures in a row, pruning is tried only once in so many steps
    SHORT_ROW = 40  # labels; up to here, the way back is quicker without a list of contenders


cdef inline void narrow_best_scores(
    const Lattice* lattice, const real* matrix, const Group* group, real* delta, int n_vectors
) noexcept nogil:
    # A row fits the registers. Each step waits for the one before, so the sequences take turns.
    cdef vec[2] top
    cdef Py_ssize_t t, r, i, j, n_labels = lattice.n_labels, width = n_vectors * LANES
    cdef const real* emissions
    cdef real* row
    for t in range(1, group.length[0]):
        for r in range(longer_than(group, t)):
            row = delta + (group.row[r] + t - 1) * width
            emissions = lattice.emissions + (group.start[r] + t) * width
            for j in range(n_vectors):
                top[j] = v_add(v_all(row[0]), v_load(matrix + j * LANES))
            for i in range(1, n_labels):
                for j in range(n_vectors):
                    top[j] = v_max(top[j], v_add(v_all(row[i]), v_load(matrix + i * width + j * LANES)))
            for j in range(n_vectors):
                v_store(row + width + j * LANES, v_add(top[j], v_load(emissions + j * LANES)))


cdef inline Py_ssize_t contenders(int32_t* found, const real* delta, Transitions transitions) noexcept nogil:
    # Lists the only i that can win a max: those whose best step is no worse than some label's worst.
    # Returns how many they are, or 0 where the list would save nothing.
    if transitions.best == NULL:
        return 0
    cdef Py_ssize_t j, first = 0, n = 0, width = transitions.width
    cdef Py_ssize_t most = min(transitions.n_labels // 2, MOST_CONTENDERS)
    cdef unsigned long long bits
    cdef vec reach, floor = v_all(-INFINITY)
    for j in range(width // LANES):
        floor = v_max(floor, v_add(v_load(delta + j * LANES), v_load(transitions.worst + j * LANES)))
    if not v_largest(floor) > -INFINITY:  # then the padding would pass too
        return 0
    floor = v_all(v_largest(floor))
    while first < width:
        bits = 0
        for j in range(min(64, width - first) // LANES):
            reach = v_add(v_load(delta + first + j * LANES), v_load(transitions.best + first + j * LANES))
            bits |= <unsigned long long>v_reaching(reach, floor) << j * LANES
        while bits:
            if n == most:
                return 0
            found[n] = first + lowest_bit(bits)
            n += 1
            bits &= bits - 1
        first += 64
    return n


cdef bint pruned_step(real* out, const real* delta, Transitions transitions) noexcept nogil:
    # The max over the contenders. Returns False, with nothing done, where there is no list of them.
    cdef int32_t[MOST_CONTENDERS] found
    cdef Py_ssize_t i, v, j = 0, width = transitions.width, n = contenders(found, delta, transitions)
    cdef const real* row
    cdef vec[PRUNED_TILE] top
    while n and j < width:
        j = min(j, width - PRUNED_TILE * LANES)  # the last tile may overlap the one before
        for v in range(PRUNED_TILE):
            top[v] = v_all(-INFINITY)
        for i in range(n):
            row = transitions.scores + found[i] * width + j
            for v in range(PRUNED_TILE):
                top[v] = v_max(top[v], v_add(v_all(delta[found[i]]), v_load(row + v * LANES)))
        for v in range(PRUNED_TILE):
            v_store(out + j + v * LANES, top[v])
        j += PRUNED_TILE * LANES
    return n > 0


cdef inline void banded_step(real** out, real** delta, Transitions transitions, int n_rows) noexcept nogil:
    # The max over the labels that can lead into each band. The last band may overlap the one before.
    cdef vec[ROWS][2] top
    cdef vec score
    cdef Py_ssize_t k, r, v, column = 0, width = transitions.width
    cdef const int32_t* sources = transitions.sources
    cdef const real* row
    while column < width:
        column = min(column, width - 2 * LANES)
        for r in range(n_rows):
            top[r][0] = top[r][1] = v_all(-INFINITY)
        for k in range(1, 1 + sources[0]):
            row = transitions.scores + sources[k] * width + column
            for r in range(n_rows):
                score = v_all(delta[r][sources[k]])
                for v in range(2):
                    top[r][v] = v_max(top[r][v], v_add(score, v_load(row + v * LANES)))
        for r in range(n_rows):
            for v in range(2):
                v_store(out[r] + column + v * LANES, top[r][v])
        sources += transitions.n_labels + 1
        column += 2 * LANES


cdef void best_scores(
    const Lattice* lattice, Transitions transitions, const Group* group, real* delta,
) noexcept nogil:
    cdef real* current[ROWS]
    cdef real* previous[ROWS]
    cdef Py_ssize_t t, r, n, n_full, credit = PATIENCE, width = lattice.width
    cdef bint tries
    cdef const real* matrix
    cdef const real* emissions
    for r in range(group.size):
        memcpy(delta + group.row[r] * width, lattice.emissions + group.start[r] * width, width * sizeof(real))
    if width <= 2 * LANES and lattice.kinds == NULL:
        if width == LANES:
            narrow_best_scores(lattice, transitions.scores, group, delta, 1)
        else:
            narrow_best_scores(lattice, transitions.scores, group, delta, 2)
        return
    for t in range(1, group.length[0]):
        n, n_full = longer_than(group, t), 0
        tries = credit > 0 or t % PATIENCE == 0
        for r in range(n):
            current[n_full] = delta + (group.row[r] + t) * width
            previous[n_full] = current[n_full] - width
            if tries and pruned_step(current[n_full], previous[n_full], transitions):
                credit = min(credit + 2, <Py_ssize_t>PATIENCE)
            else:
                credit = max(credit - 1, 0)
                n_full += 1
        if n_full == ROWS and transitions.sources != NULL:
            banded_step(current, previous, transitions, ROWS)
        elif transitions.sources != NULL:
            for r in range(n_full):
                banded_step(current + r, previous + r, transitions, 1)
        elif n_full:
            matrix = transitions.scores + kind_at(lattice, group.start[0] + t) * transitions.size
            max_plus_product(current, previous, matrix, lattice.n_labels, width, n_full)
        for r in range(n):
            emissions = lattice.emissions + (group.start[r] + t) * width
            add_row(delta + (group.row[r] + t) * width, emissions, 1, width)


cdef inline int32_t best_predecessor(
    const real* delta, const real* column, Py_ssize_t step, Py_ssize_t n_labels,
) noexcept nogil:
    # The first i with the largest delta[i] + column[i * step].
    cdef Py_ssize_t i, k, best = 0
    cdef real score, top = -INFINITY
    cdef real[4] tops = [top, top, top, top]
    if n_labels >= 12:  # one running maximum would wait on itself, so take four and then look for the largest
        for i in range(n_labels // 4):
            for k in range(4):
                tops[k] = max(delta[4 * i + k] + column[(4 * i + k) * step], tops[k])
        for i in range(n_labels - n_labels % 4, n_labels):
            top = max(delta[i] + column[i * step], top)
        top = max(tops[0], tops[1], tops[2], tops[3], top)
        while best < n_labels - 1 and delta[best] + column[best * step] < top:
            best += 1
        return best
    for i in range(n_labels):
        score = delta[i] + column[i * step]
        best = i if score > top else best
        top = max(score, top)
    return best


cdef inline const real* column_into(
    const Lattice* lattice, Transitions transitions, Py_ssize_t token, Py_ssize_t label,
) noexcept nogil:
    return transitions.scores + kind_at(lattice, token) * transitions.size + label


cdef void trace_back(
    const Lattice* lattice, Transitions transitions, Py_ssize_t start, const real* delta, Py_ssize_t last,
    int32_t* path,
) noexcept nogil:
    # Fills in the best labels before path[last], for the sequence that begins at token `start`.
    cdef int32_t[MOST_CONTENDERS] found
    cdef Py_ssize_t t, i, n, best, width = lattice.width
    cdef const real* row
    cdef const real* column
    cdef real score, top
    for t in range(last, 0, -1):
        row, column = delta + (t - 1) * width, column_into(lattice, transitions, start + t, path[t])
        n = contenders(found, row, transitions) if width > SHORT_ROW else 0
        best, top = found[0] if n else best_predecessor(row, column, width, lattice.n_labels), -INFINITY
        for i in range(n):
            score = row[found[i]] + column[found[i] * width]
            best = found[i] if score > top else best
            top = max(score, top)
        path[t - 1] = best


cdef double best_end(
    const Lattice* lattice, Py_ssize_t length, const real* delta, int32_t* path
) noexcept nogil:
    # Fills in the last label of one sequence's best path, and returns its score.
    cdef real zero = 0
    cdef const real* last = delta + (length - 1) * lattice.width
    path[length - 1] = best_predecessor(last, &zero, 0, lattice.n_labels)
    return last[path[length - 1]]


cdef double best_path(
    const Lattice* lattice, Transitions transitions, Py_ssize_t start, Py_ssize_t length, const real* delta,
    int32_t* path,
) noexcept nogil:
    cdef double score = best_end(lattice, length, delta, path)
    trace_back(lattice, transitions, start, delta, length - 1, path)
    return score


cdef inline int32_t first_best(
    const real* delta, const real* column, Py_ssize_t n_labels, int n_vectors
) noexcept nogil:
    # best_predecessor for a padded column of at most 64 labels, with no branch.
    cdef Py_ssize_t j
    cdef unsigned long long bits = 1ULL << n_labels - 1  # so that even NaN gives a label
    cdef vec scores, top = v_add(v_load(delta), v_load(column))
    for j in range(1, n_vectors):
        top = v_max(top, v_add(v_load(delta + j * LANES), v_load(column + j * LANES)))
    top = v_all(v_largest(top))
    for j in range(n_vectors):
        scores = v_add(v_load(delta + j * LANES), v_load(column + j * LANES))
        bits |= <unsigned long long>v_reaching(scores, top) << j * LANES
    return lowest_bit(bits)


cdef inline void trace_back_together(
    Transitions transitions, const Group* group, const real* delta, int32_t** paths, int n_vectors
) noexcept nogil:
    # Each step back waits for the one before, so the sequences take turns.
    cdef Py_ssize_t t, r, width = n_vectors * LANES
    cdef const real* row
    cdef const real* column
    for t in range(group.length[0] - 1, 0, -1):
        for r in range(longer_than(group, t)):
            row = delta + (group.row[r] + t - 1) * width
            column = transitions.columns + paths[r][t] * width
            paths[r][t - 1] = first_best(row, column, transitions.n_labels, n_vectors)


cdef void group_paths(
    const Lattice* lattice, Transitions transitions, const Group* group, const int64_t* offsets, real* delta,
    int32_t* labels, double* scores,
) noexcept nogil:
    # Fills in the best path of each sequence, from its offset on, and its score by its place in the group.
    cdef Py_ssize_t r, width = lattice.width
    cdef int32_t* paths[ROWS]
    cdef const real* own
    for r in range(group.size):
        paths[r] = labels + offsets[group.sequence[r]]
    if has_few_labels(lattice) and group.length[0] * (ROWS - 2) > group.n_tokens:  # too few to take turns
        for r in range(group.size):
            scores[r] = few_viterbi(lattice, transitions, group.start[r], group.length[r], delta, paths[r])
        return
    best_scores(lattice, transitions, group, delta)
    for r in range(group.size):
        scores[r] = best_end(lattice, group.length[r], delta + group.row[r] * width, paths[r])
    if transitions.columns == NULL or width > SHORT_ROW or (group.size == 1 and lattice.n_labels < 12):
        for r in range(group.size):
            own = delta + group.row[r] * width
            trace_back(lattice, transitions, group.start[r], own, group.length[r] - 1, paths[r])
    elif width == LANES:
        trace_back_together(transitions, group, delta, paths, 1)
    elif width == 2 * LANES:
        trace_back_together(transitions, group, delta, paths, 2)
    else:
        trace_back_together(transitions, group, delta, paths, width // LANES)


def viterbi(
    const real[:, ::1] emissions, const int64_t[::1] offsets, Transitions transitions not None,
    const int32_t[::1] kinds,
):
    """Each token's label on its sequence's best path, and each path's score."""
    cdef Arena arena = Arena()
    cdef Lattice lattice = lattice_of(emissions, transitions, kinds)
    cdef Groups groups = groups_of(offsets, &lattice, arena)
    cdef real* delta = arena.reals(groups.most_tokens * lattice.width)
    cdef int32_t[::1] labels = new_array(emissions.shape[0], INT32)
    cdef double[::1] scores = new_array(offsets.shape[0] - 1)
    cdef Group group
    cdef double[ROWS] best
    cdef Py_ssize_t r
    with nogil:
        memset(&scores[0], 0, scores.shape[0] * sizeof(double))
        while next_group(&groups, &group):
            group_paths(&lattice, transitions, &group, &offsets[0], delta, &labels[0], best)
            for r in range(group.size):
                scores[group.sequence[r]] = best[r]
    return labels.base, scores.base
