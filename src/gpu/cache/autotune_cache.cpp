#include "gpu/cache/autotune_cache.h"

#include <iterator>

#include "gpu/base/error.h"

namespace pumice::gpu {

AutotuneKey::AutotuneKey(std::string_view topic) {
  for (const char letter : topic) add(letter);
}

AutotuneKey& AutotuneKey::add(int64_t number) {
  hash_ = (hash_ + static_cast<uint64_t>(number) + 1) * 0x9E3779B97F4A7C15;
  hash_ ^= hash_ >> 29;
  return *this;
}

AutotuneKey& AutotuneKey::add(std::span<const int64_t> numbers) {
  for (const int64_t number : numbers) add(number);
  return add(std::ssize(numbers));
}

AutotuneCache::AutotuneCache(DiskCache disk, const std::string& identity)
    : disk_(std::move(disk)),
      disk_key_("autotune_cache " + identity),
      identity_(AutotuneKey(identity).hash()) {
  load();
}

// Each line is a key's hash, and then its value.
void AutotuneCache::load() {
  std::istringstream text(disk_.load(disk_key_).value_or(""));
  for (std::string line; std::getline(text, line);) {
    std::istringstream numbers(line);
    numbers.imbue(std::locale::classic());
    uint64_t hash = 0;
    numbers >> hash;
    values_.try_emplace(hash, std::istream_iterator<int64_t>(numbers),
                        std::istream_iterator<int64_t>());
  }
}

std::optional<AutotuneCache::Value> AutotuneCache::find(AutotuneKey key) const {
  const std::lock_guard lock(mutex_);
  const auto found = values_.find(key.hash());
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

void AutotuneCache::store(AutotuneKey key, Value value) {
  const std::lock_guard lock(mutex_);
  load();  // for what other processes have found since
  values_[key.hash()] = std::move(value);
  std::string text;
  for (const auto& [hash, numbers] : values_) {
    text += std::to_string(hash);
    for (const int64_t number : numbers) text += ' ' + std::to_string(number);
    text += '\n';
  }
  disk_.store(disk_key_, text);
}

}  // namespace pumice::gpu
