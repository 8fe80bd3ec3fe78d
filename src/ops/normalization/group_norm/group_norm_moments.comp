// The first of group norm's two passes: a workgroup stores the mean and m2 of each group in its
// split of a slab. See slabs.glsl.
#include "ops/normalization/group_norm/slabs.glsl"
#include "ops/normalization/group_norm/slab_moments.glsl"

void main() {
  const Place place = find_place();
  index_t line = place.first_line;
  load_tile(place, line);
  start_moments();
  while (line < place.end_line) {
    add_tile(place, line);
    line += tile_lines();
    if (line < place.end_line) load_tile(place, line);
  }
  const Moments moments = merge_threads(place);
  if (!leads_a_group()) return;
  store_vector(partials, (global_group(place) * args.slab_splits.value + place.split) * 2,
               T[2](moments.mean, moments.m2));
}
