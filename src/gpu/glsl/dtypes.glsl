// How each dtype is stored. For a dtype D:
//   D_value          the type that an element is computed in
//   D_from(x)        any number as a D_value, as a C++ cast would give it
//   decode_D(bits)   the value of stored bits: a uint with nothing above them, or a uvec
//   encode_D(value)  the stored bits, rounded to nearest even; any above them are ignored
#include "gpu/glsl/casts.glsl"

// The value that `x` has once it is stored as `dtype`.
#define ROUNDED(dtype, x) PASTE(round_, dtype)(PASTE(dtype, _from)(x))

#define bool_value int
#define bool_from(x) int(is_nonzero(x))
#define decode_bool(bits) int((bits) != 0)
#define encode_bool(value) uint((value) != 0)
#define round_bool(value) (value)

#define uint8_value int
#define uint8_from(x) int(x)
#define decode_uint8(bits) int(bits)
#define encode_uint8(value) uint(value)
#define round_uint8(value) ((value) & 0xFF)

#define int8_value int
#define int8_from(x) int(x)
#define decode_int8(bits) bitfieldExtract(int(bits), 0, 8)
#define encode_int8(value) uint(value)
#define round_int8(value) decode_int8(value)

#define uint16_value int
#define uint16_from(x) int(x)
#define decode_uint16(bits) int(bits)
#define encode_uint16(value) uint(value)
#define round_uint16(value) ((value) & 0xFFFF)

#define int16_value int
#define int16_from(x) int(x)
#define decode_int16(bits) bitfieldExtract(int(bits), 0, 16)
#define encode_int16(value) uint(value)
#define round_int16(value) decode_int16(value)

#define uint32_value uint
#define uint32_from(x) uint(int64_t(x))
#define decode_uint32(bits) (bits)
#define encode_uint32(value) (value)
#define round_uint32(value) (value)

#define int32_value int
#define int32_from(x) int(x)
#define decode_int32(bits) int(bits)
#define encode_int32(value) uint(value)
#define round_int32(value) (value)

#define uint64_value uint64_t
#define uint64_from(x) uint64_t(x)
#define decode_uint64(bits) packUint2x32(bits)
#define encode_uint64(value) unpackUint2x32(value)
#define round_uint64(value) (value)

#define int64_value int64_t
#define int64_from(x) int64_t(x)
#define decode_int64(bits) int64_t(packUint2x32(bits))
#define encode_int64(value) unpackUint2x32(uint64_t(value))
#define round_int64(value) (value)

#define float32_value float
#define float32_from(x) to_float(x)
#define decode_float32(bits) uintBitsToFloat(bits)
#define encode_float32(value) floatBitsToUint(value)
#define round_float32(value) (value)

#ifdef USES_float64
#define float64_value double
#define float64_from(x) to_double(x)
#define decode_float64(bits) packDouble2x32(bits)
#define encode_float64(value) unpackDouble2x32(value)
#define round_float64(value) (value)
#endif

#ifdef USES_bfloat16
#define bfloat16_value float
#define bfloat16_from(x) to_float(x)
#define decode_bfloat16(bits) uintBitsToFloat((bits) << 16)
#define round_bfloat16(value) decode_bfloat16(encode_bfloat16(value))

uint encode_bfloat16(float value) {
  const uint bits = floatBitsToUint(value);
  return isnan(value) ? 0x7FC0u : (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16;
}
#endif

#ifdef USES_float16
#include "gpu/glsl/float16.glsl"
#endif

#if defined(USES_float8_e4m3fn) || defined(USES_float8_e4m3fnuz) || defined(USES_float8_e5m2) || \
    defined(USES_float8_e5m2fnuz) || defined(USES_float8_e8m0fnu)
#include "gpu/glsl/small_floats.glsl"
#endif

#ifdef USES_COMPLEX
#include "gpu/glsl/complex_dtypes.glsl"
#endif
