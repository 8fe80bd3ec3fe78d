#include "aten/core/generator.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/TensorBase.h>

#include <array>
#include <cstring>

#include "aten/core/devices.h"

namespace pumice::aten {
namespace {

// Checkpoints hold a generator's state: the two words of a PhiloxState, in this order.
static_assert(sizeof(PhiloxState) == 16);

class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::DeviceIndex index)
      : c10::GeneratorImpl({c10::DeviceType::PrivateUse1, index},
                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return c10::DeviceType::PrivateUse1; }

  PhiloxState advance(uint64_t count) {
    return {next_.seed, std::exchange(next_.offset, next_.offset + count)};
  }

  void set_current_seed(uint64_t seed) override { next_ = {seed, 0}; }
  uint64_t current_seed() const override { return next_.seed; }
  void set_offset(uint64_t offset) override { next_.offset = offset; }
  uint64_t get_offset() const override { return next_.offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(/*is_cuda=*/true));
    return current_seed();
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase state = at::detail::empty_cpu({sizeof next_}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), &next_, sizeof next_);
    return state.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof next_, "A Vulkan generator's state has ", sizeof next_,
                " bytes, but this one has ", state.numel());
    std::memcpy(&next_, state.data(), sizeof next_);
  }

 private:
  Generator* clone_impl() const override {
    auto* copy = new Generator(device().index());
    copy->next_ = next_;
    return copy;
  }

  PhiloxState next_{c10::default_rng_seed_val, 0};
};

}  // namespace

at::Generator new_generator(int index) {
  return at::make_generator<Generator>(index < 0 ? current_device_index() : index);
}

const at::Generator& default_generator(int index) {
  static const auto& generators = *[] {
    auto* made = new std::array<at::Generator, gpu::Device::kMaxDevices>;
    for (int i = 0; i < gpu::Device::kMaxDevices; ++i) {
      (*made)[i] = new_generator(i);
      (*made)[i].seed();
    }
    return made;
  }();
  if (index >= gpu::Device::kMaxDevices) gpu::Device::check_index(index);
  return generators[index < 0 ? current_device_index() : index];
}

PhiloxState default_generator_state(int index) {
  at::Generator generator = default_generator(index);
  const std::lock_guard lock(generator.mutex());
  return {generator.current_seed(), generator.get_offset()};
}

void set_default_generator_state(int index, PhiloxState state) {
  at::Generator generator = default_generator(index);
  const std::lock_guard lock(generator.mutex());
  generator.set_current_seed(state.seed);
  generator.set_offset(state.offset);
}

PhiloxState next_philox_state(const std::optional<at::Generator>& generator, int index,
                              uint64_t count) {
  auto* chosen = at::get_generator_or_default<Generator>(generator, default_generator(index));
  const std::lock_guard lock(chosen->mutex_);
  return chosen->advance(count);
}

}  // namespace pumice::aten
