#include "gpu/cache/disk_cache.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <iomanip>
#include <random>
#include <vector>

#include "gpu/base/error.h"
#include "system/paths.h"

namespace pumice::gpu {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHexDigits = 16;
constexpr const char* kEntrySuffix = ".pumice";
constexpr const char* kDraftSuffix = ".pumice-draft";

// Listing the folder is slow, so a process does it at its first write, and then after writing this
// part of the limit. Trimming leaves room for as much.
constexpr int64_t kPartsOfLimit = 16;
std::atomic<int64_t> bytes_since_trim = INT64_MAX / 2;

// FNV-1a.
uint64_t hash(std::string_view bytes, uint64_t state = 0xCBF29CE484222325) {
  for (const unsigned char byte : bytes) state = (state ^ byte) * 0x100000001B3;
  return state;
}

std::string in_hex(uint64_t value) {
  return concat(std::hex, std::setfill('0'), std::setw(kHexDigits), value);
}

// Leads each file. It holds a second hash of the key, in case two file names collide.
std::string seal(std::string_view key, std::string_view value) {
  return in_hex(hash(key, hash(value)));
}

// The folder may hold a user's own files too.
bool is_ours(const fs::path& file) {
  const std::string stem = system::text_of(file.stem());
  return stem.size() == kHexDigits &&
         stem.find_first_not_of("0123456789abcdef") == std::string::npos &&
         (file.extension() == kEntrySuffix || file.extension() == kDraftSuffix);
}

}  // namespace

fs::path DiskCache::file_for(std::string_view key) const {
  return folder_ / (in_hex(hash(key)) + kEntrySuffix);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  const fs::path file = file_for(key);
  std::error_code ignored;
  if (folder_.empty() || !fs::is_regular_file(file, ignored)) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string stored = std::move(contents).str();
  if (stored.size() < kHexDigits) return std::nullopt;
  std::string value = stored.substr(kHexDigits);
  if (!stored.starts_with(seal(key, value))) return std::nullopt;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  // A reader sees the old file or the whole new one.
  const fs::path draft = folder_ / (in_hex(std::random_device()()) + kDraftSuffix);
  std::ofstream file(draft, std::ios::binary);
  file << seal(key, value) << value;
  file.close();
  if (file) fs::rename(draft, file_for(key), ignored);
  fs::remove(draft, ignored);
  bytes_since_trim += std::ssize(value);
  if (bytes_since_trim >= max_bytes_ / kPartsOfLimit) trim();
}

void DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  bytes_since_trim = 0;
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    const auto bytes = static_cast<int64_t>(file->file_size(gone));
    if (!gone && is_ours(*file)) entries.push_back({file->last_write_time(gone), bytes, *file});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t room = max_bytes_ - max_bytes_ / kPartsOfLimit;
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) fs::remove(entry.path, error);
  }
}

}  // namespace pumice::gpu
