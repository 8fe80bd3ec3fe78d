// grid_sample backward, for the input: a scatter with atomic adds.
//
// First each thread stages one grid point's taps, and a vector of its grad_out channels, in shared
// memory. Then the roles are transposed: VECTOR_WIDTH threads, one for each channel, go through
// VECTOR_WIDTH neighbouring points together. Their atomic adds coalesce into one memory
// transaction, however scattered the points are.
#include "ops/image/grid_sample/taps.glsl"

const index_t OUT_OF_BOUNDS = ~index_t(0);

shared index_t offsets[TAPS_AT_ONCE][THREADS];
shared T weights[TAPS_AT_ONCE][THREADS];
shared T gradients[VECTOR_WIDTH][THREADS + 1];  // padded to avoid bank conflicts

struct Addition {
  index_t offset;
  T amount;
};

void add(index_t channel_offset, Addition addition) {
  if (addition.offset != OUT_OF_BOUNDS) {
    atomic_add(accumulators, channel_offset + addition.offset, addition.amount);
  }
}

// In a smooth flow field, a point's last tap along x is usually the next point's first. That tap is
// left pending, so that the two become one atomic add.
void scatter_vector(index_t vec) {
  const uint lane = gl_LocalInvocationID.x % VECTOR_WIDTH,
             first_point = gl_LocalInvocationID.x - lane;
  const index_t channel_offset = vec * args.src_strides[CHANNEL] + lane;
  Addition pending[TAPS_AT_ONCE / TAPS];
  UNROLLED(row, pending.length()) pending[row] = Addition(OUT_OF_BOUNDS, 0);
  [[dont_unroll]] for (uint point = first_point; point < first_point + VECTOR_WIDTH; ++point) {
    const T gradient = gradients[lane][point];
    UNROLLED(i, TAPS_AT_ONCE) {
      const uint row = i / TAPS;
      Addition addition = Addition(offsets[i][point], weights[i][point] * gradient);
      if (i % TAPS == 0) {
        if (pending[row].offset == addition.offset) {
          addition.amount += pending[row].amount;
        } else {
          add(channel_offset, pending[row]);
        }
      }
      if (i % TAPS == TAPS - 1) {
        pending[row] = addition;
      } else {
        add(channel_offset, addition);
      }
    }
  }
  UNROLLED(row, pending.length()) add(channel_offset, pending[row]);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t point[AXES + 1], first, end;
  const bool exists = find_point(point, first, end);
  if (!exists)
    UNROLLED(dim, AXES + 1) point[dim] = 0;
  Footprint footprints[AXES];
  find_footprints(point, footprints);
  LOCATE(dst_offset, point, args.dst_strides);

  FOR_EACH_PASS(pass) {
    Tap taps[TAPS_AT_ONCE];
    find_taps(point[BATCH], footprints, pass, taps);
    if (pass != 0) barrier();
    UNROLLED(i, TAPS_AT_ONCE) {
      offsets[i][thread] = exists && taps[i].mask != 0 ? taps[i].offset : OUT_OF_BOUNDS;
      weights[i][thread] = taps[i].weight;
    }
    [[dont_unroll]] for (index_t vec = first; vec < end; ++vec) {
      T channels[VECTOR_WIDTH];
      UNROLLED(lane, VECTOR_WIDTH) {
        channels[lane] =
            load(grad_out, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL]);
      }
      if (vec != first) barrier();
      UNROLLED(lane, VECTOR_WIDTH) gradients[lane][thread] = channels[lane];
      barrier();
      scatter_vector(vec);
    }
  }
}
