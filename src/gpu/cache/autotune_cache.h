// What trying a device has shown, such as which tiles are fastest. It is kept in the disk cache.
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

// A hash of a topic, and of all the numbers that an answer depends on.
class Question {
 public:
  explicit Question(std::string_view topic);

  Question& about(int64_t number);
  Question& about(std::span<const int64_t> numbers);

  uint64_t hash() const { return hash_; }

 private:
  uint64_t hash_ = 0;
};

// Thread-safe. Processes may share a folder: at worst, one's answer has to be found again.
class Findings {
 public:
  using Answer = std::vector<int64_t>;

  // Only those with the same `identity` share their answers.
  Findings(DiskCache disk, const std::string& identity);

  uint64_t identity() const { return identity_; }

  std::optional<Answer> find(Question question) const;
  void keep(Question question, Answer answer);

 private:
  void load();

  DiskCache disk_;
  std::string key_;
  uint64_t identity_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Answer> answers_;
};

}  // namespace pumice::gpu
