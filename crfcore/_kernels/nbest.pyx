# The n best paths, exactly, by Lawler's partition over Viterbi's scores.
#
# A candidate stands for a set of paths: those that follow a path already found after some position, and at
# that position have a label that ranks below some label. Its best member takes the next label in rank there
# and Viterbi's choices before it. Taking that member out splits the set into one candidate at each position
# up to that one, so each path costs O(T L) beyond Viterbi.


cdef struct Candidate:
    double score
    Py_ssize_t parent  # the rank of the path that it follows after `position`
    Py_ssize_t position
    int32_t label


cdef struct Queue:
    # A binary heap with the best on top.
    Candidate* heap
    Py_ssize_t size
    Py_ssize_t capacity


cdef int push(Queue* queue, Candidate candidate) except -1 nogil:
    cdef Py_ssize_t i = queue.size
    cdef void* larger
    if i == queue.capacity:
        larger = realloc(queue.heap, (2 * i + 256) * sizeof(Candidate))
        if larger == NULL:
            with gil:
                raise MemoryError
        queue.heap, queue.capacity = <Candidate*>larger, 2 * i + 256
    while i and queue.heap[(i - 1) // 2].score < candidate.score:
        queue.heap[i] = queue.heap[(i - 1) // 2]
        i = (i - 1) // 2
    queue.heap[i] = candidate
    queue.size += 1
    return 0


cdef Candidate pop(Queue* queue) noexcept nogil:
    queue.size -= 1
    cdef Candidate best = queue.heap[0], last = queue.heap[queue.size]
    cdef Py_ssize_t i = 0, child = 1
    while child < queue.size:
        child += child + 1 < queue.size and queue.heap[child + 1].score > queue.heap[child].score
        if queue.heap[child].score <= last.score:
            break
        queue.heap[i] = queue.heap[child]
        i, child = child, 2 * child + 1
    queue.heap[i] = last
    return best


cdef inline Candidate runner_up(
    const real* delta, const real* column, Py_ssize_t step, Py_ssize_t n_labels, int32_t label,
) noexcept nogil:
    # The label that ranks next below `label` by delta[i] + column[i * step], and the change in score.
    cdef Py_ssize_t i, best = 0
    cdef real score, top = -INFINITY, limit = delta[label] + column[label * step]
    for i in range(n_labels):
        score = delta[i] + column[i * step]
        if score > top and (score < limit or (score == limit and i > label)):
            best, top = i, score
    return Candidate(top - limit, 0, 0, best)


cdef Py_ssize_t best_paths(
    const Lattice* lattice, Transitions transitions, Py_ssize_t start, Py_ssize_t length, const real* delta,
    Py_ssize_t n, int32_t* paths, Py_ssize_t path_step, double* scores, Queue* queue,
) except -1 nogil:
    # Fills in up to n paths of one sequence, and returns how many there are.
    cdef Py_ssize_t rank, t, step, position = length - 1, width = lattice.width
    cdef int32_t* path = paths
    cdef const real* column
    cdef Candidate candidate
    cdef real zero = 0
    queue.size = 0
    scores[0] = best_path(lattice, transitions, start, length, delta, path)
    if not scores[0] > -INFINITY:
        return 0
    for rank in range(1, n):
        for t in range(position + 1):
            if t == length - 1:
                column, step = &zero, 0
            else:
                column, step = column_into(lattice, transitions, start + t + 1, path[t + 1]), width
            candidate = runner_up(delta + t * width, column, step, lattice.n_labels, path[t])
            if candidate.score > -INFINITY:
                push(queue, Candidate(scores[rank - 1] + candidate.score, rank - 1, t, candidate.label))
        if queue.size == 0:
            return rank
        candidate = pop(queue)
        path, position, scores[rank] = paths + rank * path_step, candidate.position, candidate.score
        memcpy(path, paths + candidate.parent * path_step, length * sizeof(int32_t))
        path[position] = candidate.label
        trace_back(lattice, transitions, start, delta, position, path)
    return n


def nbest(
    const real[:, ::1] emissions, const int64_t[::1] offsets, Transitions transitions not None,
    const int32_t[::1] kinds, Py_ssize_t n,
):
    """Labels by (rank, token) and scores by (sequence, rank). Ranks past the last path score -inf."""
    cdef Arena arena = Arena()
    cdef Lattice lattice = lattice_of(emissions, transitions, kinds)
    cdef Groups groups = groups_of(offsets, &lattice, arena)
    cdef real* delta = arena.reals(groups.most_tokens * lattice.width)
    cdef int32_t[:, ::1] labels = np.zeros((n, emissions.shape[0]), INT32)
    cdef double[:, ::1] scores = np.full((offsets.shape[0] - 1, n), -INFINITY)
    cdef Queue queue = Queue(NULL, 0, 0)
    cdef Group group
    cdef Py_ssize_t r
    scores[:, 0] = 0  # the one path of an empty sequence
    try:
        with nogil:
            while next_group(&groups, &group):
                best_scores(&lattice, transitions, &group, delta)
                for r in range(group.size):
                    best_paths(
                        &lattice, transitions, group.start[r], group.length[r],
                        delta + group.row[r] * lattice.width, n, &labels[0, group.start[r]], labels.shape[1],
                        &scores[group.sequence[r], 0], &queue,
                    )
    finally:
        free(queue.heap)
    return labels.base, scores.base
