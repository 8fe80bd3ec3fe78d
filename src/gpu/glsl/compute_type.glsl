// T, the type in which Launch::compute_in asks a kernel to work, and its extremes. Fused code
// includes this again, for each type that it computes in.
#undef T
#undef T4
#undef T_LOWEST
#undef T_HIGHEST
#undef T_IS_FLOAT
#undef T_IS_COMPLEX
#undef T_REAL
#undef T_FROM

#if defined(T_IS_float32)
#define T float
#define T4 vec4
#define T_LOWEST (-INFINITY)
#define T_HIGHEST INFINITY
#elif defined(T_IS_float64)
#define T double
#define T4 dvec4
#define T_LOWEST double(-INFINITY)
#define T_HIGHEST double(INFINITY)
#elif defined(T_IS_int32)
#define T int
#define T4 ivec4
#define T_LOWEST int(0x80000000u)
#define T_HIGHEST 0x7FFFFFFF
#elif defined(T_IS_uint32)
#define T uint
#define T4 uvec4
#define T_LOWEST 0u
#define T_HIGHEST 0xFFFFFFFFu
#elif defined(T_IS_int64)
#define T int64_t
#define T4 i64vec4
#define T_LOWEST int64_t(0x8000000000000000ul)
#define T_HIGHEST 0x7FFFFFFFFFFFFFFFl
#elif defined(T_IS_uint64)
#define T uint64_t
#define T4 u64vec4
#define T_LOWEST 0ul
#define T_HIGHEST 0xFFFFFFFFFFFFFFFFul
#endif

// T_REAL is the type of T's parts. T_FROM casts to T, where T(x) would give both parts a real x.
#if defined(T_IS_complex64)
#define T vec2
#define T_REAL float
#define T_FROM(x) to_complex64(x)
#define T_IS_COMPLEX 1
#elif defined(T_IS_complex128)
#define T dvec2
#define T_REAL double
#define T_FROM(x) to_complex128(x)
#define T_IS_COMPLEX 1
#else
#define T_REAL T
#define T_FROM(x) T(x)
#define T_IS_COMPLEX 0
#endif

#if defined(T_IS_float32) || defined(T_IS_float64)
#define T_IS_FLOAT 1
#else
#define T_IS_FLOAT 0
#endif
