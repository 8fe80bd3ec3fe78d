// The second of group norm's two passes. Each workgroup merges the moments of all its slab's splits
// for itself, which saves a dispatch, and then normalises its own. See slabs.glsl.
#include "ops/normalization/group_norm/slabs.glsl"
#include "ops/normalization/group_norm/slab_affine.glsl"

const uint SPLITS_AT_ONCE = 4;

Moments merge_splits(Place place) {
  const index_t splits = args.slab_splits.value;
  const T line_elements = T(IS_PLANAR != 0 ? VECTOR_WIDTH : args.group_channels.value);
  Moments moments = Moments(0, 0, 0);
  for (index_t first = team_rank(); first < splits; first += SPLITS_AT_ONCE * team_size()) {
    T stored[SPLITS_AT_ONCE][2];
    UNROLLED(i, SPLITS_AT_ONCE) {
      const index_t split = min(first + i * team_size(), splits - 1);
      load_vector(partials, (global_group(place) * splits + split) * 2, stored[i]);
    }
    UNROLLED(i, SPLITS_AT_ONCE) {
      const index_t start = min(first + i * team_size(), splits) * args.split_lines;
      const index_t lines = min(args.lines - min(start, args.lines), args.split_lines);
      moments = merged(moments, Moments(T(lines) * line_elements, stored[i][0], stored[i][1]));
    }
  }
  return merged_in_team(moments);
}

void main() {
  const Place place = find_place();
  index_t line = place.first_line;
  load_tile(place, line);
  load_parameters(place, line);
  share_statistics(place, merge_splits(place));
  for (;;) {
    store_tile(place, line);
    line += tile_lines();
    if (line >= place.end_line) return;
    load_tile(place, line);
    if (IS_PLANAR != 0) load_parameters(place, line);
  }
}
