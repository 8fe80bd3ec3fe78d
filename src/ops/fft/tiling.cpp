#include "ops/fft/tiling.h"

#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"

namespace pumice::ops::fft {
namespace {

// A prime's butterfly takes time in its square.
constexpr int64_t kMaxPrimeRadix = 13;

constexpr int64_t kMaxElements = 32;
constexpr int64_t kMinElements = 5;  // for every one of bluestein_sizes()
constexpr int64_t kMaxThreads = 512;
constexpr int64_t kIdealThreads = 128;
constexpr int64_t kLanes = 32;

// A thread's values get a quarter of its registers. A butterfly's inputs and outputs are live at
// once, and so are twiddle factors and addresses.
constexpr int64_t kRegisterShare = 4;

// The cost model, in instructions for each point.
constexpr double kStageCost = 12;         // an exchange and a twiddle factor
constexpr double kButterflyCost = 2.5;    // for each doubling of the radix
constexpr double kScatteredCost = 60;     // of a side on which no two threads' accesses coalesce
constexpr double kWorkgroupSizeCost = 3;  // for each factor of 2 from the ideal
constexpr double kIdealElements = 16;
constexpr double kCostOfTwiceTheElements = 0.25;  // a share of the whole, for the lost occupancy

struct Limits {
  int64_t elements;
  int64_t threads;
  int64_t cells;
};

Limits limits_of(const Device& device, DType dtype) {
  const gpu::Budget budget(device);
  const int64_t threads = std::min(kMaxThreads, device.capabilities().threads);
  const int64_t share = device.quirks().hoists_loads ? 2 * kRegisterShare : kRegisterShare;
  const int64_t element_registers = bytes_of(dtype) / 4 * share;
  return {.elements = std::clamp(divide_up(budget.registers(), element_registers), kMinElements,
                                 kMaxElements),
          .threads = threads,
          .cells = budget.shared_bytes(threads) / bytes_of(real_of(dtype))};
}

double cost_of(const Tiling& tiling) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  double cost = 0;
  for (const int64_t radix : tiling.radices) {
    const int64_t butterflies = tiling.points / radix;
    cost += (kStageCost + kButterflyCost * std::log2(real(radix))) *
            real(round_up(butterflies, tiling.team)) / real(butterflies);
  }
  const int64_t threads = tiling.team * tiling.signals;
  cost *= real(round_up(threads, kLanes)) / real(threads);
  const double crowding = real(tiling.elements) / kIdealElements;
  cost *= 1 + kCostOfTwiceTheElements * std::max(crowding - 1, 0.5 - crowding);
  const auto side_cost = [&](bool is_interleaved, int64_t radix) {
    const int64_t neighbours =
        is_interleaved ? tiling.signals : std::min(tiling.team, tiling.points / radix);
    return kScatteredCost / real(std::min(neighbours, kLanes));
  };
  return cost + side_cost(tiling.interleaving.src, tiling.radices[0]) +
         side_cost(tiling.interleaving.dst, tiling.radices.back()) +
         kWorkgroupSizeCost * std::abs(std::log2(real(threads) / real(kIdealThreads)));
}

// Tries every way to factor the points, with the radices in falling order.
class Search {
 public:
  Search(const Limits& limits, const Tiling& problem) : limits_(limits), trial_(problem) {
    try_radices(problem.points, limits.elements);
  }

  const std::optional<Tiling>& best() const { return best_; }

 private:
  void try_radices(int64_t rest, int64_t largest) {
    if (rest == 1) return try_teams();
    for (int64_t radix = std::min(rest, largest); radix > 1; --radix) {
      if (rest % radix != 0) continue;
      trial_.radices.push_back(radix);
      try_radices(rest / radix, radix);
      trial_.radices.erase(trial_.radices.size() - 1);
    }
  }

  // A team is just large enough for some stage to take a whole number of turns.
  void try_teams() {
    for (const int64_t fitted : trial_.radices) {
      for (int64_t turns = 1; turns * fitted <= limits_.elements; ++turns) {
        trial_.team = divide_up(trial_.points / fitted, turns);
        trial_.elements = 0;
        for (const int64_t radix : trial_.radices) {
          const int64_t held = divide_up(trial_.points / radix, trial_.team) * radix;
          trial_.elements = std::max(trial_.elements, held);
        }
        if (trial_.elements <= limits_.elements) try_workgroups();
      }
    }
  }

  void try_workgroups() {
    const int64_t most = std::min(limits_.threads / trial_.team, limits_.cells / trial_.points);
    for (int64_t signals = 1; signals <= most; signals *= 2) consider(signals);
    // Interleaved signals come in powers of two, which keeps their runs aligned.
    if (trial_.interleaving.src || trial_.interleaving.dst) return;
    const int64_t filling = std::min(most, kIdealThreads / trial_.team);
    if (filling > 0) consider(filling);
  }

  void consider(int64_t signals) {
    trial_.signals = signals;
    trial_.cost = cost_of(trial_);
    if (!best_ || trial_.cost < best_->cost) best_ = trial_;
  }

  Limits limits_;
  Tiling trial_;
  std::optional<Tiling> best_;
};

const Tiling* best_tiling(const Limits& limits, DType dtype, int64_t points,
                          Interleaving interleaving) {
  if (points > limits.cells) return nullptr;
  static std::mutex mutex;
  static std::map<std::tuple<int64_t, int64_t, int64_t, DType, int64_t, bool, bool>,
                  std::optional<Tiling>>
      known;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] =
      known.try_emplace({limits.elements, limits.threads, limits.cells, dtype, points,
                         interleaving.src, interleaving.dst});
  if (is_new) entry->second = Search(limits, {dtype, interleaving, points, limits.cells}).best();
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace

const Tiling* find_tiling(const Device& device, DType dtype, int64_t length,
                          Interleaving interleaving) {
  const Limits limits = limits_of(device, dtype);
  if (length > limits.cells) return nullptr;
  if (prime_factors(length)[0] <= std::min(kMaxPrimeRadix, limits.elements)) {
    return best_tiling(limits, dtype, length, interleaving);
  }
  const auto total = [](const Tiling* tiling) {
    return tiling->cost * static_cast<double>(tiling->points);
  };
  const Tiling* best = nullptr;
  for (const int64_t points : bluestein_sizes(length)) {
    const Tiling* tiling = best_tiling(limits, dtype, points, interleaving);
    if (tiling != nullptr && (best == nullptr || total(tiling) < total(best))) best = tiling;
  }
  return best;
}

int64_t workgroup_capacity(const Device& device, DType dtype) {
  const Limits limits = limits_of(device, dtype);
  return std::min(limits.cells, limits.threads * limits.elements);
}

Dims bluestein_sizes(int64_t length) {
  const int64_t sixteenth = std::max<int64_t>(power_of_two_from(2 * length) / 16, 1);
  Dims sizes;
  for (const int64_t sixteenths : {9, 10, 12, 16}) {
    if (sixteenths * sixteenth >= 2 * length) sizes.push_back(sixteenths * sixteenth);
  }
  return sizes;
}

Dims prime_factors(int64_t number) {
  Dims primes;
  for (int64_t prime = 2; prime * prime <= number; ++prime) {
    for (; number % prime == 0; number /= prime) primes.push_back(prime);
  }
  if (number > 1) primes.push_back(number);
  return primes.reversed();
}

}  // namespace pumice::ops::fft
