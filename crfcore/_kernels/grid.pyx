# Scores of a template whose weights are multiples of a unit, so that 16 bits hold them and sums are exact.
#
#     scores[t] = unit * sum over the lines l of the row that l has for the gram of its pattern at t - lag[l]
#
# A gram's rows for all the lines of its pattern are adjacent. features/grams.pyx explains the terms.

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int16_t


cdef struct GridLine:
    int64_t cell  # from a token's row in the matrix of grams to the line's gram
    int64_t origin  # the line's row for gram g starts at origin + g * stride
    int64_t stride


cdef inline void add_grid_rows(
    real* out, const int16_t* weights, const GridLine* lines, Py_ssize_t n_lines, const int32_t* grams,
    Py_ssize_t n_patterns, Py_ssize_t n_tokens, Py_ssize_t width, real unit, int n_vectors,
) noexcept nogil:
    cdef vec[4] totals
    cdef const int16_t* row
    cdef Py_ssize_t _, i, v
    for _ in range(n_tokens):
        for v in range(n_vectors):
            totals[v] = v_all(0)
        for i in range(n_lines):
            row = weights + lines[i].origin + grams[lines[i].cell] * lines[i].stride
            for v in range(n_vectors):
                totals[v] = v_add(totals[v], v_from_int16(row + v * LANES))
        for v in range(n_vectors):
            v_store(out + v * LANES, v_mul(totals[v], v_all(unit)))
        grams += n_patterns
        out += width


@cython.final
cdef class GridTable:
    """`lines` has the fields of GridLine. Rows are not padded, so `weights` ends with 64 spare numbers."""

    cdef const int16_t[::1] weights
    cdef const int64_t[:, ::1] lines
    cdef Py_ssize_t n_patterns, lead, width
    cdef real unit

    def __init__(self, weights, lines, n_patterns, lead, n_labels, unit):
        self.weights, self.lines, self.unit = weights, lines, unit
        self.n_patterns, self.lead, self.width = n_patterns, lead, padded(n_labels)

    cdef void write_scores(
        self, const int32_t* grams, Py_ssize_t sequence, Py_ssize_t start, Py_ssize_t n, real* out,
    ) noexcept nogil:
        # For the n tokens of a sequence that begins at token `start`. The padding gets finite numbers.
        cdef const GridLine* lines = <const GridLine*>&self.lines[0, 0]
        cdef const int16_t* weights = &self.weights[0]
        cdef Py_ssize_t n_lines = self.lines.shape[0], step = self.n_patterns, width = self.width
        cdef Py_ssize_t left = width // LANES
        grams += (start + (sequence + 1) * self.lead) * step
        while left >= 4:
            add_grid_rows(out, weights, lines, n_lines, grams, step, n, width, self.unit, 4)
            out += 4 * LANES
            weights += 4 * LANES
            left -= 4
        if left == 3:
            add_grid_rows(out, weights, lines, n_lines, grams, step, n, width, self.unit, 3)
        elif left == 2:
            add_grid_rows(out, weights, lines, n_lines, grams, step, n, width, self.unit, 2)
        elif left == 1:
            add_grid_rows(out, weights, lines, n_lines, grams, step, n, width, self.unit, 1)

    def score_spans(self, const int64_t[::1] sequences, Py_ssize_t lead, const int32_t[:, ::1] grams):
        """As WeightTable's."""
        cdef Py_ssize_t s, start, n = sequences[sequences.shape[0] - 1]
        scores = empty(n, self.width)
        cdef real[:, ::1] out = scores
        with nogil:
            for s in range(sequences.shape[0] - 1):
                start = sequences[s]
                self.write_scores(&grams[0, 0], s, start, sequences[s + 1] - start, &out[start, 0])
        return scores

    def best_path(self, Transitions transitions not None, bytes ends, bytes sequences, bytes grams):
        """Scoring and Viterbi in one call, a few sequences at a time; None if one of them has no path.

        Arrays would cost as much as a sentence does, so all is in bytes: the padded rows of scores for
        starting and ending, the sequences' offsets, the matrix of grams, and the int32 labels it returns.
        """
        cdef const int64_t* offsets = <int64_t*><char*>sequences
        cdef const real* starting = <real*><char*>ends
        cdef const int32_t* found = <int32_t*><char*>grams
        cdef Py_ssize_t r, n_sequences = len(sequences) // 8 - 1, width = self.width
        cdef Arena arena = Arena.__new__(Arena)
        cdef Lattice lattice = Lattice(NULL, NULL, transitions.n_labels, width)
        cdef Groups groups = groups_at(offsets, n_sequences, &lattice, arena)
        cdef real* delta = arena.reals(2 * groups.most_tokens * width)
        cdef real* emissions = delta + groups.most_tokens * width
        cdef real* own
        cdef Group group
        cdef double[ROWS] scores
        cdef bint possible = True
        cdef bytes labels = PyBytes_FromStringAndSize(NULL, 4 * offsets[n_sequences])
        cdef int32_t* path = <int32_t*><char*>labels
        lattice.emissions = emissions
        with nogil:
            while next_group(&groups, &group):
                for r in range(group.size):
                    own = emissions + group.row[r] * width
                    self.write_scores(found, group.sequence[r], group.start[r], group.length[r], own)
                    add_row(own, starting, 1, width)
                    add_row(own + (group.length[r] - 1) * width, starting + width, 1, width)
                    group.start[r] = group.row[r]
                group_paths(&lattice, transitions, &group, offsets, delta, path, scores)
                for r in range(group.size):
                    possible &= scores[r] > -INFINITY
        return labels if possible else None
