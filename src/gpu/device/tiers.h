// Optional features that make kernels faster, and that a driver may get wrong. Each is checked
// against the general kernels before a device first uses it.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include "gpu/cache/autotune_cache.h"
#include "gpu/device/capabilities.h"

namespace pumice::gpu {

enum class Tier : uint8_t {
  kFloat16,
  kSubgroups,
  kFloatAtomics,
  kCooperativeMatrix,
  kFragmentLayout,
  kFloat16Dot,
  kInt8Dot,
  kInt8Matrices
};

struct TierFeature {
  Tier tier;
  const char* name;  // in PUMICE_LIMITS
  bool Capabilities::* member;
};

inline constexpr auto kTiers = std::to_array<TierFeature>({
    {Tier::kFloat16, "float16", &Capabilities::float16},
    {Tier::kSubgroups, "subgroups", &Capabilities::subgroups},
    {Tier::kFloatAtomics, "float_atomics", &Capabilities::float_atomics},
    {Tier::kCooperativeMatrix, "cooperative_matrix", &Capabilities::cooperative_matrix},
    {Tier::kFragmentLayout, "fragment_layout", &Capabilities::fragment_layout},
    {Tier::kFloat16Dot, "float16_dot", &Capabilities::float16_dot},
    {Tier::kInt8Dot, "int8_dot", &Capabilities::int8_dot},
    {Tier::kInt8Matrices, "int8_matrices", &Capabilities::int8_matrices},
});

// Thread-safe. Verdicts are kept in the device's autotuning cache.
class TierChecks {
 public:
  TierChecks(int device_index, Capabilities& capabilities, AutotuneCache& autotune_cache)
      : device_index_(device_index), capabilities_(capabilities), autotune_cache_(autotune_cache) {}

  // Whether the device has the tier. One that fails is taken from its capabilities, with a warning.
  bool passes(Tier tier);

 private:
  void settle(const TierFeature& feature);
  std::string find_fault(const TierFeature& feature) const;

  const int device_index_;
  Capabilities& capabilities_;
  AutotuneCache& autotune_cache_;
  std::mutex mutex_;
  std::array<std::atomic<bool>, kTiers.size()> is_settled_{};
};

}  // namespace pumice::gpu
