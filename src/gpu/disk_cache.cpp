#include "gpu/disk_cache.h"

#include <fstream>
#include <iomanip>
#include <random>

#include "gpu/error.h"

namespace pumice::gpu {
namespace {

// FNV-1a.
uint64_t hash(std::string_view bytes, uint64_t state = 0xCBF29CE484222325) {
  for (const unsigned char byte : bytes) state = (state ^ byte) * 0x100000001B3;
  return state;
}

std::string in_hex(uint64_t value) {
  return concat(std::hex, std::setfill('0'), std::setw(16), value);
}

// Leads each file. It covers the key again, by another route, in case two names collide.
std::string seal(std::string_view key, std::string_view value) {
  return in_hex(hash(key, hash(value)));
}

}  // namespace

std::filesystem::path DiskCache::file_for(std::string_view key) const {
  return folder_ / in_hex(hash(key));
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(file_for(key), std::ios::binary).rdbuf();
  const std::string stored = std::move(contents).str();
  const size_t seal_length = in_hex(0).size();
  if (stored.size() < seal_length) return std::nullopt;
  std::string value = stored.substr(seal_length);
  if (!stored.starts_with(seal(key, value))) return std::nullopt;
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  // A reader sees the old file or the whole new one.
  const std::filesystem::path draft = folder_ / concat("draft-", std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << seal(key, value) << value;
  file.close();
  if (file) std::filesystem::rename(draft, file_for(key), ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace pumice::gpu
