// The complex dtypes, as dtypes.glsl describes. A value is a vector of the real and the imaginary
// part, and a cast to a real type takes the first.

bool is_nonzero(vec2 z) { return is_nonzero(z.x) || is_nonzero(z.y); }

#define CAST_FROM(Real, Vector, name, cast) \
  Vector name(Real x) { return Vector(cast(x), 0); }
#define CAST_FROM_REALS(Vector, name, cast)                    \
  Vector name(bool x) { return Vector(x, 0); }                 \
  Vector name(vec2 z) { return Vector(cast(z.x), cast(z.y)); } \
  CAST_FROM(float, Vector, name, cast)                         \
  CAST_FROM(int, Vector, name, cast)                           \
  CAST_FROM(uint, Vector, name, cast)                          \
  CAST_FROM(int64_t, Vector, name, cast)                       \
  CAST_FROM(uint64_t, Vector, name, cast)

CAST_FROM_REALS(vec2, to_complex64, to_float)

#define complex64_value vec2
#define complex64_from(x) to_complex64(x)
#define decode_complex64(bits) uintBitsToFloat(bits)
#define encode_complex64(value) floatBitsToUint(value)
#define round_complex64(value) (value)

#ifdef USES_complex32
#define complex32_value vec2
#define complex32_from(x) to_complex64(x)
#define decode_complex32 decode_float16_pair
#define encode_complex32 encode_float16_pair
vec2 round_complex32(vec2 z) { return vec2(round_float16(z.x), round_float16(z.y)); }
#endif

#ifdef USES_float64
bool is_nonzero(dvec2 z) { return is_nonzero(z.x) || is_nonzero(z.y); }
float to_float(vec2 z) { return z.x; }
float to_float(dvec2 z) { return to_float(z.x); }
double to_double(vec2 z) { return to_double(z.x); }
double to_double(dvec2 z) { return z.x; }
vec2 to_complex64(dvec2 z) { return vec2(to_float(z.x), to_float(z.y)); }
dvec2 to_complex128(dvec2 z) { return z; }
CAST_FROM(double, vec2, to_complex64, to_float)
CAST_FROM(double, dvec2, to_complex128, to_double)
CAST_FROM_REALS(dvec2, to_complex128, to_double)

#define complex128_value dvec2
#define complex128_from(x) to_complex128(x)
#define round_complex128(value) (value)
dvec2 decode_complex128(uvec4 bits) {
  return dvec2(packDouble2x32(bits.xy), packDouble2x32(bits.zw));
}
uvec4 encode_complex128(dvec2 z) { return uvec4(unpackDouble2x32(z.x), unpackDouble2x32(z.y)); }
#endif

#undef CAST_FROM
#undef CAST_FROM_REALS
