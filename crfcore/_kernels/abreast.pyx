# Sequences abreast: a `wide` value holds one number for each of 2 * LANES sequences, as two vectors.


cdef struct wide:
    vec low
    vec high


cdef extern from *:
    enum:  # for the sizes of arrays
        N_LANES "LANES"
        ABREAST "(2 * LANES)"

abreast = ABREAST


cdef inline wide both(vec low, vec high) noexcept nogil:
    cdef wide x
    x.low, x.high = low, high
    return x


cdef inline wide w_all(real x) noexcept nogil:
    return both(v_all(x), v_all(x))


cdef inline wide w_load(const real* x) noexcept nogil:
    return both(v_load(x), v_load(x + LANES))


cdef inline wide w_add(wide a, wide b) noexcept nogil:
    return both(v_add(a.low, b.low), v_add(a.high, b.high))


cdef inline wide w_mul(wide a, wide b) noexcept nogil:
    return both(v_mul(a.low, b.low), v_mul(a.high, b.high))


cdef inline wide w_fma(wide a, wide b, wide c) noexcept nogil:
    return both(v_fma(a.low, b.low, c.low), v_fma(a.high, b.high, c.high))


cdef inline void transpose(wide* columns, real** rows, Py_ssize_t width, bint to_rows) noexcept nogil:
    # Copies between rows[s][j] and lane s of columns[j].
    cdef vec[N_LANES] square
    cdef real* corner
    cdef real** some
    cdef Py_ssize_t half, block, i
    for half in range(2):
        for block in range(width // LANES):
            corner, some = <real*>(columns + block * LANES) + half * LANES, rows + half * LANES
            for i in range(LANES):
                square[i] = v_load(corner + 2 * LANES * i if to_rows else some[i] + block * LANES)
            v_transpose(square)
            for i in range(LANES):
                v_store(some[i] + block * LANES if to_rows else corner + 2 * LANES * i, square[i])
