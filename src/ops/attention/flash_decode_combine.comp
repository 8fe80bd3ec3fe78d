// Joins the results of decode.comp's splits, in a fixed order. A thread makes one element.
#include "ops/attention/online_softmax.glsl"
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  index_t query = thread_index();
  const index_t place = take_remainder(query, args.sizes[0]);
  const index_t first = query * args.splits;

  float peak = LOWEST_FINITE;
  for (index_t part = first; part < first + args.splits; ++part) {
    peak = max(peak, load(statistics, 2 * part));
  }
  float total = 0, sum = 0;
  for (index_t part = first; part < first + args.splits; ++part) {
    const float weight =
        weight_of(load(statistics, 2 * part), peak) * load(statistics, 2 * part + 1);
    total += weight;
    sum += weight * load(parts, part * args.sizes[0].value + place);
  }

  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(offset, coordinates, args.dst_strides);
  store(dst, offset, sum * normaliser_of(total));
  if (place == 0) store(logsumexp, query, log_sum_of(total, peak));
}
