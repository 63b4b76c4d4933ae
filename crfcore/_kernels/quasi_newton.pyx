# The long vectors of L-BFGS and OWL-QN, for minimising loss(w) + c1 |w| + c2 |w|^2.
#
# The two-loop recursion needs only inner products, so an iteration reads the history twice: once for the
# products, and once to combine it into a direction. The history lives in the space w / scale, which makes
# scale^2 the shape of the initial inverse Hessian.
#
# Each method works on a range of blocks and leaves its sums by block, so threads cannot change a result.

cdef enum:
    BLOCK = 2048

block_size = BLOCK

cpdef enum Sum:  # columns of `sums`
    SLOPE  # v . d, where v is the pseudo-gradient: the gradient, where c1 = 0
    SQUARES  # trial . trial, where it is penalised
    ABSOLUTES  # |trial|, likewise
    ACTIVE  # trial weights that are not 0
    CHANGE  # v . (trial - w)
    STEP_SQUARES  # (trial - w) . (trial - w)
    TRIAL_SLOPE  # trial v . d
    GRADIENT_SQUARES  # trial v . trial v
    PRODUCTS  # for each row of the history, its products with the newest y and with scale * trial v


cdef inline vec v_abs(vec x) noexcept nogil:
    return v_max(x, v_sub(v_all(0), x))


cdef inline vec where_zero(vec x, vec if_zero, vec otherwise) noexcept nogil:
    cdef vec size = v_abs(x), zero = v_all(0)
    return v_add(v_sub(if_zero, v_keep(if_zero, size, zero)), v_keep(otherwise, size, zero))


cdef inline vec along(vec x, vec sign) noexcept nogil:
    # x where it has the sign of `sign`, else 0.
    cdef vec zero = v_all(0)
    return v_add(v_keep(v_max(x, zero), sign, zero), v_keep(v_sub(x, v_max(x, zero)), zero, sign))


cdef inline vec pseudo_gradient(vec g, vec w, real c1) noexcept nogil:
    # The slope of the steepest descent, given the gradient g of the smooth part.
    if c1 == 0:
        return g
    cdef vec zero = v_all(0), c = v_all(c1)
    cdef vec shrunk = v_sub(v_max(v_sub(g, c), zero), v_max(v_sub(v_sub(zero, g), c), zero))
    return where_zero(w, shrunk, v_add(g, v_sub(v_keep(c, w, zero), v_keep(c, zero, w))))


@cython.final
cdef class QuasiNewtonVectors:
    """`history` has s and y of pair p in the rows 2p and 2p + 1.

    The penalties apply to the blocks that hold the first `n_penalised` variables. A variable is the sum of
    so many equal `copies`, and the penalties, the norms and the counts are those of the copies.
    """

    cdef readonly real[::1] w, trial
    cdef real[::1] gradient, trial_gradient, direction, scale, copies
    cdef real[:, :, ::1] history
    cdef readonly double[:, ::1] sums
    cdef readonly Py_ssize_t n_blocks
    cdef Py_ssize_t n_penalised
    cdef real c1, c2

    def __init__(self, w, scale, copies, Py_ssize_t n_pairs, double c1, double c2, Py_ssize_t n_penalised):
        self.n_blocks = len(w) // BLOCK + 1
        self.n_penalised, self.c1, self.c2 = n_penalised, c1, c2
        vectors = empty(7, self.n_blocks * BLOCK)
        vectors[:5], vectors[5:] = 0, 1
        vectors[0, :len(w)], vectors[5, :len(w)], vectors[6, :len(w)] = w, scale, copies
        self.w, self.trial, self.gradient, self.trial_gradient, self.direction = vectors[:5]
        self.scale, self.copies = vectors[5:]
        self.history = empty(2 * n_pairs * self.n_blocks, BLOCK).reshape(2 * n_pairs, self.n_blocks, BLOCK)
        self.sums = np.zeros((self.n_blocks, PRODUCTS + 4 * n_pairs))

    cdef inline real penalty(self, real factor, Py_ssize_t block) noexcept nogil:
        return factor if block * BLOCK < self.n_penalised else <real>0

    def combine(
        self, Py_ssize_t first, Py_ssize_t last, const double[::1] coefficients, real gamma,
        const double[::1] rest, const int64_t[::1] places,
    ):
        """direction = -scale * (gamma * scale * v + coefficients . history + `rest` at ascending `places`)"""
        cdef Py_ssize_t block, row, k, j, n = 0
        cdef vec v, d, slope
        cdef real* direction
        cdef real c1
        with nogil:
            for block in range(first, last):
                c1 = self.penalty(self.c1, block)
                direction, slope = &self.direction[block * BLOCK], v_all(0)
                fill_row(direction, 0, BLOCK)
                while n < places.shape[0] and places[n] < (block + 1) * BLOCK:
                    if places[n] >= block * BLOCK:
                        self.direction[places[n]] = rest[n]
                    n += 1
                for row in range(0, coefficients.shape[0], 2):
                    add_two_rows(
                        direction, &self.history[row, block, 0], &self.history[row + 1, block, 0],
                        &coefficients[row],
                    )
                for k in range(BLOCK // LANES):
                    j = block * BLOCK + k * LANES
                    v = pseudo_gradient(v_load(&self.gradient[j]), v_load(&self.w[j]), c1)
                    d = v_fma(v_mul(v, v_load(&self.scale[j])), v_all(gamma), v_load(&self.direction[j]))
                    d = v_mul(d, v_load(&self.scale[j]))
                    if c1:  # a weight may leave 0 only downhill
                        d = where_zero(v_load(&self.w[j]), along(d, v), d)
                    d = v_sub(v_all(0), d)
                    v_store(&self.direction[j], d)
                    slope = v_fma(v, d, slope)
                self.sums[block, <int>SLOPE] = v_total(slope)

    def step(self, Py_ssize_t first, Py_ssize_t last, real size):
        """trial = w + size * direction. With c1, a weight that would cross 0 stops there."""
        cdef Py_ssize_t block, k, j
        cdef vec w, x, copies, share, squares, absolutes, active, change, moved
        cdef real c1
        with nogil:
            for block in range(first, last):
                c1 = self.penalty(self.c1, block)
                squares = absolutes = active = change = moved = v_all(0)
                for k in range(BLOCK // LANES):
                    j = block * BLOCK + k * LANES
                    w = v_load(&self.w[j])
                    x = v_fma(v_all(size), v_load(&self.direction[j]), w)
                    if c1:
                        x = where_zero(w, x, along(x, w))
                    v_store(&self.trial[j], x)
                    copies = v_load(&self.copies[j])
                    share = v_div(v_all(1), copies)
                    squares, absolutes = v_fma(x, v_mul(x, share), squares), v_add(absolutes, v_abs(x))
                    active = v_add(active, v_keep(copies, v_abs(x), v_all(0)))
                    x = v_sub(x, w)
                    change = v_fma(pseudo_gradient(v_load(&self.gradient[j]), w, c1), x, change)
                    moved = v_fma(x, v_mul(x, share), moved)
                self.sums[block, <int>SQUARES] = self.penalty(v_total(squares), block)
                self.sums[block, <int>ABSOLUTES] = self.penalty(v_total(absolutes), block)
                self.sums[block, <int>ACTIVE] = v_total(active)
                self.sums[block, <int>CHANGE] = v_total(change)
                self.sums[block, <int>STEP_SQUARES] = v_total(moved)

    def measure(
        self, Py_ssize_t first, Py_ssize_t last, const real[::1] loss_gradient, Py_ssize_t pair,
        Py_ssize_t n_pairs,
    ):
        """Given the loss's padded gradient at `trial`, write s and y into `pair`, and take the products."""
        cdef Py_ssize_t block, row, k, j
        cdef vec g, v, x, d, scale, copies, slope, squares
        cdef real[BLOCK] scaled_v
        cdef real* s
        cdef real* y
        cdef real c1, c2
        with nogil:
            for block in range(first, last):
                c1, c2 = self.penalty(self.c1, block), self.penalty(self.c2, block)
                s, y = &self.history[2 * pair, block, 0], &self.history[2 * pair + 1, block, 0]
                slope = squares = v_all(0)
                for k in range(BLOCK // LANES):
                    j = block * BLOCK + k * LANES
                    x, scale = v_load(&self.trial[j]), v_load(&self.scale[j])
                    g = v_load(&loss_gradient[j]) if j < loss_gradient.shape[0] else v_all(0)
                    copies = v_load(&self.copies[j])
                    g = v_fma(v_all(2 * c2), v_div(x, copies), g)
                    v = pseudo_gradient(g, x, c1)
                    v_store(&self.trial_gradient[j], g)
                    d = v_load(&self.direction[j])
                    if c1:  # a weight that has stopped at 0 goes no further
                        d = v_keep(d, v_abs(x), v_all(0))
                    x, g = v_sub(x, v_load(&self.w[j])), v_sub(g, v_load(&self.gradient[j]))
                    if c1:  # the curvature of weights that stay at 0 would only mislead
                        g = v_keep(g, v_abs(x), v_all(0))
                    v_store(s + k * LANES, v_div(x, scale))
                    v_store(y + k * LANES, v_mul(g, scale))
                    v_store(scaled_v + k * LANES, v_mul(v, scale))
                    slope, squares = v_fma(v, d, slope), v_fma(v, v_mul(v, copies), squares)
                self.sums[block, <int>TRIAL_SLOPE] = v_total(slope)
                self.sums[block, <int>GRADIENT_SQUARES] = v_total(squares)
                for row in range(0, 2 * n_pairs, 2):
                    four_products(
                        &self.history[row, block, 0], &self.history[row + 1, block, 0], y, scaled_v,
                        &self.sums[block, PRODUCTS + 2 * row],
                    )

    def gather(self, const int64_t[::1] places, Py_ssize_t pair):
        """A pair's y, and scale * v, at some places."""
        cdef double[:, ::1] out = np.empty((2, places.shape[0]))
        cdef Py_ssize_t k, j
        cdef vec v
        for k in range(places.shape[0]):
            j = places[k]
            out[0, k] = self.history[2 * pair + 1, j // BLOCK, j % BLOCK]
            v = pseudo_gradient(v_all(self.gradient[j]), v_all(self.w[j]), self.penalty(self.c1, j // BLOCK))
            out[1, k] = self.scale[j] * v_largest(v)
        return out.base

    def slopes(self):
        """v at w."""
        cdef real[::1] out = np.empty(self.w.shape[0], dtype)
        cdef Py_ssize_t k, j
        cdef real c1
        for k in range(self.w.shape[0] // LANES):
            j = k * LANES
            c1 = self.penalty(self.c1, j // BLOCK)
            v_store(&out[j], pseudo_gradient(v_load(&self.gradient[j]), v_load(&self.w[j]), c1))
        return out.base

    def accept(self):
        self.w, self.trial = self.trial, self.w
        self.gradient, self.trial_gradient = self.trial_gradient, self.gradient


def two_loop(
    list order, const double[:, ::1] sy, const double[:, ::1] yy, const double[::1] sv, const double[::1] yv,
    double gamma,
):
    """The recursion on inner products: for each slot, the coefficients of its s and y in H v.

    `order` has the slots that hold pairs, oldest first.
    """
    cdef double[:, ::1] out = np.zeros((max(order) + 1, 2))  # beta and alpha, until the end
    cdef Py_ssize_t age, i, j
    cdef double total
    for age in range(len(order) - 1, -1, -1):
        i = order[age]
        total = sv[i]
        for j in order[age + 1:]:
            total -= out[j, 1] * sy[i, j]
        out[i, 1] = total / sy[i, i]
    for age in range(len(order)):
        i = order[age]
        total = yv[i]
        for j in order:
            total -= out[j, 1] * yy[i, j]
        total *= gamma
        for j in order[:age]:
            total += out[j, 0] * sy[j, i]
        out[i, 0] = out[i, 1] - total / sy[i, i]
    for i in order:
        out[i, 1] *= -gamma
    return out.base


cdef inline void add_two_rows(real* out, const real* a, const real* b, const double* factors) noexcept nogil:
    cdef vec p = v_all(factors[0]), q = v_all(factors[1])
    cdef Py_ssize_t j = 0
    while j < BLOCK:
        v_store(out + j, v_fma(p, v_load(a + j), v_fma(q, v_load(b + j), v_load(out + j))))
        j += LANES


cdef inline void four_products(
    const real* a, const real* b, const real* x, const real* y, double* out,
) noexcept nogil:
    cdef vec ax = v_all(0), ay = ax, bx = ax, by = ax
    cdef Py_ssize_t j = 0
    while j < BLOCK:
        ax, ay = v_fma(v_load(a + j), v_load(x + j), ax), v_fma(v_load(a + j), v_load(y + j), ay)
        bx, by = v_fma(v_load(b + j), v_load(x + j), bx), v_fma(v_load(b + j), v_load(y + j), by)
        j += LANES
    out[0], out[1], out[2], out[3] = v_total(ax), v_total(ay), v_total(bx), v_total(by)
