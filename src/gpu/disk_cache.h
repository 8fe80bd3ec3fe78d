// Compiled kernels, kept between runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::gpu {

// A file for each entry, named by a hash of its key. The cache is disposable: a damaged entry is a
// miss, and a failed write is ignored. Processes may share a folder.
class DiskCache {
 public:
  // An empty path turns the cache off.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_for(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace pumice::gpu
