// Fractional max pooling, whose windows start at pseudo-random steps. A thread computes one output.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;

// The last window ends at the input's edge. The start is clamped, so that not even an invalid
// sample moves a window outside the input.
index_t window_start(uint axis, index_t coords[5]) {
  const index_t last_start = args.src_sizes[axis] - args.window[axis];
  if (axis >= RANK || coords[axis] == args.dst_sizes[axis].value - 1) return last_start;
  const uint which = RANK == 2 ? axis : Z - axis;
  const T sample_value =
      load(samples, coords[BATCH] * args.sample_strides[0] +
                        coords[CHANNEL] * args.sample_strides[1] + which * args.sample_strides[2]);
  const T step = axis == X ? args.step_x : axis == Y ? args.step_y : args.step_z;
  precise T reach = (T(coords[axis]) + sample_value) * step;
  const int64_t start = int64_t(reach) - int64_t(sample_value * step);
  return start > 0 ? index_t(min(start, int64_t(last_start))) : 0;
}

int64_t position_of(index_t pixel[5]) {
  return (int64_t(pixel[Z]) * int64_t(args.src_sizes[Y]) + int64_t(pixel[Y])) *
             int64_t(args.src_sizes[X]) +
         int64_t(pixel[X]);
}

void main() {
  UNRAVEL(coords, thread_index(), args.dst_sizes);
  if (coords[BATCH] >= args.dst_sizes[BATCH].value) return;
  index_t start[5] = coords;
  UNROLLED(axis, CHANNEL) start[axis] = window_start(axis, coords);

  T maximum = T_LOWEST;
  index_t argmax[5] = start, pixel[5] = start;
  for (pixel[Z] = start[Z]; pixel[Z] < start[Z] + args.window[Z]; ++pixel[Z]) {
    for (pixel[Y] = start[Y]; pixel[Y] < start[Y] + args.window[Y]; ++pixel[Y]) {
      for (pixel[X] = start[X]; pixel[X] < start[X] + args.window[X]; ++pixel[X]) {
        LOCATE(offset, pixel, args.src_strides);
        const T value = load(src, offset);
        if (value > maximum || isnan(value)) {
          maximum = value;
          argmax = pixel;
        }
      }
    }
  }
  LOCATE(dst_offset, coords, args.dst_strides);
  LOCATE(indices_offset, coords, args.indices_strides);
  store(dst, dst_offset, maximum);
  store(indices, indices_offset, position_of(argmax));
}
