// Finds the mean and variance of each group of a slab, over the tiles that a workgroup loads.

// Of each part of the thread's vectors.
Moments own_moments[PARTS];

// In the order of the slab's channels, so that a group's are adjacent.
shared Moments entries[THREADS * PARTS];

// Call this with the first tile loaded.
void start_moments() {
  UNROLLED(part, PARTS) own_moments[part] = Moments(0, tile[0][part * PART_WIDTH], 0);
}

// Welford's update for a tile at a time: deviations are taken from the mean so far, so the sums do
// not cancel however far the data is from zero. The tile's first line must be in the split.
void add_tile(Place place, index_t first) {
  T count = own_moments[0].count;
  UNROLLED(step, STEPS) count += line_of(first, step) < place.end_line ? T(PART_WIDTH) : T(0);
  const T inverse = 1 / count;
  UNROLLED(part, PARTS) {
    const Moments old = own_moments[part];
    T sum = 0, squares = 0;
    UNROLLED(step, STEPS) {
      T step_sum = 0, step_squares = 0;
      UNROLLED(lane, PART_WIDTH) {
        const T deviation = tile[step][part * PART_WIDTH + lane] - old.mean;
        step_sum += deviation;
        step_squares += deviation * deviation;
      }
      const bool is_inside = step == 0 || line_of(first, step) < place.end_line;
      sum += is_inside ? step_sum : T(0);
      squares += is_inside ? step_squares : T(0);
    }
    const T shift = sum * inverse;
    own_moments[part] = Moments(count, old.mean + shift, old.m2 + (squares - sum * shift));
  }
}

// Those of the team's group. The whole workgroup must call this together.
Moments merge_threads(Place place) {
  if (place.end_line != 0) {
    UNROLLED(part, PARTS) {
      entries[uint((place.column * PARTS + part) * args.rows.value + place.row)] =
          own_moments[part];
    }
  }
  barrier();
  Moments moments = Moments(0, 0, 0);
  const uint first = uint(team_group() * args.group_entries);
  for (uint entry = team_rank(); entry < args.group_entries; entry += team_size()) {
    moments = merged(moments, entries[first + entry]);
  }
  return merged_in_team(moments);
}
