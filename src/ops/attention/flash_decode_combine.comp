// The combine step of flash-decoding: merges the partial results of flash_decode.comp's KV splits,
// each weighted by its share of the softmax's row sum. The order is fixed, so the result is
// deterministic. A thread computes one element.
#include "ops/attention/online_softmax.glsl"
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  index_t query = thread_index();
  const index_t dim = take_remainder(query, args.sizes[0]);
  const index_t first = query * args.splits;

  float row_max = LOWEST_FINITE;
  for (index_t split = first; split < first + args.splits; ++split) {
    row_max = max(row_max, load(statistics, 2 * split));
  }
  float row_sum = 0, sum = 0;
  for (index_t split = first; split < first + args.splits; ++split) {
    const float weight =
        shifted_exp(load(statistics, 2 * split), row_max) * load(statistics, 2 * split + 1);
    row_sum += weight;
    sum += weight * load(partial_results, split * args.sizes[0].value + dim);
  }

  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(offset, coordinates, args.dst_strides);
  store(dst, offset, sum * normaliser_of(row_sum));
  if (dim == 0) store(logsumexp, query, logsumexp_of(row_sum, row_max));
}
