/* Vector operations on `real` for AVX-512, AVX2, SSE2 and NEON, and the check for the first two.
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
#ifdef __AVX512F__
typedef BY_PRECISION(__m512, __m512d) vec;
#define OP(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE(x, y, how) BY_PRECISION(_mm512_cmp_ps_mask(x, y, how), _mm512_cmp_pd_mask(x, y, how))
#define v_fma OP(fmadd)
#define v_keep(y, x, limit) OP(maskz_mov)(COMPARE(x, limit, _CMP_GT_OQ), y)
#define v_reaching(x, limit) ((int)COMPARE(x, limit, _CMP_GE_OQ))
#define v_load_floats(p) BY_PRECISION(_mm512_loadu_ps(p), _mm512_cvtps_pd(_mm256_loadu_ps(p)))
#define v_to_exponent(x) BY_PRECISION(_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23)), \
                                      _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(x), 52)))
#elif defined(__AVX2__)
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
#ifdef __AVX512F__
#define REDUCE(x, op) return BY_PRECISION(_mm512_reduce_##op##_ps(x), _mm512_reduce_##op##_pd(x))
#elif defined(CRFCORE_FLOAT32)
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
#ifdef __AVX512F__
    /* Interleaving the two halves of the square, log2(LANES) times over. */
    static const BY_PRECISION(int, long long) lanes[2][16] = {
        {0, LANES, 1, LANES + 1, 2, LANES + 2, 3, LANES + 3, 4, 20, 5, 21, 6, 22, 7, 23},
        {LANES / 2, 3 * LANES / 2, LANES / 2 + 1, 3 * LANES / 2 + 1, LANES / 2 + 2, 3 * LANES / 2 + 2,
         LANES / 2 + 3, 3 * LANES / 2 + 3, 12, 28, 13, 29, 14, 30, 15, 31}};
    const __m512i low = _mm512_loadu_si512(lanes[0]), high = _mm512_loadu_si512(lanes[1]);
    vec y[LANES];
    int done;
    for (done = 1; done < LANES; done *= 2) {
        for (i = 0; i < LANES / 2; i++) {
            y[2 * i] = OP(permutex2var)(x[i], low, x[i + LANES / 2]);
            y[2 * i + 1] = OP(permutex2var)(x[i], high, x[i + LANES / 2]);
        }
        for (i = 0; i < LANES; i++) x[i] = y[i];
    }
#elif defined(__AVX2__) && defined(CRFCORE_FLOAT32)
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

#if defined(__x86_64__) || defined(_M_X64)
#ifdef _MSC_VER
#define ask_cpu(r, leaf) __cpuidex((int *)(r), leaf, 0)
#define saved_registers() ((unsigned)_xgetbv(0))
#else
#include <cpuid.h>
#define ask_cpu(r, leaf) __cpuid_count(leaf, 0, (r)[0], (r)[1], (r)[2], (r)[3])
static CYTHON_INLINE unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ __volatile__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif
#define HAS_ALL(bits, wanted) (((bits) & (wanted)) == (wanted))

/* How many of AVX2 (with FMA) and AVX-512 both the processor and the operating system support.
 * VBMI2 is not used, but leaves out the processors before Ice Lake, which AVX-512 slows down. */
static CYTHON_INLINE int cpu_level(void) {
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28, avx2 = 1u << 5, vbmi2 = 1u << 6;
    const unsigned avx512_f_dq_cd_bw_vl = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    const unsigned ymm = 0x06, zmm = 0xE6;
    unsigned r[4];
    ask_cpu(r, 0);
    if (r[0] < 7) return 0;
    ask_cpu(r, 1);
    if (!HAS_ALL(r[2], fma_osxsave_avx) || !HAS_ALL(saved_registers(), ymm)) return 0;
    ask_cpu(r, 7);
    if (!HAS_ALL(r[1], avx2)) return 0;
    return HAS_ALL(r[1], avx512_f_dq_cd_bw_vl) && HAS_ALL(r[2], vbmi2) && HAS_ALL(saved_registers(), zmm) ? 2 : 1;
}
#else
#define cpu_level() 0
#endif
