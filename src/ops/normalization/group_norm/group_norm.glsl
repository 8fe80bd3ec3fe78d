// Maps threads to channels in the middle passes of group norm. A team of threads takes each group
// of each sample as a row (see rows.h). Its elements are the channels' statistics, in `firsts` and
// `seconds`.
#include "ops/core/math/math.glsl"
#include "ops/normalization/norm.glsl"
#include "ops/core/row_mapping/team_sum.glsl"

// Loops over a thread's channels. `entry` is the channel's index among those of all samples.
#define EACH_CHANNEL(channel, entry, work)                                                     \
  for (index_t entry = work.row * args.row_length + work.first, channel = first_channel(work); \
       entry < (work.row + 1) * args.row_length; entry += step_length(), channel += step_length())

index_t first_channel(ThreadWork work) {
  index_t row = work.row;
  return take_remainder(row, args.groups) * args.row_length + work.first;
}

T weight_at(index_t channel) {
#ifdef weight_DTYPE
  return load_1d(weight, channel);
#else
  return T(1);
#endif
}
