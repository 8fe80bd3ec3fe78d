// The second linear layer and the scaling. Each workgroup adds up the hidden units and makes its
// tile's gates for itself, which saves two dispatches. See tiles.glsl.
#include "ops/squeeze_excite/tiles.glsl"

shared T hidden_units[THREADS];
shared T gates[MAX_LANES * VECTOR_WIDTH];

uvec4 weight_words[STEPS];

T hidden_activation(T a) {
  precise T result = T(HIDDEN_ACTIVATION);
  return result;
}

T gate_activation(T a) {
  precise T result = T(GATE_ACTIVATION);
  return result;
}

// The weights are read as an image that has a pixel for each hidden unit.
void load_weights(Place place, index_t first) {
  UNROLLED(step, STEPS) {
    const index_t unit = min(first + step * args.rows, args.hidden.value - 1);
    weight_words[step] =
        load_words(weight, unit * args.weight_stride + place.channel, VECTOR_WIDTH);
  }
}

// `slices` threads share each unit's partial sums.
void share_hidden_units(Place place) {
  index_t slice = local_index();
  const index_t unit = take_remainder(slice, args.hidden);
  T bias = 0;
#if HAS_HIDDEN_BIAS
  bias = load(hidden_bias, unit * args.hidden_bias_stride);
#endif
  const index_t end = slice < args.slices ? args.parts : 0;
  T sum = 0;
  for (index_t first = slice; first < end; first += 2 * STEPS * args.slices) {
    T values[2 * STEPS];
    UNROLLED(step, 2 * STEPS) {
      const index_t part = place.image * args.parts + min(first + step * args.slices, end - 1);
      values[step] = load(partials, part * args.hidden.value + unit);
    }
    UNROLLED(step, 2 * STEPS) sum += first + step * args.slices < end ? values[step] : T(0);
  }
  const uint units = uint(args.hidden.value);
  const T total = sum_columns(sum, units, units * uint(args.slices));
  if (local_index() < units) hidden_units[local_index()] = hidden_activation(total + bias);
  barrier();
}

// Call this with the first weights loaded.
void share_gates(Place place) {
  T bias = 0;
#if HAS_GATE_BIAS
  const index_t channel = min(place.tile_start + local_index(), args.channels - 1);
  bias = load(gate_bias, channel * args.gate_bias_stride);
#endif
  T sums[VECTOR_WIDTH];
  UNROLLED(i, VECTOR_WIDTH) sums[i] = 0;
  for (index_t first = place.row;;) {
    UNROLLED(step, STEPS) {
      const index_t unit = first + step * args.rows;
      if (unit >= args.hidden.value) continue;
      const T value = hidden_units[uint(unit)];
      UNROLLED(i, VECTOR_WIDTH) sums[i] += value * decode_lane(weight, weight_words[step], i);
    }
    first += STEPS * args.rows;
    if (first >= args.hidden.value) break;
    load_weights(place, first);
  }
  const T total = sum_rows(sums);
  if (local_index() < tile_width()) gates[local_index()] = gate_activation(total + bias);
  barrier();
}

void main() {
  const Place place = find_place();
  // These arrive while the hidden units are summed.
  load_pixels(place, place.first_pixel);
  load_weights(place, place.row);
  share_hidden_units(place);
  share_gates(place);

  T own_gates[VECTOR_WIDTH];
  UNROLLED(i, VECTOR_WIDTH) own_gates[i] = gates[uint(place.lane) * VECTOR_WIDTH + i];
  const index_t start = place.image * args.dst_strides[0] + place.channel;
  for (index_t first = place.first_pixel;;) {
    UNROLLED(step, STEPS) {
      const index_t pixel = first + step * args.rows;
      T scaled[VECTOR_WIDTH];
      UNROLLED(i, VECTOR_WIDTH) scaled[i] = decode_lane(src, pixel_words[step], i) * own_gates[i];
      if (pixel < place.end_pixel) store_vector(dst, start + pixel * args.dst_strides[1], scaled);
    }
    first += STEPS * args.rows;
    if (first >= place.end_pixel) return;
    load_pixels(place, first);
  }
}
