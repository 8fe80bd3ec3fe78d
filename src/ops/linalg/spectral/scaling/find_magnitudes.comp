// Raises each matrix's magnitude to that of its elements. A workgroup takes a part of one matrix.
#include "ops/linalg/spectral/input.glsl"

shared int largest;

void main() {
  index_t matrix = group_index();
  const index_t first = take_remainder(matrix, args.groups) * THREADS * ELEMENTS_PER_THREAD;
  if (local_index() == 0) largest = 0;
  barrier();

  int magnitude = 0;
  UNROLLED(i, ELEMENTS_PER_THREAD) {
    index_t column = first + i * THREADS + local_index();
    if (column < args.elements) {
      const uint row = uint(take_remainder(column, args.extent));
      magnitude = max(magnitude, magnitude_of(load_input(matrix, row, uint(column))));
    }
  }
  atomicMax(largest, magnitude);
  barrier();
  if (local_index() == 0) {
    ATOMIC_UPDATE(magnitudes, matrix, old, max(old, largest));
  }
}
