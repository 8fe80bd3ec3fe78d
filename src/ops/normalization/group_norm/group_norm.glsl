// What the shaders that join a group's channels share. A team of threads takes each group of each
// sample as a row (see reduce/rows.glsl), whose elements are the entries of `firsts` and `seconds`.
#include "ops/core/math/math.glsl"
#include "ops/normalization/norm.glsl"
#include "ops/core/rows/team_sum.glsl"

// A thread's channels, and their places in the tables.
#define EACH_CHANNEL(channel, entry, share)                                                       \
  for (index_t entry = share.row * args.row_length + share.first, channel = first_channel(share); \
       entry < (share.row + 1) * args.row_length;                                                 \
       entry += step_length(), channel += step_length())

index_t first_channel(Share share) {
  index_t row = share.row;
  return take_remainder(row, args.groups) * args.row_length + share.first;
}

T weight_at(index_t channel) {
#ifdef weight_DTYPE
  return load_entry(weight, channel);
#else
  return T(1);
#endif
}
