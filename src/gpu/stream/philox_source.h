// How captured work draws fresh random numbers at each replay.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace pumice::gpu {

// A Philox state that is set before each replay. A captured kernel is given the source's
// placeholder for its seed, and an offset that counts from the source's.
class PhiloxSource {
 public:
  struct State {
    uint64_t seed = 0;
    uint64_t offset = 0;
  };

  static std::shared_ptr<PhiloxSource> create();

  // Null if `seed` is a real one.
  static std::shared_ptr<PhiloxSource> find(uint64_t seed) {
    return seed >> kNumberBits == kTag ? find_tagged(seed) : nullptr;
  }

  uint64_t placeholder() const { return placeholder_; }
  State state() const;
  void set_state(State state);

 private:
  // No address has these top bits, so a placeholder stands out among a replay's bases too.
  static constexpr int kNumberBits = 20;
  static constexpr uint64_t kTag = 0x9E3779B97F4;

  explicit PhiloxSource(uint64_t placeholder) : placeholder_(placeholder) {}
  static std::shared_ptr<PhiloxSource> find_tagged(uint64_t seed);

  const uint64_t placeholder_;
  mutable std::mutex mutex_;
  State state_;
};

}  // namespace pumice::gpu
