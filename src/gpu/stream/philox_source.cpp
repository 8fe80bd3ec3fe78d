#include "gpu/stream/philox_source.h"

#include <map>

namespace pumice::gpu {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<uint64_t, std::weak_ptr<PhiloxSource>> sources;
  uint64_t made = 0;
};

Registry& registry() {
  static Registry& made = *new Registry;
  return made;
}

}  // namespace

std::shared_ptr<PhiloxSource> PhiloxSource::create() {
  auto& [mutex, sources, made] = registry();
  const std::lock_guard lock(mutex);
  std::erase_if(sources, [](const auto& entry) { return entry.second.expired(); });
  uint64_t placeholder = 0;
  do {
    placeholder = kTag << kNumberBits | made++ % (uint64_t{1} << kNumberBits);
  } while (sources.contains(placeholder));
  std::shared_ptr<PhiloxSource> source(new PhiloxSource(placeholder));
  sources[placeholder] = source;
  return source;
}

std::shared_ptr<PhiloxSource> PhiloxSource::find_tagged(uint64_t seed) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().sources.find(seed);
  return found != registry().sources.end() ? found->second.lock() : nullptr;
}

PhiloxSource::State PhiloxSource::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void PhiloxSource::set_state(State state) {
  const std::lock_guard lock(mutex_);
  state_ = state;
}

}  // namespace pumice::gpu
