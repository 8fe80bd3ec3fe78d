#include "gpu/launch/variant.h"

#include <mutex>
#include <string>
#include <unordered_set>

namespace pumice::gpu {

Name Name::interned(std::string_view text) {
  static std::mutex& mutex = *new std::mutex;
  static auto& texts = *new std::unordered_set<std::string>;
  const std::lock_guard lock(mutex);
  Name name = "";
  name.text_ = texts.emplace(text).first->c_str();
  return name;
}

}  // namespace pumice::gpu
