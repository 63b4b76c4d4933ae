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


cdef struct GridSum:
    # Some lines whose sum fits 16 bits, and up to 32 of their columns.
    const int16_t* weights
    const GridLine* lines
    Py_ssize_t n_lines
    Py_ssize_t n_columns
    real unit
    bint is_first  # it replaces the scores, and a later one adds to them


cdef inline void add_grid_rows(
    GridSum part, const int32_t* grams, Py_ssize_t n_patterns, Py_ssize_t n_tokens, real* out,
    Py_ssize_t width, int n_eights,
) noexcept nogil:
    cdef shorts[4] totals
    cdef int16_t[40] units
    cdef const int16_t* row
    cdef Py_ssize_t _, i, j
    cdef vec before
    for _ in range(n_tokens):
        for j in range(n_eights):
            totals[j] = s_zero()
        for i in range(part.n_lines):
            row = part.weights + part.lines[i].origin + grams[part.lines[i].cell] * part.lines[i].stride
            for j in range(n_eights):
                totals[j] = s_add(totals[j], row + 8 * j)
        for j in range(n_eights):
            s_store(&units[8 * j], totals[j])
        for j in range(min(8 * n_eights, part.n_columns) // LANES):
            before = v_all(0) if part.is_first else v_load(out + j * LANES)
            v_store(out + j * LANES, v_fma(v_from_int16(&units[j * LANES]), v_all(part.unit), before))
        grams += n_patterns
        out += width


@cython.final
cdef class GridTable:
    """`lines` has the fields of GridLine, and the sum of any `at_once` of them fits 16 bits.

    Rows are not padded, so `weights` ends with 64 spare numbers.
    """

    cdef const int16_t[::1] weights
    cdef const int64_t[:, ::1] lines
    cdef Py_ssize_t at_once, n_patterns, lead, width
    cdef real unit

    def __init__(self, weights, lines, at_once, n_patterns, lead, n_labels, unit):
        self.weights, self.lines, self.at_once, self.unit = weights, lines, at_once, unit
        self.n_patterns, self.lead, self.width = n_patterns, lead, padded(n_labels)

    cdef void write_scores(
        self, const int32_t* grams, Py_ssize_t sequence, Py_ssize_t start, Py_ssize_t n, real* out,
    ) noexcept nogil:
        # For the n tokens of a sequence that begins at token `start`. The padding gets finite numbers.
        cdef Py_ssize_t k, line, column, step = self.n_patterns, width = self.width
        cdef GridSum part
        grams += (start + (sequence + 1) * self.lead) * step
        part.unit = self.unit
        line = 0
        while line < self.lines.shape[0]:
            part.lines = <const GridLine*>&self.lines[line, 0]
            part.n_lines = min(self.at_once, self.lines.shape[0] - line)
            part.is_first = line == 0
            for k in range((width + 31) // 32):
                column = 32 * k
                part.weights = &self.weights[column]
                part.n_columns = width - column
                if part.n_columns <= 8:
                    add_grid_rows(part, grams, step, n, out + column, width, 1)
                elif part.n_columns <= 16:
                    add_grid_rows(part, grams, step, n, out + column, width, 2)
                else:
                    add_grid_rows(part, grams, step, n, out + column, width, 4)
            line += part.n_lines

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
