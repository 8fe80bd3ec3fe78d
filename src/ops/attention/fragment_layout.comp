// Loads fragments whose elements are their own row-major places, and writes what each thread got.
#include "ops/matrix/matrix_units.glsl"

const uint COUNT = FRAGMENT_ROWS * FRAGMENT_COLUMNS;
const uint OF_THREAD = COUNT / SUBGROUP_SIZE;

shared uvec4 wide[COUNT / 4];
shared uvec4 narrow[COUNT / 8];

uvec4 encoded(uvec4 numbers) {
  UNROLLED(i, 4) numbers[i] = PASTE(encode_, COMPUTE_DTYPE)(float(numbers[i])) & 0xFFFFu;
  return numbers;
}

void main() {
  const uint thread = gl_SubgroupInvocationID;
  for (uint i = thread; i < COUNT / 4; i += SUBGROUP_SIZE) {
    wide[i] = floatBitsToUint(vec4(4 * i + uvec4(0, 1, 2, 3)));
    const uvec4 even = 8 * i + uvec4(0, 2, 4, 6);
    if (i < COUNT / 8) narrow[i] = encoded(even) | encoded(even + 1) << 16;
  }
  barrier();
  Sums sums;
  FragmentA factor;
  coopMatLoad(sums, wide, 0, FRAGMENT_COLUMNS / 4, BY_ROWS);
  coopMatLoad(factor, narrow, 0, FRAGMENT_COLUMNS / 8, BY_ROWS);
  // Some devices give an element to several threads.
  const bool are_dealt = sums.length() == OF_THREAD && factor.length() == OF_THREAD;
  UNROLLED(i, OF_THREAD) {
    store(places, thread * OF_THREAD + i, are_dealt ? float(sums[i]) : -1.0);
    store(places, COUNT + thread * OF_THREAD + i, are_dealt ? float(factor[i]) : -1.0);
  }
}
