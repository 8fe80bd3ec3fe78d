// Divides each matrix by the power of two that its magnitude gives. A thread moves one element.
#include "ops/linalg/spectral/input.glsl"

void main() {
  index_t matrix = thread_index();
  if (matrix >= args.count) return;
  const uint row = uint(take_remainder(matrix, args.sizes[0]));
  const uint column = uint(take_remainder(matrix, args.sizes[1]));
  const int magnitude = load(magnitudes, matrix);
  const T x = scaled(load_input(matrix, row, column), -exponent_of(magnitude));
  store(dst,
        matrix * args.dst_strides[0] + row * args.dst_strides[1] + column * args.dst_strides[2],
        is_finite(magnitude) ? x : from_real(args.filler));
  if (row == 0 && column == 0) store(info, matrix, info_of(magnitude));
}
