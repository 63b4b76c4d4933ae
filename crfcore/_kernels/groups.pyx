# A batch of lattices, and its division into groups of sequences that step through time together.


cdef struct Lattice:
    const real* emissions  # a padded row for each token
    const int32_t* kinds  # for each token, the matrix of the step into it; NULL where there is one matrix
    Py_ssize_t n_labels
    Py_ssize_t width


cdef inline Lattice lattice_of(
    const real[:, ::1] emissions, Transitions transitions, const int32_t[::1] kinds,
) except *:
    if emissions.shape[1] != transitions.width:
        raise ValueError("the rows of emissions are not padded to the width of the transitions")
    cdef const int32_t* first_kind = NULL if kinds is None else <int32_t*>&kinds[0]
    return Lattice(&emissions[0, 0], first_kind, transitions.n_labels, transitions.width)


cdef inline Py_ssize_t kind_at(const Lattice* lattice, Py_ssize_t token) noexcept nogil:
    return 0 if lattice.kinds == NULL else lattice.kinds[token]


cdef struct Group:
    Py_ssize_t size
    Py_ssize_t n_tokens
    Py_ssize_t[ROWS] sequence  # longest first
    Py_ssize_t[ROWS] length
    Py_ssize_t[ROWS] start  # first token in the batch
    Py_ssize_t[ROWS] row  # first row in scratch matrices


cdef inline void add_to_group(Group* group, const int64_t* offsets, Py_ssize_t sequence) noexcept nogil:
    cdef Py_ssize_t r = group.size
    group.sequence[r], group.start[r], group.row[r] = sequence, offsets[sequence], group.n_tokens
    group.length[r] = offsets[sequence + 1] - offsets[sequence]
    group.n_tokens += group.length[r]
    group.size += 1


cdef inline Py_ssize_t longer_than(const Group* group, Py_ssize_t t) noexcept nogil:
    cdef Py_ssize_t n = group.size
    while n and group.length[n - 1] <= t:
        n -= 1
    return n


cdef inline bint is_thin(const Lattice* lattice, const Group* group) noexcept nogil:
    # One long sequence with few labels. Each step waits for the last, so calls and loops would dominate.
    return group.size == 1 and group.n_tokens >= 1024 and lattice.width <= 2 * LANES and lattice.kinds == NULL


cdef struct Ranked:
    Py_ssize_t size
    Py_ssize_t index


cdef int largest_first(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    return -1 if a.size > b.size or (a.size == b.size and a.index < b.index) else 1


cdef struct Groups:
    const int64_t* offsets
    Ranked* order
    Py_ssize_t n_left  # sequences that are not empty
    Py_ssize_t group_size
    Py_ssize_t most_tokens  # in any group


cdef Groups groups_of(const int64_t[::1] offsets, const Lattice* lattice, Arena arena) except *:
    return groups_at(&offsets[0], offsets.shape[0] - 1, lattice, arena)


cdef Groups groups_at(
    const int64_t* offsets, Py_ssize_t n_sequences, const Lattice* lattice, Arena arena
) except *:
    cdef Groups groups
    cdef Py_ssize_t i, n = 0
    groups.offsets = offsets
    groups.order = <Ranked*>arena.take(n_sequences * sizeof(Ranked))
    for i in range(n_sequences):
        groups.order[n] = Ranked(offsets[i + 1] - offsets[i], i)
        n += groups.order[n].size > 0
    qsort(groups.order, n, sizeof(Ranked), largest_first)
    groups.n_left, groups.most_tokens = n, 0
    groups.group_size = ROWS if lattice.kinds == NULL else 1  # a group shares each step's matrix
    for i in range(min(n, groups.group_size)):
        groups.most_tokens += groups.order[i].size
    return groups


cdef inline bint next_group(Groups* groups, Group* group) noexcept nogil:
    group.size = group.n_tokens = 0
    while groups.n_left and group.size < groups.group_size:
        add_to_group(group, groups.offsets, groups.order.index)
        groups.order += 1
        groups.n_left -= 1
    return group.size > 0
