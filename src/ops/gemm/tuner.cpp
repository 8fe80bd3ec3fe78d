#include "ops/gemm/tuner.h"

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "gpu/base/settings.h"
#include "gpu/compiler/parallel.h"
#include "gpu/launch/graph_capture.h"
#include "ops/gemm/choice.h"
#include "ops/gemm/policy.h"
#include "ops/gemm/trial.h"

namespace pumice::ops {
namespace {

using CacheValue = gpu::AutotuneCache::Value;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxCandidates = 24;
constexpr size_t kFinalists = 4;
constexpr int kFinalRounds = 3;
constexpr int kRuns = 3;
constexpr std::chrono::milliseconds kLongestWarmUp{500};
constexpr size_t kRecents = 1024;

// A smaller gain over the default may be noise.
constexpr double kMinGain = 1.03;

void add_view(gpu::AutotuneKey& key, const View& view) {
  key.add(static_cast<int64_t>(view.dtype))
      .add(static_cast<int64_t>(view.data.offset() % 16))
      .add(view.sizes)
      .add(view.strides);
}

gpu::AutotuneKey cache_key_of(const Product& product, bool is_in_graph) {
  gpu::AutotuneKey key("tiling");
  for (const Factor* factor : {&product.a, &product.b}) {
    add_view(key, factor->view);
    if (const std::optional<Patches>& patches = factor->patches) {
      key.add(patches->window).add(patches->stride).add(patches->is_transposed);
    }
  }
  add_view(key, product.out.view);
  return key.add(product.quantization.has_value())
      .add(product.out.epilogue.column_scales.has_value())
      .add(product.allows_bfloat16_pairs)
      .add(is_in_graph);
}

CacheValue cache_value_of(const Tiling& tiling) {
  return {static_cast<int64_t>(tiling.kernel),
          tiling.threads,
          tiling.rows,
          tiling.columns,
          tiling.depth,
          tiling.part_rows,
          tiling.part_columns,
          tiling.layers,
          tiling.is_pipelined,
          tiling.splits};
}

// Another build may have kept a tiling that this one does not offer.
std::optional<Tiling> find_kept(Device& device, const Product& product, gpu::AutotuneKey key) {
  const std::optional<CacheValue> value = device.autotune_cache().find(key);
  if (!value) return std::nullopt;
  std::vector<Tiling> offered = list_tilings(device, product);
  offered.push_back(choose_general_tiling(device, product));
  const auto found = std::ranges::find(offered, *value, cache_value_of);
  return found != offered.end() ? std::optional(*found) : std::nullopt;
}

std::string describe(const Product& product) {
  const Output& out = product.out;
  return concat(product.has_patches() ? "convolution " : "matmul ",
                out.batches() > 1 ? concat(out.batches(), 'x') : "", out.rows(), 'x', out.columns(),
                'x', product.depth, ' ', name_of(product.dtype()));
}

struct Timed {
  Tiling tiling;
  double microseconds;
};

// The default comes first.
std::vector<Tiling> find_candidates(Device& device, const Product& product) {
  std::vector<Tiling> candidates{choose_tiling(device, product)};
  for (const Tiling& tiling : list_tilings(device, product)) {
    if (tiling != candidates[0]) candidates.push_back(tiling);
    if (candidates.size() == kMaxCandidates) break;
  }
  return candidates;
}

// Drops those, after the first, that the driver refuses.
void compile(Device& device, const Product& product, std::vector<Tiling>& candidates) {
  std::vector<std::string> refusals(candidates.size());
  gpu::compile_in_parallel(device, candidates.size(), [&](size_t i) {
    try {
      resources_of(device, product, candidates[i]);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      if (i == 0) throw;
      refusals[i] = error.what();
    }
  });
  for (size_t i = candidates.size(); i-- > 0;) {
    if (refusals[i].empty()) continue;
    warn(concat("tuning passes over ", describe(candidates[i]), ": ", refusals[i]));
    candidates.erase(candidates.begin() + static_cast<ptrdiff_t>(i));
  }
}

// A GPU that has idled, as it does while kernels compile, is slow to raise its clock again.
void warm_up(const Trial& trial, const Tiling& tiling, Clock::duration idled) {
  const Clock::time_point end = Clock::now() + std::min<Clock::duration>(2 * idled, kLongestWarmUp);
  while (Clock::now() < end) trial.microseconds(tiling, kRuns);
}

// The fastest first. The default is always among them.
std::vector<Timed> find_finalists(const Trial& trial, const std::vector<Tiling>& candidates) {
  std::vector<Timed> timed;
  for (const Tiling& tiling : candidates) {
    if (trial.is_right(tiling)) {
      timed.push_back({tiling, trial.microseconds(tiling, kRuns)});
    } else {
      warn(concat(describe(tiling), " gives a wrong ", describe(trial.product()),
                  " with this driver, so tuning passes it over"));
    }
  }
  std::ranges::sort(timed, {}, &Timed::microseconds);
  std::vector<Timed> finalists;
  for (const Timed& one : timed) {
    if (finalists.size() < kFinalists || one.tiling == candidates[0]) finalists.push_back(one);
  }
  // They take turns, so that a change in the GPU's clock favours none.
  for (int round = 0; round < kFinalRounds; ++round) {
    for (Timed& one : finalists) {
      one.microseconds = std::min(one.microseconds, trial.microseconds(one.tiling, kRuns));
    }
  }
  std::ranges::sort(finalists, {}, &Timed::microseconds);
  return finalists;
}

Tiling tune(Device& device, const Product& original) {
  const gpu::GraphCapture::Pause pause;
  const Trial trial(device, original);
  const Product& product = trial.product();
  std::vector<Tiling> candidates = find_candidates(device, product);
  const Clock::time_point start = Clock::now();
  compile(device, product, candidates);
  if (device.info().kind != gpu::DeviceKind::kSoftware) {
    warm_up(trial, candidates[0], Clock::now() - start);
  }
  const std::vector<Timed> finalists = find_finalists(trial, candidates);
  if (finalists.empty()) return choose_general_tiling(device, product);

  const auto usual = std::ranges::find(finalists, candidates[0], &Timed::tiling);
  const double gain =
      usual != finalists.end() ? usual->microseconds / finalists[0].microseconds : 0;
  const bool keeps_default = gain > 0 && gain < kMinGain;
  const Timed& chosen = keeps_default ? *usual : finalists[0];
  const int64_t registers = resources_of(device, product, chosen.tiling).registers;
  std::cerr << concat(
      "pumice: tuned ", describe(product), ": ", describe(chosen.tiling), " of ", candidates.size(),
      " candidates, ", registers > 0 ? concat(registers, " registers, ") : "", std::fixed,
      std::setprecision(1), chosen.microseconds, " us",
      gain >= kMinGain ? concat(", ", std::lround(100 * gain - 100), "% faster\n") : "\n");
  return chosen.tiling;
}

Tiling tune_and_keep(Device& device, const Product& product, gpu::AutotuneKey key) {
  if (!device.capabilities().timestamps) {
    fail("this Vulkan device cannot time its work, so it cannot be tuned");
  }
  try {
    const Tiling tiling = tune(device, product);
    device.autotune_cache().store(key, cache_value_of(tiling));
    return tiling;
  } catch (const OutOfMemory&) {
    warn(concat("there is too little memory to tune ", describe(product)));
    return choose_tiling(device, product);
  }
}

}  // namespace

Tiling find_tiling(Device& device, const Product& product) {
  // Choosing takes several times as long as launching.
  struct Recent {
    uint64_t hash;
    Tiling tiling;
    bool needs_no_tuning;
  };
  thread_local std::vector<Recent> recents(kRecents);

  const bool is_in_graph = gpu::GraphCapture::current() != nullptr;
  const bool tunes = (gpu::settings().tune || GemmPolicy::current().tunes) && product.depth > 0;
  const gpu::AutotuneKey key = cache_key_of(product, is_in_graph);
  const uint64_t hash = key.hash() ^ device.autotune_cache().identity();
  Recent& recent = recents[hash % kRecents];
  if (recent.hash == hash && (recent.needs_no_tuning || !tunes)) return recent.tiling;
  if (product.dtype() == DType::kFloat16 || product.dtype() == DType::kBFloat16 ||
      product.allows_bfloat16_pairs) {
    device.settle(gpu::Tier::kCooperativeMatrix);
  }
  const std::optional<Tiling> kept = find_kept(device, product, key);
  const Tiling tiling = kept    ? *kept
                        : tunes ? tune_and_keep(device, product, key)
                                : choose_tiling(device, product);
  recent = {hash, tiling, kept || tunes};
  return tiling;
}

}  // namespace pumice::ops
