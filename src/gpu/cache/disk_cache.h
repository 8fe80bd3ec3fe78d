// Compiled kernels, kept between runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::gpu {

// A file for each entry, named by a hash of its key. The cache is disposable: a damaged entry is a
// miss, and a failed write is ignored. Processes may share a folder.
class DiskCache {
 public:
  // An empty path turns the cache off. Past `max_bytes`, the entries used longest ago are removed.
  DiskCache(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_for(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  int64_t max_bytes_;
};

}  // namespace pumice::gpu
