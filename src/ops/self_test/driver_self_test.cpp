#include "ops/self_test/driver_self_test.h"

#include <cmath>
#include <deque>
#include <limits>
#include <random>

#include "gpu/device/quirks.h"
#include "gpu/memory/transfer.h"
#include "ops/attention/attention.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/kernels/gemm_skinny.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"
#include "ops/reduction/reduce/reduce.h"
#include "ops/reduction/scan/scan.h"
#include "ops/self_test/tier_timing.h"

namespace pumice::ops {
namespace {

using gpu::Tier;

// Attention rounds its weights, and RDNA 3's matrix units are not exact even on whole numbers.
constexpr float kMatrixTolerance = 0.02F;

class DriverSelfTest final : public gpu::SelfTest {
 public:
  DriverSelfTest(Device& device, Tier tier) : device_(device) {
    if (tier == Tier::kFloat16) convert_float16();
    if (tier == Tier::kSubgroups) sum_and_scan();
    if (tier == Tier::kFloatAtomics) scatter_sums();
    if (tier == Tier::kFloat16Dot) multiply_extremes();
    if (tier == Tier::kInt8Dot || tier == Tier::kInt8Matrices) multiply_int8();
    if (tier == Tier::kCooperativeMatrix) {
      multiply(DType::kFloat16, 72);
      if (device_.capabilities().bfloat16_matrix) multiply(DType::kBFloat16, 72);
    }
    if (tier == Tier::kFragmentLayout) multiply(DType::kFloat16, 20);
    if (tier == Tier::kCooperativeMatrix || tier == Tier::kFragmentLayout) {
      attend_once();
      tolerance_ = kMatrixTolerance;
    }
    // A software device emulates every tier, and keeps them so that they are tested.
    if (device.info().kind != gpu::DeviceKind::kSoftware && !device.quirks().is_software) {
      timed_work_ = prepare_tier_workload(device, tier);
    }
  }

  Result result() override {
    std::vector<float> numbers;
    for (const View& view : kept_) {
      const size_t start = numbers.size();
      numbers.resize(start + view.count());
      gpu::download(device_, gpu::Array(view).range, &numbers[start]);
    }
    return {numbers, tolerance_};
  }

  double seconds() override { return timed_work_ ? seconds_of(device_, timed_work_) : 0; }

 private:
  View allocate(DType dtype, const Dims& sizes) {
    return memory_.emplace_back(device_, dtype, sizes).view();
  }

  View cast(const View& view, DType dtype) {
    if (view.dtype == dtype) return view;
    const View result = allocate(dtype, view.sizes);
    copy(device_, view, result);
    return result;
  }

  View holding(const std::vector<float>& numbers, const Dims& sizes) {
    const View view = allocate(DType::kFloat32, sizes);
    gpu::upload(device_, numbers.data(), gpu::Array(view).range);
    return view;
  }

  // So small that their sums are exact in any order.
  View whole_numbers(DType dtype, const Dims& sizes, int lowest = -1, int highest = 1) {
    std::vector<float> numbers(sizes.product());
    for (float& number : numbers) {
      number = static_cast<float>(lowest + static_cast<int>(random_() % (highest - lowest + 1)));
    }
    return cast(holding(numbers, sizes), dtype);
  }

  void keep(const View& view) { kept_.push_back(cast(view, DType::kFloat32)); }

  // Ties and their neighbours, from below the denormals to beyond the largest number.
  void convert_float16() {
    std::vector<float> numbers{0, 65519, 65520, std::numeric_limits<float>::quiet_NaN()};
    for (int exponent = -26; exponent <= 16; ++exponent) {
      for (const float mantissa : {1.0F, 0x1.002p0F, -0x1.00201p0F, 0x1.006p0F}) {
        numbers.push_back(std::ldexp(mantissa, exponent));
      }
    }
    keep(cast(holding(numbers, {std::ssize(numbers)}), DType::kFloat16));
  }

  void sum_and_scan() {
    const View rows = whole_numbers(DType::kFloat32, {3, 1000}, -9, 9);
    const View sums = allocate(DType::kFloat32, {3});
    reduce(device_, reduction("sum"), DType::kFloat32, rows, DimSet().set(1), {sums});
    keep(sums);
    const View running = allocate(DType::kInt64, rows.sizes);
    scan(device_, kCumsum, rows, 1, running);
    keep(running);
  }

  void scatter_sums() {
    const View table = whole_numbers(DType::kFloat32, {7});
    const View places = whole_numbers(DType::kInt64, {5000}, 0, 6);
    scatter(device_, table, Selection::of_elements({places, 0}),
            whole_numbers(DType::kFloat32, places.sizes), {.combine = Combine::kSum});
    keep(table);
  }

  void multiply(DType dtype, int64_t m) {
    constexpr int64_t kN = 88;
    constexpr int64_t kK = 200;
    const Gemm gemm{{whole_numbers(dtype, {1, m, kK})},
                    {whole_numbers(dtype, {1, kN, kK})},
                    kK,
                    {allocate(dtype, {1, m, kN})}};
    // The heuristic would not choose the skinny kernel for so small a GEMM, so ask for it.
    const std::vector<GemmConfig> skinny = list_skinny_configs(device_, gemm);
    launch_gemm(device_, gemm, skinny.empty() ? choose_gemm_config(device_, gemm) : skinny[0]);
    keep(gemm.out.view);
  }

  // The last rows of A have a denormal, the largest number, an infinity and a NaN.
  void multiply_extremes() {
    constexpr int64_t kSide = 40;
    const View a = whole_numbers(DType::kFloat16, {1, kSide, kSide});
    const std::vector<float> extremes{0x1p-24F, 65504, std::numeric_limits<float>::infinity(),
                                      std::numeric_limits<float>::quiet_NaN()};
    const View last_rows = a.narrowed(1, kSide - 4, 4);
    fill(device_, last_rows, 0);
    copy(device_, holding(extremes, {1, 4}), last_rows.selected(2, 1));
    const Gemm gemm{{a},
                    {whole_numbers(DType::kFloat16, a.sizes)},
                    kSide,
                    {allocate(DType::kFloat16, a.sizes)}};
    launch_gemm(device_, gemm, choose_fma_config(device_, gemm));
    keep(gemm.out.view);
  }

  // Over the whole range, so that a wrong sign shows. float32 holds these sums exactly.
  void multiply_int8() {
    constexpr int64_t kM = 72;
    constexpr int64_t kN = 88;
    constexpr int64_t kK = 208;
    const Gemm gemm{{whole_numbers(DType::kInt8, {1, kM, kK}, -128, 127)},
                    {whole_numbers(DType::kInt8, {1, kN, kK}, -128, 127)},
                    kK,
                    {allocate(DType::kInt32, {1, kM, kN})}};
    launch_gemm(device_, gemm, choose_gemm_config(device_, gemm));
    keep(gemm.out.view);
  }

  void attend_once() {
    const Dims sizes{1, 2, 75, 32};
    const Attention attention{.query = whole_numbers(DType::kFloat16, sizes),
                              .key = whole_numbers(DType::kFloat16, sizes),
                              .value = whole_numbers(DType::kFloat16, sizes),
                              .scale = 0.5};
    const AttentionResult result{allocate(DType::kFloat16, sizes),
                                 allocate(DType::kFloat32, {1, 2, 75})};
    attend(device_, attention, result);
    keep(result.output);
  }

  Device& device_;
  std::deque<Scratch> memory_;
  std::mt19937 random_{1};
  std::vector<View> kept_;
  float tolerance_ = 0;
  std::function<void()> timed_work_;
};

const bool is_set = [] {
  gpu::set_self_test(start_driver_self_test);
  return true;
}();

}  // namespace

std::unique_ptr<gpu::SelfTest> start_driver_self_test(Device& device, Tier tier) {
  return std::make_unique<DriverSelfTest>(device, tier);
}

}  // namespace pumice::ops
