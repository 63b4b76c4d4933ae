/* Vector operations on `real` for AVX2, SSE2 and NEON, and the check for AVX2.
 * `real` is float where CRFCORE_FLOAT32 is defined and double elsewhere. */
#include <stddef.h>

#ifdef CRFCORE_FLOAT32
typedef float real;
#define BY_PRECISION(f32, f64) f32
#else
typedef double real;
#define BY_PRECISION(f32, f64) f64
#endif
#define LANES ((ptrdiff_t)(sizeof(vec) / sizeof(real)))

/* Register tiles are loops whose bounds become constants once inlined, so inlining is not optional. */
#undef CYTHON_INLINE
#ifdef _MSC_VER
#include <intrin.h>
#define CYTHON_INLINE __forceinline
static CYTHON_INLINE int lowest_bit(unsigned long long x) {
    unsigned long place;
    _BitScanForward64(&place, x);
    return (int)place;
}
#else
#define CYTHON_INLINE inline __attribute__((always_inline))
#define lowest_bit __builtin_ctzll
#endif

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#define OP128(name) BY_PRECISION(_mm_##name##_ps, _mm_##name##_pd)
#ifdef __AVX2__
typedef BY_PRECISION(__m256, __m256d) vec;
#define OP(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#define HALVES(x, op) \
    OP128(op)(BY_PRECISION(_mm256_castps256_ps128, _mm256_castpd256_pd128)(x), OP(extractf128)(x, 1))
#define v_fma OP(fmadd)
#define v_keep(y, x, limit) OP(and)(y, OP(cmp)(x, limit, _CMP_GT_OQ))
#define v_reaching(x, limit) OP(movemask)(OP(cmp)(x, limit, _CMP_GE_OQ))
#define v_load_floats(p) BY_PRECISION(_mm256_loadu_ps(p), _mm256_cvtps_pd(_mm_loadu_ps(p)))
#define v_to_exponent(x) BY_PRECISION(_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23)), \
                                      _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(x), 52)))
#else
typedef BY_PRECISION(__m128, __m128d) vec;
#define OP(name) BY_PRECISION(_mm_##name##_ps, _mm_##name##_pd)
#define HALVES(x, op) x
#define v_fma(a, b, c) v_add(v_mul(a, b), c)
#define v_keep(y, x, limit) OP(and)(y, OP(cmpgt)(x, limit))
#define v_reaching(x, limit) OP(movemask)(OP(cmpge)(x, limit))
#define v_load_floats(p) BY_PRECISION(_mm_loadu_ps(p), _mm_cvtps_pd(_mm_loadu_ps(p)))
#define v_to_exponent(x) BY_PRECISION(_mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(x), 23)), \
                                      _mm_castsi128_pd(_mm_slli_epi64(_mm_castpd_si128(x), 52)))
#endif
#define v_load OP(loadu)
#define v_store OP(storeu)
#define v_all OP(set1)
#define v_add OP(add)
#define v_sub OP(sub)
#define v_mul OP(mul)
#define v_div OP(div)
#define v_sqrt OP(sqrt)
#define v_max OP(max)
#define prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#ifdef CRFCORE_FLOAT32
#define REDUCE(x, op) __m128 h = HALVES(x, op); h = OP128(op)(h, _mm_movehl_ps(h, h)); \
    return _mm_cvtss_f32(OP128(op)(h, _mm_shuffle_ps(h, h, 1)))
#else
#define REDUCE(x, op) __m128d h = HALVES(x, op); return _mm_cvtsd_f64(OP128(op)(h, _mm_unpackhi_pd(h, h)))
#endif
static CYTHON_INLINE real v_total(vec x) { REDUCE(x, add); }
static CYTHON_INLINE real v_largest(vec x) { REDUCE(x, max); }

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
typedef BY_PRECISION(float32x4_t, float64x2_t) vec;
#define OP(name) BY_PRECISION(name##_f32, name##_f64)
#define v_load(p) OP(vld1q)(p)
#define v_store(p, x) OP(vst1q)(p, x)
#define v_all(x) OP(vdupq_n)(x)
#define v_add(a, b) OP(vaddq)(a, b)
#define v_sub(a, b) OP(vsubq)(a, b)
#define v_mul(a, b) OP(vmulq)(a, b)
#define v_div(a, b) OP(vdivq)(a, b)
#define v_sqrt(x) OP(vsqrtq)(x)
#define v_max(a, b) OP(vmaxq)(a, b)
#define v_fma(a, b, c) OP(vfmaq)(c, a, b)
#define v_keep(y, x, limit) OP(vbslq)(OP(vcgtq)(x, limit), y, v_all(0))
#define v_load_floats(p) BY_PRECISION(vld1q_f32(p), vcvt_f64_f32(vld1_f32(p)))
#define v_to_exponent(x) BY_PRECISION(vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23)), \
                                      vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64(x), 52)))
#define v_total(x) OP(vaddvq)(x)
#define v_largest(x) OP(vmaxvq)(x)
static CYTHON_INLINE int v_reaching(vec x, vec limit) {
    const real bits[4] = {1, 2, 4, 8};
    return (int)v_total(OP(vbslq)(OP(vcgeq)(x, limit), v_load(bits), v_all(0)));
}
#ifdef _MSC_VER
#define prefetch(p) __prefetch(p)
#else
#define prefetch(p) __builtin_prefetch(p)
#endif

#else
#error "crfcore supports x86-64 and arm64"
#endif

static CYTHON_INLINE void v_transpose(vec *x) {
    int i;
#if defined(__AVX2__) && defined(CRFCORE_FLOAT32)
    vec y[8], z[8];
    for (i = 0; i < 8; i += 2) {
        y[i] = OP(unpacklo)(x[i], x[i + 1]);
        y[i + 1] = OP(unpackhi)(x[i], x[i + 1]);
    }
    for (i = 0; i < 4; i++) {
        z[2 * i] = OP(shuffle)(y[i / 2 * 4 + i % 2], y[i / 2 * 4 + i % 2 + 2], 0x44);
        z[2 * i + 1] = OP(shuffle)(y[i / 2 * 4 + i % 2], y[i / 2 * 4 + i % 2 + 2], 0xEE);
    }
    for (i = 0; i < 4; i++) {
        x[i] = OP(permute2f128)(z[i], z[i + 4], 0x20);
        x[i + 4] = OP(permute2f128)(z[i], z[i + 4], 0x31);
    }
#else
    real before[LANES * LANES], after[LANES * LANES];
    for (i = 0; i < LANES; i++) v_store(before + i * LANES, x[i]);
    for (i = 0; i < LANES * LANES; i++) after[i] = before[i % LANES * LANES + i / LANES];
    for (i = 0; i < LANES; i++) x[i] = v_load(after + i * LANES);
#endif
}

/* Both the processor and the operating system must support AVX2 and FMA. */
#if defined(_MSC_VER) && defined(_M_X64)
static CYTHON_INLINE int cpu_has_avx2(void) {
    const int fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    int r[4];
    __cpuid(r, 0);
    if (r[0] < 7) return 0;
    __cpuid(r, 1);
    if ((r[2] & fma_osxsave_avx) != fma_osxsave_avx || (_xgetbv(0) & 6) != 6) return 0;
    __cpuidex(r, 7, 0);
    return r[1] >> 5 & 1;
}
#elif defined(__x86_64__)
#include <cpuid.h>
static CYTHON_INLINE int cpu_has_avx2(void) {
    const unsigned fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & fma_osxsave_avx) != fma_osxsave_avx) return 0;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b >> 5 & 1);
}
#else
#define cpu_has_avx2() 0
#endif
