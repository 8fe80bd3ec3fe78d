// What Launch and TableLaunch have in common.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/device/device.h"
#include "gpu/launch/variant.h"

namespace pumice::gpu {

// The first declaration of a TableLaunch's variants.
inline constexpr char kTableName[] = "IS_TABLE";
inline constexpr Declaration kTableTerm{kTableName, 1, Declaration::Kind::kConstant};

// The arguments that change from one replay of a tape to the next, besides addresses.
inline constexpr char kPhiloxSeedName[] = "philox_seed";
inline constexpr char kPhiloxOffsetName[] = "philox_offset";

inline VariantOptions default_options(const Device& device, Name shader) {
  constexpr int64_t kDefaultThreads = 256;
  return {.shader = shader.text(),
          .threads = std::min(kDefaultThreads, device.capabilities().threads)};
}

inline void require_dtype(Device& device, DType dtype) {
  if (dtype == DType::kFloat16) device.settle(Tier::kFloat16);
  if (dtype == DType::kFloat64 && !device.capabilities().float64) {
    fail<Unsupported>(device.info().name, " cannot compute in float64");
  }
}

inline uint64_t bits_as(DType compute_type, Scalar value) {
  if (compute_type == DType::kFloat64) return std::bit_cast<uint64_t>(value.real());
  if (compute_type == DType::kFloat32)
    return std::bit_cast<uint32_t>(static_cast<float>(value.real()));
  return value.whole();
}

inline const Kernel& kernel_for(Device& device, const Variant& variant) {
  refuse_forked_child();
  try {
    return device.kernels().get(variant);
  } catch (const OutOfMemory&) {
    // The driver needs room for the code, and empty blocks may be what fills the device.
    device.memory().release_cache();
    return device.kernels().get(variant);
  }
}

}  // namespace pumice::gpu
