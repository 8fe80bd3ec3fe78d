// Writes each complex element b of a GEMM's operand as the real 2 x 2 matrix that takes the parts
// of another, a, to those of op(a) op(b). A thread stores the matrix of one element, as two pairs
// that are `pair_stride` apart.
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(source, coordinates, args.src_strides);
  LOCATE(target, coordinates, args.dst_strides);
  T b = load(src, source);
  if (args.conjugates_b != 0) b.y = -b.y;
  // What the imaginary part of a is multiplied by.
  const T turned = args.conjugates_a != 0 ? T(b.y, -b.x) : T(-b.y, b.x);
  const bool is_k_major = args.is_k_major != 0;
  store(dst, target, is_k_major ? T(b.x, turned.x) : b);
  store(dst, target + args.pair_stride, is_k_major ? T(b.y, turned.y) : turned);
}
