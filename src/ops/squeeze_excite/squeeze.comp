// Pooling and the first linear layer. Both are sums, so a workgroup takes its own pixels and
// channels through both, and stores what they add to each hidden unit. See tiles.glsl.
#include "ops/squeeze_excite/tiles.glsl"

shared T means[MAX_LANES * VECTOR_WIDTH];

void main() {
  const Place place = find_place();
  T sums[VECTOR_WIDTH];
  UNROLLED(i, VECTOR_WIDTH) sums[i] = 0;
  for (index_t first = place.first_pixel; first < place.end_pixel; first += STEPS * args.rows) {
    load_pixels(place, first);
    UNROLLED(step, STEPS) {
      const uvec4 words = first + step * args.rows < place.end_pixel ? pixel_words[step] : uvec4(0);
      UNROLLED(i, VECTOR_WIDTH) sums[i] += decode_lane(src, words, i);
    }
  }

  // A thread now takes a hidden unit, whose weights arrive while the rows are summed.
  const uint unit = local_index();
  const index_t weights_start = min(index_t(unit), args.hidden.value - 1) * args.weight_stride;
  uvec4 weight_words[MAX_LANES];
  UNROLLED(lane, MAX_LANES) {
    const index_t channel =
        min(place.tile_start + lane * VECTOR_WIDTH, args.channels - VECTOR_WIDTH);
    weight_words[lane] = load_words(weight, weights_start + channel, VECTOR_WIDTH);
  }
  const T sum = sum_rows(sums);
  if (local_index() < MAX_LANES * VECTOR_WIDTH) means[local_index()] = sum / T(args.pixels);
  barrier();
  if (unit >= args.hidden.value) return;

  const index_t width = min(index_t(tile_width()), args.channels - place.tile_start);
  T total = 0;
  UNROLLED(lane, MAX_LANES) {
    T product = 0;
    UNROLLED(i, VECTOR_WIDTH) {
      product += decode_lane(weight, weight_words[lane], i) * means[lane * VECTOR_WIDTH + i];
    }
    total += lane * VECTOR_WIDTH < width ? product : T(0);
  }
  store(partials, group_index() * args.hidden.value + unit, total);
}
