#include "ops/self_test/tier_timing.h"

#include <deque>
#include <limits>
#include <memory>
#include <numeric>

#include "gpu/memory/transfer.h"
#include "ops/attention/attention.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

using gpu::Tier;

constexpr int kRuns = 5;

using Work = std::function<void()>;

// Each workload grows with the device: it fills every compute unit, yet is short enough to run
// between two turns of another program.
class Workloads {
 public:
  explicit Workloads(Device& device)
      : device_(device), units_(device.capabilities().compute_units) {}

  Work prepare(Tier tier) {
    if (tier == Tier::kFloat16) return convert_float16();
    if (tier == Tier::kSubgroups) return sum_rows();
    if (tier == Tier::kFloatAtomics) return scatter_sums();
    if (tier == Tier::kFragmentLayout) return attend_once();
    return multiply(tier);
  }

 private:
  Work convert_float16() {
    const View wide = ones(DType::kFloat32, {units_ << 15});
    const View narrow = allocate(DType::kFloat16, wide.sizes);
    return [=, this] { copy(device_, wide, narrow); };
  }

  Work sum_rows() {
    const View rows = ones(DType::kFloat32, {32 * units_, 1000});
    const View sums = allocate(DType::kFloat32, {rows.sizes[0]});
    return [=, this] {
      reduce(device_, reduction("sum"), DType::kFloat32, rows, DimSet().set(1), {sums});
    };
  }

  // Eight elements meet at each place.
  Work scatter_sums() {
    const View table = ones(DType::kFloat32, {units_ << 9});
    std::vector<int64_t> numbers(8 * table.count());
    std::iota(numbers.begin(), numbers.end(), 0);
    for (int64_t& number : numbers) number /= 8;
    const View places = allocate(DType::kInt64, {std::ssize(numbers)});
    gpu::upload(device_, numbers.data(), gpu::Array(places).range);
    const View values = ones(DType::kFloat32, places.sizes);
    return [=, this] {
      scatter(device_, table, Selection::of_elements({places, 0}), values,
              {.combine = Combine::kSum});
    };
  }

  Work multiply(Tier tier) {
    constexpr int64_t kN = 1024;
    constexpr int64_t kK = 512;
    const int64_t m = round_up(32 * units_, int64_t{128});
    const bool is_int8 = tier == Tier::kInt8Dot || tier == Tier::kInt8Matrices;
    const DType dtype = is_int8 ? DType::kInt8 : DType::kFloat16;
    const Gemm gemm{{ones(dtype, {1, m, kK})},
                    {ones(dtype, {1, kN, kK})},
                    kK,
                    {allocate(is_int8 ? DType::kInt32 : dtype, {1, m, kN})}};
    const GemmConfig config = tier == Tier::kFloat16Dot || tier == Tier::kInt8Dot
                                  ? choose_fma_config(device_, gemm)
                                  : choose_gemm_config_at_once(device_, gemm).config;
    return [=, this] { launch_gemm(device_, gemm, config); };
  }

  Work attend_once() {
    const View input = ones(DType::kFloat16, {1, divide_up(units_, int64_t{2}), 512, 64});
    const Attention attention{.query = input, .key = input, .value = input, .scale = 0.125};
    const AttentionResult result{allocate(DType::kFloat16, input.sizes),
                                 allocate(DType::kFloat32, {1, input.sizes[1], input.sizes[2]})};
    return [=, this] { attend(device_, attention, result); };
  }

  View allocate(DType dtype, const Dims& sizes) {
    return memory_.emplace_back(device_, dtype, sizes).view();
  }

  View ones(DType dtype, const Dims& sizes) {
    const View view = allocate(dtype, sizes);
    fill(device_, view, 1);
    return view;
  }

  Device& device_;
  int64_t units_;
  std::deque<Scratch> memory_;
};

}  // namespace

double seconds_of(Device& device, const std::function<void()>& work) {
  if (!device.capabilities().timestamps) return 0;
  work();  // wakes the GPU, and fills its caches
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kRuns; ++run) {
    double microseconds = 0;
    for (const gpu::LogEntry& entry : device.stream().log_of(work)) {
      microseconds += entry.microseconds;
    }
    least = std::min(least, microseconds);
  }
  return least * 1e-6;
}

std::function<void()> prepare_tier_workload(Device& device, Tier tier) {
  try {
    const auto memory = std::make_shared<Workloads>(device);
    const Work work = memory->prepare(tier);
    work();
    return [memory, work] { work(); };
  } catch (const OutOfMemory&) {
    return nullptr;
  }
}

}  // namespace pumice::ops
