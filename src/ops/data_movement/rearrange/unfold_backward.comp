// The backward pass of Tensor.unfold, as a gather. A thread sums the gradients of one element over
// all the windows that cover it.
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(target, coordinates, args.dst_strides);
  LOCATE(line, coordinates, args.src_strides);
  LOCATE(along, coordinates, args.along_strides);
  const index_t first =
      along < args.window_size ? 0 : quotient(along - args.window_size, args.step) + 1;
  const index_t end = min(quotient(along, args.step) + 1, args.windows);
  T sum = T(0);
  for (index_t window = first; window < end; ++window) {
    const index_t element = along - window * args.step.value;
    sum += load(src, line + window * args.window_stride + element * args.element_stride);
  }
  store(dst, target, sum);
}
