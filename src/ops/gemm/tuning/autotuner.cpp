#include "ops/gemm/tuning/autotuner.h"

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "gpu/base/settings.h"
#include "gpu/compiler/parallel.h"
#include "gpu/launch/graph_capture.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/policy.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/gemm/tuning/testbed.h"
#include "system/process.h"

namespace pumice::ops {
namespace {

using CacheValue = gpu::AutotuneCache::Value;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxCandidates = 24;
constexpr size_t kFinalists = 4;
constexpr int kFinalRounds = 3;
constexpr int kRuns = 3;
constexpr std::chrono::milliseconds kMaxWarmUp{500};
constexpr size_t kRecents = 1024;

// A smaller gain over the heuristic's choice may be noise.
constexpr double kMinGain = 1.03;

void add_view(gpu::AutotuneKey& key, const View& view) {
  key.add(static_cast<int64_t>(view.dtype))
      .add(static_cast<int64_t>(view.data.offset() % 16))
      .add(view.sizes)
      .add(view.strides);
}

gpu::AutotuneKey cache_key_of(const Gemm& gemm, bool is_in_graph) {
  gpu::AutotuneKey key("tiling");
  for (const GemmOperand* operand : {&gemm.a, &gemm.b}) {
    add_view(key, operand->view);
    if (const std::optional<Im2col>& im2col = operand->im2col) {
      key.add(im2col->window).add(im2col->stride).add(im2col->is_transposed);
      // Padding and dilation decide this, and with it which tiles are valid.
      key.add(static_cast<int64_t>(choose_load_mode(*operand)));
    }
  }
  add_view(key, gemm.out.view);
  if (gemm.grouping) key.add(static_cast<int64_t>(gemm.grouping->kind));
  if (const std::optional<Quantization>& quantization = gemm.b.quantization) {
    for (const char letter : quantization->format->name) key.add(letter);
    for (const View& scales : quantization->scales) add_view(key, scales);
    key.add(quantization->shape).add(gemm.b.is_transposed);
  }
  return key.add(gemm.out.epilogue.column_scales.has_value())
      .add(gemm.allows_bf16x3)
      .add(gemm.allows_float16_sums)
      .add(is_in_graph);
}

CacheValue cache_value_of(const GemmConfig& config) {
  return {static_cast<int64_t>(config.kernel),
          config.threads,
          config.tile_m,
          config.tile_n,
          config.tile_k,
          config.subtile_m,
          config.subtile_n,
          config.k_slices,
          config.is_pipelined,
          config.split_k,
          static_cast<int64_t>(config.arithmetic),
          static_cast<int64_t>(config.staging)};
}

// Another build may have cached a config that this one does not offer; that counts as a miss.
std::optional<GemmConfig> find_cached(Device& device, const Gemm& gemm, gpu::AutotuneKey key) {
  const std::optional<CacheValue> value = device.autotune_cache().find(key);
  if (!value) return std::nullopt;
  std::vector<GemmConfig> offered = list_gemm_configs(device, gemm);
  offered.push_back(choose_fma_config(device, gemm));
  const auto found = std::ranges::find(offered, *value, cache_value_of);
  return found != offered.end() ? std::optional(*found) : std::nullopt;
}

std::string describe(const Gemm& gemm) {
  const Output& out = gemm.out;
  return concat(gemm.has_im2col() ? "convolution " : "matmul ",
                out.batches() > 1 ? concat(out.batches(), 'x') : "", out.m(), 'x', out.n(), 'x',
                gemm.k, ' ', name_of(gemm.dtype()));
}

struct Timed {
  GemmConfig config;
  double microseconds;
};

// The heuristic's choice comes first.
std::vector<GemmConfig> find_candidates(Device& device, const Gemm& gemm) {
  std::vector<GemmConfig> candidates{choose_gemm_config(device, gemm)};
  for (const GemmConfig& config : list_gemm_configs(device, gemm)) {
    if (config != candidates[0]) candidates.push_back(config);
    if (candidates.size() == kMaxCandidates) break;
  }
  return candidates;
}

// Compiles the candidates, and drops those that the driver refuses. A refusal of the first throws.
void compile(Device& device, const Gemm& gemm, std::vector<GemmConfig>& candidates) {
  std::vector<std::string> refusals(candidates.size());
  gpu::compile_in_parallel(device, candidates.size(), [&](size_t i) {
    try {
      resources_of(device, gemm, candidates[i]);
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
void warm_up(const GemmTestbed& testbed, const GemmConfig& config, Clock::duration idled) {
  const Clock::time_point end = Clock::now() + std::min<Clock::duration>(2 * idled, kMaxWarmUp);
  while (Clock::now() < end) testbed.microseconds(config, kRuns);
}

// Returns the fastest correct candidates, best first, and the heuristic's choice if it is correct.
std::vector<Timed> find_finalists(const GemmTestbed& testbed,
                                  const std::vector<GemmConfig>& candidates) {
  std::vector<Timed> timed;
  for (const GemmConfig& config : candidates) {
    if (testbed.is_correct(config)) {
      timed.push_back({config, testbed.microseconds(config, kRuns)});
    } else {
      warn(concat(describe(config), " gives a wrong ", describe(testbed.gemm()),
                  " with this driver, so tuning passes it over"));
    }
  }
  std::ranges::sort(timed, {}, &Timed::microseconds);
  std::vector<Timed> finalists;
  for (const Timed& one : timed) {
    if (finalists.size() < kFinalists || one.config == candidates[0]) finalists.push_back(one);
  }
  // They take turns, so that a change in the GPU's clock favours none.
  for (int round = 0; round < kFinalRounds; ++round) {
    for (Timed& one : finalists) {
      one.microseconds = std::min(one.microseconds, testbed.microseconds(one.config, kRuns));
    }
  }
  std::ranges::sort(finalists, {}, &Timed::microseconds);
  return finalists;
}

GemmConfig tune(Device& device, const Gemm& original) {
  const gpu::GraphCapture::Pause pause;
  // The caller's faults are not to surface at these waits.
  const gpu::FaultOwnerScope apart(gpu::new_fault_owner());
  const GemmTestbed testbed(device, original);
  const Gemm& gemm = testbed.gemm();
  std::vector<GemmConfig> candidates = find_candidates(device, gemm);
  const Clock::time_point start = Clock::now();
  compile(device, gemm, candidates);
  if (device.info().kind != gpu::DeviceKind::kSoftware) {
    warm_up(testbed, candidates[0], Clock::now() - start);
  }
  const std::vector<Timed> finalists = find_finalists(testbed, candidates);
  if (finalists.empty()) return choose_fma_config(device, gemm);

  const auto by_heuristic = std::ranges::find(finalists, candidates[0], &Timed::config);
  const double gain =
      by_heuristic != finalists.end() ? by_heuristic->microseconds / finalists[0].microseconds : 0;
  const bool keeps_default = gain > 0 && gain < kMinGain;
  const Timed& chosen = keeps_default ? *by_heuristic : finalists[0];
  const int64_t registers = resources_of(device, gemm, chosen.config).registers;
  std::cerr << concat(
      "pumice: tuned ", describe(gemm), ": ", describe(chosen.config), " of ", candidates.size(),
      " candidates, ", registers > 0 ? concat(registers, " registers, ") : "", std::fixed,
      std::setprecision(1), chosen.microseconds, " us",
      gain >= kMinGain ? concat(", ", std::lround(100 * gain - 100), "% faster\n") : "\n");
  return chosen.config;
}

GemmConfig tune_and_cache(Device& device, const Gemm& gemm, gpu::AutotuneKey key) {
  if (!device.capabilities().timestamps) {
    fail("this Vulkan device cannot time its work, so it cannot be tuned");
  }
  try {
    const GemmConfig config = tune(device, gemm);
    device.autotune_cache().store(key, cache_value_of(config));
    return config;
  } catch (const OutOfMemory&) {
    warn(concat("there is too little memory to tune ", describe(gemm)));
    return choose_gemm_config(device, gemm);
  }
}

}  // namespace

GemmConfig find_gemm_config(Device& device, const Gemm& gemm) {
  // Choosing a config takes several times as long as a launch, so each thread memoizes it.
  struct Recent {
    uint64_t hash;
    GemmConfig config;
    bool needs_no_tuning;
  };
  auto& recents = system::per_thread<std::vector<Recent>>(kRecents);

  const bool is_in_graph = gpu::GraphCapture::current() != nullptr;
  // A grouped GEMM's time depends on its groups, which the next call changes.
  const bool tunes =
      (gpu::settings().tune || GemmPolicy::current().tunes) && gemm.k > 0 && !gemm.grouping;
  const gpu::AutotuneKey key = cache_key_of(gemm, is_in_graph);
  const uint64_t hash = key.hash() ^ device.autotune_cache().identity();
  Recent& recent = recents[hash % kRecents];
  if (recent.hash == hash && (recent.needs_no_tuning || !tunes)) return recent.config;
  if (gemm.dtype() == DType::kFloat16 || gemm.dtype() == DType::kBFloat16 || gemm.allows_bf16x3) {
    device.settle(gpu::Tier::kCooperativeMatrix);
  }
  if (gemm.is_int8()) device.settle(gpu::Tier::kInt8Matrices);
  const std::optional<GemmConfig> cached = find_cached(device, gemm, key);
  // A plan keeps its choice, so only an eager call goes ahead of the compiler.
  const GemmChoice choice = cached        ? GemmChoice{*cached}
                            : tunes       ? GemmChoice{tune_and_cache(device, gemm, key)}
                            : is_in_graph ? GemmChoice{choose_gemm_config(device, gemm)}
                                          : choose_gemm_config_at_once(device, gemm);
  if (choice.is_final) recent = {hash, choice.config, cached || tunes};
  return choice.config;
}

}  // namespace pumice::ops
