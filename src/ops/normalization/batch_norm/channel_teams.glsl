// Maps threads to channels: one thread each, or a team where there are partial results to merge.
#ifdef partials_DTYPE
// Teams follow local_index(), as their shuffles do. A spare team repeats the last channel.
index_t own_team() { return (group_index() * THREADS + local_index()) >> args.team_bits; }
index_t own_channel() { return min(own_team(), args.channels - 1); }

uint team_rank() { return local_index() & ((1u << args.team_bits) - 1); }
bool leads_a_channel() { return team_rank() == 0 && own_team() < args.channels; }

#define EACH_SPLIT(split) \
  for (index_t split = team_rank(); split < args.splits; split += 1u << args.team_bits)

T[4] partial_of(index_t split) {
  T partial[4];
  load_vector(partials, (own_channel() * args.splits + split) * 4, partial);
  return partial;
}
#else
index_t own_channel() { return thread_index(); }
bool leads_a_channel() { return thread_index() < args.channels; }
#endif
