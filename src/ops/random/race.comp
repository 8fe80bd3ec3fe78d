// Draws one category from each row of weights: the one with the largest weight / Exp(1). In the
// first pass, a team finds the leader of its split of a row. The second finds the winner of those.
#include "ops/random/philox.glsl"
#include "ops/random/variates.glsl"

struct Entrant {
  T key;
  uint category;
};

// Of equal keys the first wins, as in a stable sort.
Entrant leader_of(Entrant a, Entrant b) {
  if (a.key > b.key || (a.key == b.key && a.category < b.category)) return a;
  return b;
}

#define TEAM_FUNCTION leader_of_team
#define TEAM_STATE Entrant
#define TEAM_COMBINE leader_of
#define TEAM_SHUFFLE(state, mask) \
  Entrant(shuffle_xor(state.key, mask), shuffle_xor(state.category, mask))
#include "ops/core/row_mapping/team_reduce.glsl"

#if IS_FIRST
// It draws the same number for a category as exponential_race does.
Entrant entrant_at(index_t row, index_t position) {
  const T weight = load(weights, row * args.strides[0] + position * args.strides[1]);
  if (!(weight >= 0) || isinf(weight)) report(0, 0);
  const uint64_t block = uint64_t(row) * args.row_length + position;
  const Word word = word_of(philox(args.philox_seed, args.philox_offset, block), 0);
  return Entrant(weight / unit_exponential(word), uint(position));
}

void finish(ThreadWork work, Entrant leader) {
  store(keys, work.row * args.splits + work.split, leader.key);
  store(categories, work.row * args.splits + work.split, leader.category);
}
#else
Entrant entrant_at(index_t row, index_t position) {
  const index_t offset = row * args.row_length + position;
  return Entrant(load(keys, offset), load(categories, offset));
}

void finish(ThreadWork work, Entrant winner) {
  if (!(winner.key > 0)) report(0, 0);
  store(dst, work.row * args.dst_stride, winner.category);
}
#endif

void main() {
  const ThreadWork work = thread_work();
  Entrant leader = Entrant(T_LOWEST, 0);
  for (index_t position = work.first; position < args.row_length; position += tile_stride()) {
    leader = leader_of(entrant_at(work.row, position), leader);
  }
  leader = leader_of_team(leader);
  if (work.is_leader && !work.is_padding) finish(work, leader);
}
