// SDDMM. A team makes the dot product of one entry, and its members take the vectors in turn.
#include "ops/sparse/product.glsl"

shared T shared_sums[THREADS];

T partial_dot(index_t entry, index_t member) {
  const int64_t row = int64_t(load(rows, entry)), column = int64_t(load(columns, entry));
  T sum = T(0);
  if (!check_index(row, args.a_rows) || !check_index(column, args.b_rows)) return sum;
  const index_t stride = args.team.value * VECTOR_WIDTH;
  for (index_t first = member * VECTOR_WIDTH; first < args.depth; first += STEPS * stride) {
    UNROLLED(step, STEPS) {
      const index_t k = first + step * stride, at = min(k, args.depth - VECTOR_WIDTH);
      T left[VECTOR_WIDTH], right[VECTOR_WIDTH];
      load_vector(a, index_t(row) * args.depth + at, left);
      load_vector(b, index_t(column) * args.depth + at, right);
      T part = T(0);
      UNROLLED(i, VECTOR_WIDTH) part += PRODUCT_OF(left[i], right[i]);
      sum += k < args.depth ? part : T(0);
    }
  }
  return sum;
}

// Only the first member gets the whole sum. Each round has slots of its own.
T team_sum(T sum, uint member) {
  const uint own = gl_LocalInvocationID.x;
  uint distance = uint(args.team.value);
  do {
    distance /= 2;
    if (member >= distance && member < 2 * distance) shared_sums[own] = sum;
    barrier();
    if (member < distance) sum += shared_sums[own + distance];
  } while (distance > 1);
  return sum;
}

void main() {
  index_t entry = thread_index();
  const index_t member = take_remainder(entry, args.team);
  const bool has_entry = thread_index() < args.count;
  T sum = T(0);
  if (has_entry) sum = partial_dot(entry, member);
  if (args.team.value > 1) sum = team_sum(sum, uint(member));
  if (has_entry && member == 0) store(dst, entry, sum);
}
