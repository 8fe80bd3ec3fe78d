// Probes the layout of a cooperative-matrix fragment. It loads one whose COUNT elements hold their
// own positions, and writes out what each thread received.
#include "ops/core/matrix_units/matrix_units.glsl"

// These must match Use in fragment_layout.cpp.
#define USE_ACCUMULATOR 0
#define USE_A 1

const uint PER_THREAD = COUNT / SUBGROUP_SIZE;
const uint PER_CELL = USE == USE_ACCUMULATOR ? 4 : 8;

shared uvec4 cells[COUNT / PER_CELL];

uvec4 encoded(uvec4 numbers) {
  UNROLLED(i, 4) numbers[i] = PASTE(encode_, COMPUTE_DTYPE)(float(numbers[i])) & 0xFFFFu;
  return numbers;
}

void main() {
  const uint thread = gl_SubgroupInvocationID;
  for (uint i = thread; i < COUNT / PER_CELL; i += SUBGROUP_SIZE) {
    const uvec4 even = 8 * i + uvec4(0, 2, 4, 6);
    cells[i] = USE == USE_ACCUMULATOR ? floatBitsToUint(vec4(4 * i + uvec4(0, 1, 2, 3)))
                                      : encoded(even) | encoded(even + 1) << 16;
  }
  barrier();
#if USE == USE_ACCUMULATOR
  Sums fragment;
#elif USE == USE_A
  FragmentA fragment;
#else
  FragmentB fragment;
#endif
  coopMatLoad(fragment, cells, 0, FRAGMENT_K / PER_CELL, USE <= USE_A ? BY_ROWS : BY_COLUMNS);
  // Some devices give an element to several threads.
  const bool is_partitioned = fragment.length() == PER_THREAD;
  UNROLLED(i, PER_THREAD) {
    store(positions, thread * PER_THREAD + i, is_partitioned ? float(fragment[i]) : -1.0);
  }
}
