// The extensions and fragment types for MMA on matrix units (tensor cores), through
// VK_KHR_cooperative_matrix. `Sums` is the accumulator fragment.
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

#ifdef COMPUTES_float16
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Element float16_t
#elif defined(COMPUTES_int8)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define Element int8_t
#else
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#endif

#define FragmentA coopmat<Element, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<Element, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<T, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

#if T_IS_FLOAT
// Rounds to an Element explicitly, since a driver that cannot be told how to round may truncate.
Element narrowed(float value) {
#if defined(COMPUTES_float16) && HAS_FLOAT16
  return Element(value);
#elif defined(COMPUTES_float16)
  return Element(round_float16(value));
#else
  return Element(
      uintBitsToFloat(floatBitsToUint(value) + (isnan(value) ? 0 : 0x8000) & 0xFFFF0000u));
#endif
}
#endif
