// The autotuning cache: results that were measured on a device, kept on disk between runs. It holds
// the fastest GEMM configurations, the fragment layouts, and the driver self-tests' verdicts.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/cache/disk_cache.h"

namespace pumice::gpu {

// A hash of a topic, and of all the numbers that a value depends on.
class AutotuneKey {
 public:
  explicit AutotuneKey(std::string_view topic);

  AutotuneKey& add(int64_t number);
  AutotuneKey& add(std::span<const int64_t> numbers);

  uint64_t hash() const { return hash_; }

 private:
  uint64_t hash_ = 0;
};

// Thread-safe. Processes may share a folder: at worst, a value has to be measured again.
class AutotuneCache {
 public:
  using Value = std::vector<int64_t>;

  // Only caches with the same `identity` (device, driver, shaders and settings) share values.
  AutotuneCache(DiskCache disk, const std::string& identity);

  uint64_t identity() const { return identity_; }

  std::optional<Value> find(AutotuneKey key) const;
  void store(AutotuneKey key, Value value);

 private:
  void load();

  DiskCache disk_;
  std::string disk_key_;
  uint64_t identity_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Value> values_;
};

}  // namespace pumice::gpu
