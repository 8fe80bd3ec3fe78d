// The combine step of flash-decoding: merges the partial results of flash_decode.comp's KV splits,
// each weighted by its share of the softmax's row sum. The order is fixed, so the result is
// deterministic. A thread computes one element, with the loads of STEPS splits in flight.
#include "ops/attention/online_softmax.glsl"
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  index_t query = thread_index();
  const index_t dim = take_remainder(query, args.sizes[0]);
  const index_t first = query * args.splits;

  float row_max = LOWEST_FINITE, row_sum = 0, sum = 0;
  for (index_t done = 0; done < args.splits; done += STEPS) {
    float statistic[STEPS][2], partial[STEPS];
    UNROLLED(step, STEPS) {
      const index_t split = first + min(done + step, args.splits - 1);
      load_vector(statistics, 2 * split, statistic[step]);
      partial[step] = load(partial_results, split * args.sizes[0].value + dim);
    }
    float new_max = row_max;
    UNROLLED(step, STEPS) new_max = max(new_max, statistic[step][0]);
    const float factor = shifted_exp(row_max, new_max);
    row_max = new_max;
    row_sum *= factor;
    sum *= factor;
    UNROLLED(step, STEPS) {
      // A split without keys has stored no result.
      const bool counts = done + step < args.splits && statistic[step][1] != 0;
      const float weight = shifted_exp(statistic[step][0], row_max) * statistic[step][1];
      row_sum += counts ? weight : 0;
      sum += counts ? weight * partial[step] : 0;
    }
  }

  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(offset, coordinates, args.dst_strides);
  store(dst, offset, sum * normaliser_of(row_sum));
  if (dim == 0) store(logsumexp, query, logsumexp_of(row_sum, row_max));
}
