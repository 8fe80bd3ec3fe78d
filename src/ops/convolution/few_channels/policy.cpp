#include "ops/convolution/few_channels/policy.h"

namespace pumice::ops {
namespace {

// Less work than this for each compute unit takes a few microseconds either way.
constexpr int64_t kMinMultiplyAddsPerUnit = int64_t{1} << 19;

constexpr int64_t kMinImageSide = 8;
constexpr int64_t kMaxWindowSide = 9;
constexpr int64_t kMaxStride = 2;
constexpr int64_t kMaxDilation = 2;

// The most channels and filters of a group, and the most of one if the other has no limit.
constexpr int64_t kFewChannels = 32;
constexpr int64_t kVeryFewChannels = 4;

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

}  // namespace

bool prefers_direct_fprop(Device& device, const Convolution& convolution, const View& windows) {
  if (!is_eligible(device, convolution, windows)) return false;
  const int64_t filters = convolution.weight.sizes[0] / convolution.groups;
  const int64_t channels = convolution.weight.sizes[1];
  return std::max(filters, channels) <= kFewChannels ||
         std::min(filters, channels) <= kVeryFewChannels;
}

bool prefers_direct_wgrad(Device& device, const Convolution& convolution, const View& windows) {
  return prefers_direct_fprop(device, convolution, windows);
}

}  // namespace pumice::ops
