// What every shader starts with: indexing, the compute type and the arguments.
// preamble.cpp defines the constants that it tests.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#if SUBGROUP_SIZE
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#endif

layout(local_size_x = THREADS) in;

#define JOIN(a, b) a##b
#define PASTE(a, b) JOIN(a, b)

// A loop that must be unrolled, so that the arrays it indexes stay in registers.
#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); ++i)

// Before 16.6, glslang takes no uintBitsToFloat for a constant.
const float INFINITY = 1.0 / 0.0;
const float NAN = 0.0 / 0.0;

// The whole product. SPIRV-Cross makes umulExtended a call that Metal may not optimise.
void multiply_wide(uint a, uint b, out uint high, out uint low) {
#if HAS_SLOW_PRECISE
  high = uint(uint64_t(a) * b >> 32);
  low = a * b;
#else
  umulExtended(a, b, high, low);
#endif
}

#if WIDE_INDEX
#define index_t uint64_t

struct Divisor {
  uint64_t value;
};

index_t quotient(index_t index, Divisor by) { return index / by.value; }
#else
#define index_t uint

struct Divisor {
  uint value;
  uint multiplier;
  uint shift;
};

// Division by a precomputed magic multiplier. Exact for an index below 2^31.
index_t quotient(index_t index, Divisor by) {
  uint high, low;
  multiply_wide(index, by.multiplier, high, low);
  return (high + index) >> by.shift;
}
#endif

// Returns index % by, and leaves index / by in `index`.
index_t take_remainder(inout index_t index, Divisor by) {
  const index_t whole = index;
  index = quotient(whole, by);
  return whole - index * by.value;
}

#include "gpu/glsl/compute_type.glsl"
#include "gpu/glsl/dtypes.glsl"
#include "gpu/glsl/shuffles.glsl"

#if ARGUMENTS_ARE_SPILLED
layout(buffer_reference, buffer_reference_align = 16,
       std430) restrict readonly buffer Arguments{ARGUMENTS};
layout(push_constant) uniform Push {
  uint64_t first_group;
  Arguments arguments;
}
push;
#define args push.arguments
#else
layout(push_constant) uniform Push {
  uint64_t first_group;
  ARGUMENTS
}
push;
#define args push
#endif

// The stream splits a large grid into several dispatches, so gl_WorkGroupID alone is not enough.
index_t group_index() { return index_t(push.first_group) + gl_WorkGroupID.x; }
index_t thread_index() { return group_index() * THREADS + gl_LocalInvocationID.x; }

// The thread's number in its workgroup, such that a subgroup's are consecutive.
uint local_index() {
#if SUBGROUP_SIZE
  return gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID;
#else
  return gl_LocalInvocationID.x;
#endif
}

#include "gpu/glsl/memory.glsl"
