// Sums the products of original pixels and taps into outputs; see upsampled.h. `products` is [tap,
// image, row, column, filter]. A thread makes a vector of filters for a block: the 2x2 outputs
// whose windows start in one pixel. They share most of their products.
#include "ops/core/loop_nest.glsl"

const uint WINDOW[2] = {WINDOW_SIZES};

// Whether, along one axis, a tap of the block's output `phase` lies `step` pixels from its first.
bool meets(uint phase, uint tap, uint step) { return (phase + tap) / 2 == step; }
bool is_needed(uint tap, uint step) { return meets(0, tap, step) || meets(1, tap, step); }

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.loops);
  const index_t filters = args.loops[0].value * VECTOR_WIDTH;
  const index_t first_filter = at[0] * VECTOR_WIDTH;
  const ivec2 block = ivec2(at[2], at[1]);

  // Of the 2x2 pixels that the windows cover. One in the padding is loaded from the edge.
  index_t offsets[4];
  bool is_inside[4];
  UNROLLED(i, 4) {
    const ivec2 sizes = ivec2(args.pixel_sizes[0], args.pixel_sizes[1]);
    const ivec2 pixel = block + ivec2(args.first_pixel[0] + i / 2, args.first_pixel[1] + i % 2);
    const uvec2 near = clamp(pixel, ivec2(0), sizes - 1);
    is_inside[i] = ivec2(near) == pixel;
    offsets[i] =
        ((at[3] * uint(sizes.x) + near.x) * uint(sizes.y) + near.y) * filters + first_filter;
  }

  T4 sums[4] = {T4(0), T4(0), T4(0), T4(0)};
  UNROLLED(i, 4) {
    UNROLLED(tap, WINDOW[0] * WINDOW[1]) {
      const uint y = tap / WINDOW[1], x = tap % WINDOW[1];
      if (is_needed(y, i / 2) && is_needed(x, i % 2)) {
        T loaded[VECTOR_WIDTH];
        load_vector(products, offsets[i] + tap * args.tap_stride, loaded);
        const T4 product = is_inside[i] ? T4(loaded[0], loaded[1], loaded[2], loaded[3]) : T4(0);
        UNROLLED(j, 4) {
          if (meets(j / 2, y, i / 2) && meets(j % 2, x, i % 2)) sums[j] += product;
        }
      }
    }
  }

  T4 added = T4(0);
#ifdef bias_DTYPE
  UNROLLED(lane, VECTOR_WIDTH)
    added[lane] = T(load(bias, (first_filter + lane) * args.bias_stride));
#endif
  UNROLLED(j, 4) {
    const uvec2 sizes = uvec2(args.output_sizes[0], args.output_sizes[1]);
    const uvec2 place =
        2 * block + ivec2(args.first_output[0] + j / 2, args.first_output[1] + j % 2);
    const T4 sum = sums[j] + added;
    if (all(lessThan(place, sizes))) {
      store_vector(dst, ((at[3] * sizes.x + place.x) * sizes.y + place.y) * filters + first_filter,
                   T[VECTOR_WIDTH](sum.x, sum.y, sum.z, sum.w));
    }
  }
}
