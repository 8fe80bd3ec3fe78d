// Loads a fragment whose COUNT elements are their own places, and writes what each thread got.
#include "ops/core/matrix_units/matrix_units.glsl"

// The values of Use in fragment_layout.cpp.
#define SUMS 0
#define FIRST_FACTOR 1

const uint OF_THREAD = COUNT / SUBGROUP_SIZE;
const uint IN_CELL = USE == SUMS ? 4 : 8;

shared uvec4 cells[COUNT / IN_CELL];

uvec4 encoded(uvec4 numbers) {
  UNROLLED(i, 4) numbers[i] = PASTE(encode_, COMPUTE_DTYPE)(float(numbers[i])) & 0xFFFFu;
  return numbers;
}

void main() {
  const uint thread = gl_SubgroupInvocationID;
  for (uint i = thread; i < COUNT / IN_CELL; i += SUBGROUP_SIZE) {
    const uvec4 even = 8 * i + uvec4(0, 2, 4, 6);
    cells[i] = USE == SUMS ? floatBitsToUint(vec4(4 * i + uvec4(0, 1, 2, 3)))
                           : encoded(even) | encoded(even + 1) << 16;
  }
  barrier();
#if USE == SUMS
  Sums fragment;
#elif USE == FIRST_FACTOR
  FragmentA fragment;
#else
  FragmentB fragment;
#endif
  coopMatLoad(fragment, cells, 0, FRAGMENT_K / IN_CELL, USE <= FIRST_FACTOR ? BY_ROWS : BY_COLUMNS);
  // Some devices give an element to several threads.
  const bool are_dealt = fragment.length() == OF_THREAD;
  UNROLLED(i, OF_THREAD) {
    store(places, thread * OF_THREAD + i, are_dealt ? float(fragment[i]) : -1.0);
  }
}
