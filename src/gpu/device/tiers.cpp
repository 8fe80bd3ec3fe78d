#include "gpu/device/tiers.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

#include "gpu/base/error.h"
#include "gpu/base/process.h"
#include "gpu/device/device.h"
#include "gpu/device/self_test.h"
#include "gpu/device/tier_verdict.h"
#include "gpu/launch/graph_capture.h"

namespace pumice::gpu {
namespace {

// A verdict is kept, and other programs may have been using the GPU. So a tier is dropped only if
// it is slower by both of these margins, in every one of several rounds.
constexpr double kMinSlowdown = 1.25;
constexpr double kMinLostSeconds = 5e-6;
constexpr int kRounds = 4;

StartSelfTest start_self_test = nullptr;

size_t number_of(Tier tier) { return static_cast<size_t>(tier); }

std::vector<Tier> prerequisites_of(Tier tier) {
  if (tier == Tier::kCooperativeMatrix) return {Tier::kFloat16, Tier::kSubgroups};
  if (tier == Tier::kFragmentLayout) return {Tier::kCooperativeMatrix};
  if (tier == Tier::kFloat16Dot) return {Tier::kFloat16};
  // The dot products are not needed, but they are what it must beat.
  if (tier == Tier::kInt8Matrices) return {Tier::kCooperativeMatrix, Tier::kInt8Dot};
  return {};
}

bool agree(const SelfTest::Result& first, const SelfTest::Result& second) {
  return std::ranges::equal(first.numbers, second.numbers, [&](float a, float b) {
    return a == b || std::abs(a - b) <= first.tolerance || (std::isnan(a) && std::isnan(b));
  });
}

bool is_clearly_slower(double seconds, double other) {
  return other > 0 && seconds > other * kMinSlowdown && seconds > other + kMinLostSeconds;
}

// On a device of its own, so that a fault there costs the caller nothing.
struct Trial {
  Trial(int device_index, const std::string& limits, Tier tier)
      : device(device_index, limits), test(start_self_test(device, tier)) {}

  Device device;
  std::unique_ptr<SelfTest> test;
};

class TierFault : public Error {
 public:
  using Error::Error;
};

template <class Work>
auto blaming_the_tier(Work work) {
  try {
    return work();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    throw TierFault(error.what());
  }
}

// Returns how many times as long the tier takes, or 0 unless it is clearly and repeatedly slower.
// The devices take turns, so that a change in the GPU's clock favours neither.
double find_slowdown(SelfTest& with, SelfTest& without) {
  double fast = std::numeric_limits<double>::infinity();
  double best_general = fast;
  for (int round = 0; round < kRounds; ++round) {
    fast = std::min(fast, blaming_the_tier([&] { return with.seconds(); }));
    const double general = without.seconds();
    if (!is_clearly_slower(fast, general)) return 0;
    best_general = std::min(best_general, general);
  }
  return fast / best_general;
}

TierVerdict compare(SelfTest& with, SelfTest& without) {
  using enum TierVerdict::Kind;
  // This wait comes first, since a hang on its device may cost the other too.
  const SelfTest::Result fast = blaming_the_tier([&] { return with.result(); });
  if (!agree(fast, without.result())) return {kFaulty, "it gives wrong results"};
  const double slowdown = find_slowdown(with, without);
  if (slowdown == 0) return {};
  return {kSlower, concat("it takes ", std::fixed, std::setprecision(1), slowdown,
                          " times as long as the general kernels")};
}

// If the general kernels fail too, it throws.
TierVerdict judge(int device_index, const std::string& limits, const TierFeature& feature) {
  const GraphCapture::Pause pause;
  const std::string general_limits = concat(limits, feature.name, "=0");
  try {
    const Trial with = blaming_the_tier([&] { return Trial(device_index, limits, feature.tier); });
    const Trial without(device_index, general_limits, feature.tier);
    return compare(*with.test, *without.test);
  } catch (const TierFault& fault) {
    Trial(device_index, general_limits, feature.tier).test->result();
    return {TierVerdict::Kind::kFaulty, concat("it fails (", fault.what(), ')')};
  }
}

}  // namespace

void set_self_test(StartSelfTest start) { start_self_test = start; }

bool TierChecks::passes(Tier tier) {
  const TierFeature& feature = kTiers[number_of(tier)];
  if (!is_settled_[number_of(tier)]) settle(feature);
  return capabilities_.*feature.member;
}

void TierChecks::settle(const TierFeature& feature) {
  refuse_forked_child();
  for (const Tier prerequisite : prerequisites_of(feature.tier)) passes(prerequisite);
  std::unique_lock lock(mutex_);
  if (is_settled_[number_of(feature.tier)]) return;
  std::string fault;
  if (capabilities_.*feature.member) {
    fault = find_fault(feature);
    if (find_verdict(autotune_cache_, feature.tier).value().kind != TierVerdict::Kind::kKept) {
      capabilities_.restrict(concat(feature.name, "=0"));
    }
  }
  is_settled_[number_of(feature.tier)] = true;
  lock.unlock();
  if (fault.empty()) return;
  warn(concat("vulkan:", device_index_, " will do without its '", feature.name,
              "' tier, and be slower, because with this driver ", fault,
              ". `pumice doctor --full` writes a report for a bug."));
}

// Checks a tier, unless it has a verdict. Says what is wrong with it, or returns "": to be slower
// is no fault.
std::string TierChecks::find_fault(const TierFeature& feature) const {
  std::optional<TierVerdict> verdict = find_verdict(autotune_cache_, feature.tier);
  if (!verdict) {
    std::string untrusted;
    for (const TierFeature& other : kTiers) {
      const bool has_passed = is_settled_[number_of(other.tier)] && capabilities_.*other.member;
      if (other.tier != feature.tier && !has_passed) untrusted += concat(other.name, "=0,");
    }
    verdict = judge(device_index_, untrusted, feature);
    store_verdict(autotune_cache_, feature.tier, *verdict);
  }
  return verdict->kind == TierVerdict::Kind::kFaulty ? verdict->reason : "";
}

}  // namespace pumice::gpu
