#include "ops/convolution/few_channels/policy.h"

namespace pumice::ops {
namespace {

// Less work than this for each compute unit takes a few microseconds either way.
constexpr int64_t kMinMultiplyAddsPerUnit = int64_t{1} << 19;

constexpr int64_t kMinImageSide = 8;
constexpr int64_t kMaxWindowSide = 9;
constexpr int64_t kMaxStride = 2;
constexpr int64_t kMaxDilation = 2;

// A direct kernel wins if a group has no more than so many filters, or pairs of a filter and a
// channel. Measured on an H200.
struct Limits {
  int64_t filters;
  int64_t pairs;
};

constexpr Limits kFpropAgainstFma = {32, 512};
constexpr Limits kWgradAgainstFma = {8, 128};
constexpr Limits kDenseWgradAgainstFma = {16, 128};
constexpr Limits kFpropAgainstMatrixUnits = {4, 96};
constexpr Limits kWgradAgainstMatrixUnits = {4, 64};

bool is_eligible(const Device& device, const Convolution& convolution, const View& windows) {
  const Dims& weight = convolution.weight.sizes;
  const int64_t multiply_adds = windows.count() * weight.from(1).product();
  return (windows.dtype == DType::kFloat32 || windows.dtype == DType::kFloat16 ||
          windows.dtype == DType::kBFloat16) &&
         windows.rank() >= 4 &&
         multiply_adds >= kMinMultiplyAddsPerUnit * device.capabilities().compute_units &&
         std::ranges::min(windows.sizes.from(windows.rank() - 2)) >= kMinImageSide &&
         weight.from(2).product() > 1 && std::ranges::max(weight.from(2)) <= kMaxWindowSide &&
         std::ranges::max(convolution.stride) <= kMaxStride &&
         std::ranges::max(convolution.dilation) <= kMaxDilation;
}

// bfloat16 reaches matrix units that take only float16 too, by scaling.
bool gemm_has_matrix_units(Device& device, DType dtype) {
  return dtype != DType::kFloat32 && device.capabilities().matrix_shape(DType::kFloat16) &&
         device.has(gpu::Tier::kCooperativeMatrix);
}

bool is_within(const Limits& limits, const Convolution& convolution, int64_t filters) {
  const Dims& weight = convolution.weight.sizes;
  return filters <= limits.filters || weight[0] / convolution.groups * weight[1] <= limits.pairs;
}

}  // namespace

bool prefers_direct_fprop(Device& device, const Convolution& convolution, const View& windows) {
  const Dims& weight = convolution.weight.sizes;
  const int64_t filters = convolution.is_transposed ? weight[1] : weight[0] / convolution.groups;
  return is_eligible(device, convolution, windows) &&
         is_within(gemm_has_matrix_units(device, windows.dtype) ? kFpropAgainstMatrixUnits
                                                                : kFpropAgainstFma,
                   convolution, filters);
}

bool prefers_direct_wgrad(Device& device, const Convolution& convolution, const View& windows) {
  if (!is_eligible(device, convolution, windows)) return false;
  const Dims& weight = convolution.weight.sizes;
  const int64_t filters = weight[0] / convolution.groups;
  if (gemm_has_matrix_units(device, windows.dtype))
    return is_within(kWgradAgainstMatrixUnits, convolution, filters);
  // A stride or a large window leaves fewer FMAs for each input that is staged.
  const bool is_dense = convolution.stride.product() == 1 && std::ranges::max(weight.from(2)) <= 3;
  return is_within(is_dense ? kDenseWgradAgainstFma : kWgradAgainstFma, convolution, filters);
}

}  // namespace pumice::ops
