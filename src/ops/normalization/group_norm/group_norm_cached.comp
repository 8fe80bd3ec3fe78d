// Group norm in one pass: a workgroup keeps a whole slab in its registers. See slabs.glsl.
#include "ops/normalization/group_norm/slabs.glsl"
#include "ops/normalization/group_norm/slab_affine.glsl"
#include "ops/normalization/group_norm/slab_moments.glsl"

void main() {
  const Place place = find_place();
  load_tile(place, place.first_line);
  load_parameters(place, place.first_line);
  start_moments();
  if (place.first_line < place.end_line) add_tile(place, place.first_line);
  share_statistics(place, merge_threads(place));
  store_tile(place, place.first_line);
}
