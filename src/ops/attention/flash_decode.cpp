#include "ops/attention/flash_decode.h"

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/attention/flex/blocks.h"
#include "ops/attention/flex/function_source.h"
#include "ops/attention/key_spans.h"
#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

// Queries share no loads: each reads the whole KV cache, which pays only for a few of them.
constexpr int64_t kMaxQueries = 8;

constexpr int64_t kThreadsPerKey = 8;  // together they load 128 bytes of a key at once
constexpr int64_t kSubgroups = 8;
constexpr int64_t kMaxThreads = 256;  // more would leave each too few of an Adreno's registers
constexpr int64_t kHeadDimMultiple = 32;
constexpr int64_t kVectorsInFlight = 8;  // key loads per thread, and as many value loads
constexpr int64_t kMaxSteps = 4;
constexpr int64_t kSpareRegisters = 32;

constexpr int64_t kMaxHeads = 4;
constexpr int64_t kMaxStepsOfSeveralHeads =
    2;  // longer code costs a short cache more than it saves
constexpr int64_t kCombineSteps = 8;

// Split-KV needs a second dispatch to combine the splits, which does not pay for a short cache.
constexpr int64_t kMaxUnsplitKeys = 1024;
constexpr int64_t kMaxSplits = 32;
constexpr int64_t kRowsPerUnit = 4;

struct DecodeTiling {
  int64_t heads;  // query heads that share each load of a key
  int64_t threads_per_key;
  int64_t steps;  // 0 if the head is too wide for the device
};

DecodeTiling tiling_for(const Device& device, const Attention& attention, int64_t heads) {
  const gpu::Budget budget(device);
  const int64_t width = max_vector_width(attention.query.dtype);
  const int64_t vectors = padded_head_dim(attention, kHeadDimMultiple) / width;
  const int64_t spare = kSpareRegisters + flex_registers(attention);
  const int64_t fewest =
      heads > 1 ? std::max(power_of_two_within(vectors), kThreadsPerKey) : kThreadsPerKey;
  for (int64_t threads = std::min(fewest, budget.lanes()); threads <= budget.lanes();
       threads *= 2) {
    // A thread keeps its share of each query and of its accumulators. A step adds a key and a
    // value, and with several, the query stays decoded. With several heads, everything does.
    const int64_t own = divide_up(vectors, threads);
    const int64_t words = own * (heads > 1 ? width : 4);
    const int64_t left = budget.registers() - spare - heads * own * width - 2 * (heads - 1);
    const int64_t step = 2 * words + 4;
    const int64_t steps =
        left < heads * words + step ? 0 : std::max<int64_t>((left - heads * own * width) / step, 1);
    const int64_t shared_bytes = kSubgroups * heads * (own * threads * width + 2) * 4;
    if (steps > 0 && shared_bytes <= device.capabilities().shared_bytes) {
      return {heads, threads,
              std::min({steps, heads > 1 ? kMaxStepsOfSeveralHeads : kMaxSteps,
                        std::max<int64_t>(kVectorsInFlight / own, 1)})};
    }
  }
  return {heads, 0, 0};
}

int64_t count_rows(const Attention& attention) {
  return attention.batches() * attention.heads() * attention.queries();
}

// Past the short caches this does not depend on the length, and so nor does the scratch.
int64_t count_splits(const Device& device, const Attention& attention) {
  if (attention.keys() <= kMaxUnsplitKeys) return 1;
  return std::clamp<int64_t>(
      kRowsPerUnit * device.capabilities().compute_units / count_rows(attention), 1, kMaxSplits);
}

// Heads go together as far as the registers allow, while most compute units get a workgroup.
DecodeTiling choose_tiling(const Device& device, const Attention& attention) {
  const int64_t group = attention.heads() / attention.key.sizes[1];
  const bool share_mask = attention.flex != nullptr
                              ? attention.flex->block_states.sizes[1] == 1
                              : !attention.mask || attention.mask->strides[1] == 0;
  for (int64_t heads = share_mask ? kMaxHeads : 1; heads > 1; --heads) {
    const int64_t groups = count_rows(attention) / heads * count_splits(device, attention);
    if (group % heads != 0 || 4 * groups < 3 * device.capabilities().compute_units) continue;
    if (const DecodeTiling tiling = tiling_for(device, attention, heads); tiling.steps > 0)
      return tiling;
  }
  return tiling_for(device, attention, 1);
}

// `out` has a row for each split of each query. With several splits, `statistics` gets each one's
// row max and row sum. With one, it gets the logsumexp.
void run_splits(Device& device, const Attention& attention, int64_t splits, const View& out,
                const View& statistics) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const DecodeTiling tiling = choose_tiling(device, attention);
  Launch launch(device, "ops/attention/flash_decode.comp");
  launch.label(attention.flex != nullptr ? gpu::Name("attention_flex_decode") : "attention_decode")
      .use_subgroups()
      .threads(
          std::min({kSubgroups * capabilities.subgroup_size, kMaxThreads, capabilities.threads}))
      .define("THREADS_PER_KEY", tiling.threads_per_key)
      .define("HEADS", tiling.heads)
      .define("STEPS", tiling.steps)
      .compute_in(attention.query.dtype);
  bind_operands(device, launch, attention, padded_head_dim(attention, kHeadDimMultiple),
                max_vector_width(attention.query.dtype));
  if (attention.mask) launch.allow_fusion();
  bind_key_spans(launch, attention);
  if (attention.flex != nullptr) {
    bind_block_states(launch, *attention.flex);
    bind_flex_functions(launch, *attention.flex, AttentionPass::kForward, attention.scores());
  }
  launch.write("dst", out)
      .write(splits > 1 ? gpu::Name("statistics") : "logsumexp", statistics)
      .set_indices("dst_strides", out.strides)
      .set_index("splits", splits)
      .arithmetic(2 * score_gemm_flops(attention))
      .run_groups(out.count() / out.sizes[3] / tiling.heads);
}

}  // namespace

bool suits_flash_decode(Device& device, const Attention& attention) {
  return attention.queries() <= kMaxQueries && attention.dropout == 0 &&
         (attention.flex == nullptr || !attention.flex->max_scores) &&
         device.has(gpu::Tier::kSubgroups) && choose_tiling(device, attention).steps > 0;
}

void flash_decode(Device& device, const Attention& attention, const AttentionResult& result) {
  const View& out = result.output;
  const int64_t splits = count_splits(device, attention);
  if (splits == 1) return run_splits(device, attention, 1, out, result.logsumexp);

  const Dims sizes{out.sizes[0], out.sizes[1], out.sizes[2] * splits, out.sizes[3]};
  const Scratch partial_results(device, DType::kFloat32, sizes);
  const Scratch statistics(device, DType::kFloat32, {result.logsumexp.count(), splits, 2});
  run_splits(device, attention, splits, partial_results.view(), statistics.view());
  Launch combine(device, "ops/attention/flash_decode_combine.comp");
  if (attention.flex != nullptr) combine.define("IS_FLEX", 1);
  combine.label("attention_join_splits")
      .define("STEPS", kCombineSteps)
      .read("partial_results", partial_results.view())
      .read("statistics", statistics.view())
      .write("dst", out)
      .write("logsumexp", result.logsumexp)
      .set_indices("dst_strides", out.strides.reversed())
      .set_divisors("sizes", out.sizes.reversed())
      .set_index("splits", splits)
      .set_index("count", out.count())
      .run_threads(out.count());
}

}  // namespace pumice::ops
