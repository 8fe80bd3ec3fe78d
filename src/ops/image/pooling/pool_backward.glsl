// Shared by pooling's backward shaders: loads the gradient that a window passes back to its
// elements. Max pooling sends it all to the argmax, and average pooling an equal share to each.
#include "ops/image/pooling/geometry.glsl"

struct WindowGradient {
  T value;
  index_t position;  // the argmax; for average pooling every position is 0, so all match
};

T gradient_at(index_t position, WindowGradient window_grad) {
  return window_grad.position == position ? window_grad.value : T(0);
}

WindowGradient load_window_grad(index_t window[AXES]) {
  LOCATE(offset, window, args.dst_strides);
#if IS_MAX
  LOCATE(indices_offset, window, args.indices_strides);
  return WindowGradient(load(grad_out, offset), index_t(load(indices, indices_offset)));
#else
  return WindowGradient(load(grad_out, offset) / divisor_of(window), 0);
#endif
}

// The vectorized form, for LOAD_WIDTH neighbouring windows along axis 0.
void load_window_grads(index_t window[AXES], out WindowGradient window_grads[LOAD_WIDTH]) {
  LOCATE(offset, window, args.dst_strides);
  T gradients[LOAD_WIDTH];
  load_vector(grad_out, offset, gradients);
#if IS_MAX
  LOCATE(indices_offset, window, args.indices_strides);
  int64_t positions[LOAD_WIDTH];
  load_vector(indices, indices_offset, positions);
  UNROLLED(lane, LOAD_WIDTH)
    window_grads[lane] = WindowGradient(gradients[lane], index_t(positions[lane]));
#else
  UNROLLED(lane, LOAD_WIDTH) {
    window_grads[lane] = WindowGradient(gradients[lane] / divisor_of(moved(window, 0, lane)), 0);
  }
#endif
}

index_t position_of(index_t element[AXES]) {
  index_t position = 0;
  UNROLLED(axis, AXES) position += position_along(axis, element[axis]);
  return position;
}

// Stores a vector of grad_in, unless it lies beyond the input.
void store_gradients(index_t element[AXES], T gradients[STORE_WIDTH]) {
  bool is_inside = true;
  UNROLLED(axis, AXES) is_inside = is_inside && element[axis] < args.src_sizes[axis];
  LOCATE(offset, element, args.src_strides);
  if (is_inside) store_vector(grad_in, offset, gradients);
}
