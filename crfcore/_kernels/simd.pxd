cdef extern from "simd.h" nogil:
    ctypedef double real  # or float, which Cython cannot know: never mix it with a double in `a if c else b`
    ctypedef struct vec:
        pass
    const Py_ssize_t LANES

    vec v_load(const real* source)
    vec v_load_floats(const float* source)
    void v_store(real* target, vec x)
    vec v_all(real x)
    vec v_add(vec a, vec b)
    vec v_sub(vec a, vec b)
    vec v_mul(vec a, vec b)
    vec v_div(vec a, vec b)
    vec v_sqrt(vec x)
    vec v_max(vec a, vec b)
    vec v_fma(vec a, vec b, vec c)  # a * b + c
    vec v_keep(vec y, vec x, vec limit)  # y where x > limit, else 0
    int v_reaching(vec x, vec limit)  # bit k is set where lane k has x >= limit
    vec v_to_exponent(vec x)  # moves the lowest bits into the exponent field
    void v_transpose(vec* square)  # LANES vectors, in place
    real v_total(vec x)
    real v_largest(vec x)

    double BY_PRECISION(double for_float32, double for_float64)
    int lowest_bit(unsigned long long x)
    void prefetch(const void* address)
    int cpu_level()
