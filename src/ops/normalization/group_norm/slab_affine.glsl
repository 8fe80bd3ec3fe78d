// Normalises the tiles of a slab, once each team has its group's moments.

// A planar vector lies in one channel, and a channels-last column in the same ones throughout.
const uint TILE_CHANNELS = IS_PLANAR != 0 ? STEPS : VECTOR_WIDTH;
T weights[TILE_CHANNELS], biases[TILE_CHANNELS];
T centres[PARTS], scales[PARTS];

// The mean and the inverse standard deviation of each of the slab's groups.
shared T statistics[THREADS][2];

void load_parameters(Place place, index_t first) {
  const index_t column = place.slab * args.columns.value + place.column;
  UNROLLED(i, TILE_CHANNELS) {
#if IS_PLANAR
    const index_t channel =
        column * args.group_channels.value + quotient(clamped_line(first, i), args.plane_lines);
#else
    const index_t channel = column * VECTOR_WIDTH + i;
#endif
    weights[i] = 1;
    biases[i] = 0;
#ifdef weight_DTYPE
    weights[i] = load_1d(weight, channel);
#endif
#ifdef bias_DTYPE
    biases[i] = load_1d(bias, channel);
#endif
  }
}

// The whole workgroup must call this together.
void share_statistics(Place place, Moments moments) {
  if (leads_a_group()) {
    const T invstd = math_rsqrt(math_divide(moments.m2, moments.count) + args.epsilon);
    statistics[uint(team_group())] = T[2](moments.mean, invstd);
    if (place.split == 0) {
      store_1d(means, global_group(place), moments.mean);
      store_1d(invstds, global_group(place), invstd);
    }
  }
  barrier();
  UNROLLED(part, PARTS) {
    const index_t channel = place.column * VECTOR_WIDTH + part * PART_WIDTH;
    const uint group = uint(IS_PLANAR != 0 ? place.column : quotient(channel, args.group_channels));
    centres[part] = statistics[group][0];
    scales[part] = statistics[group][1];
  }
}

void store_tile(Place place, index_t first) {
  UNROLLED(step, STEPS) {
    UNROLLED(lane, VECTOR_WIDTH) {
      const uint part = lane / PART_WIDTH, i = IS_PLANAR != 0 ? step : lane;
      precise T result =
          fma(tile[step][lane] - centres[part], scales[part] * weights[i], biases[i]);
      tile[step][lane] = result;
    }
  }
  UNROLLED(step, STEPS) {
    const index_t line = line_of(first, step);
    if (line < place.end_line) store_vector(dst, offset_of(place, line), tile[step]);
  }
}
