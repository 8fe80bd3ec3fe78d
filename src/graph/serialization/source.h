// Bytes that can be read at any offset, by several threads at once.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

namespace pumice::graph {

struct Source {
  uint64_t size;
  std::function<void(uint64_t offset, std::span<char> into)> read;

  // A pipe is first copied to a temporary file.
  static Source of_file(const std::filesystem::path& path);
  static Source of_memory(std::span<const std::byte> bytes);  // which must outlive it
};

}  // namespace pumice::graph
