// Reads the uncompressed ZIP files that PyTorch writes. PyTorch's library exports its own altered
// miniz, so a second copy could not safely share a process with it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>

namespace pumice::graph {

// Bytes that can be read at any offset.
struct Source {
  uint64_t size;
  std::function<void(uint64_t offset, std::span<char> into)> read;

  static Source of_file(const std::filesystem::path& path);
  static Source of_memory(std::span<const std::byte> bytes);  // which must outlive it
};

class Zip {
 public:
  struct Entry {
    uint64_t header_offset;
    uint64_t size;
    uint32_t checksum;
    bool is_compressed;
  };

  explicit Zip(Source source);

  const std::map<std::string, Entry, std::less<>>& entries() const { return entries_; }

  // Throws if there is none of that name.
  const Entry& entry(std::string_view name) const;

  // Checks the entry's checksum too. No entry is larger than the file.
  std::string read(std::string_view name) const;

 private:
  std::string bytes_at(uint64_t offset, uint64_t count) const;
  void read_directory(std::string_view directory, uint64_t count);

  Source source_;
  std::map<std::string, Entry, std::less<>> entries_;
};

uint32_t crc32_of(std::string_view bytes);

}  // namespace pumice::graph
