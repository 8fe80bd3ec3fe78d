#include "aten/core/capture.h"

#include <algorithm>

#include "aten/core/devices.h"
#include "aten/core/generator.h"

namespace pumice::aten {

Capture::Capture(int index, std::shared_ptr<gpu::MemoryPool> pool)
    : StreamCapture(device_at(index).context(), device_at(index).stream(), std::move(pool)),
      index_(index) {}

std::shared_ptr<Capture> Capture::on(int index) {
  gpu::Device* device = gpu::Device::get_if_open(index < 0 ? current_device_index() : index);
  return device != nullptr ? std::dynamic_pointer_cast<Capture>(of(device->stream())) : nullptr;
}

PhiloxState Capture::note_draw(const at::Generator& generator, PhiloxState drawn, uint64_t count) {
  const std::lock_guard lock(mutex_);
  auto draws = std::ranges::find(draws_, generator, &Draws::generator);
  if (draws == draws_.end()) {
    draws = draws_.insert(draws, {generator, drawn, 0, gpu::PhiloxSource::create()});
  }
  if (drawn.seed != draws->first.seed || drawn.offset < draws->first.offset) {
    refuse(device_at(index_).stream(), "seeding a generator between two of its draws");
  }
  const uint64_t offset = drawn.offset - draws->first.offset;
  draws->count = std::max(draws->count, offset + count);
  return {draws->source->placeholder(), offset};
}

void Capture::rewind_generators() {
  for (Draws& draws : draws_) {
    const std::lock_guard lock(draws.generator.mutex());
    if (draws.generator.current_seed() == draws.first.seed) {
      draws.generator.set_offset(draws.first.offset);
    }
  }
}

void Capture::advance_generators() const {
  for (const Draws& draws : draws_) {
    const auto [seed, offset] = next_philox_state(draws.generator, index_, draws.count);
    draws.source->set_state({seed, offset});
  }
}

}  // namespace pumice::aten
