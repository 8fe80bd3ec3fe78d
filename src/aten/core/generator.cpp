#include "aten/core/generator.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/TensorBase.h>
#include <torch/library.h>

#include <array>
#include <cstring>

#include "aten/core/capture.h"
#include "aten/core/devices.h"
#include "aten/launch/name.h"

namespace pumice::aten {
namespace {

// Checkpoints hold a generator's state: the two words of a PhiloxState, in this order.
static_assert(sizeof(PhiloxState) == 16);

// CUDA loads only an offset that is a multiple of 4. So in CUDA's name one is saved times 4, with
// a mark in bits that no count of draws reaches.
constexpr int kMarkShift = 48;
constexpr uint64_t kMark = 0x5055;

PhiloxState as_saved(PhiloxState state) {
  const bool fits = state.offset >> (kMarkShift - 2) == 0;
  if (is_named_cuda() && fits) state.offset = kMark << kMarkShift | state.offset << 2;
  return state;
}

PhiloxState as_loaded(PhiloxState state) {
  if (state.offset >> kMarkShift == kMark) state.offset = (state.offset ^ kMark << kMarkShift) >> 2;
  return state;
}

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
    const PhiloxState saved = as_saved(next_);
    std::memcpy(state.mutable_data_ptr(), &saved, sizeof saved);
    return state.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof next_, "A Vulkan generator's state has ", sizeof next_,
                " bytes, but this one has ", state.numel());
    std::memcpy(&next_, state.data(), sizeof next_);
    next_ = as_loaded(next_);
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
  return as_saved({generator.current_seed(), generator.get_offset()});
}

void set_default_generator_state(int index, PhiloxState state) {
  at::Generator generator = default_generator(index);
  const std::lock_guard lock(generator.mutex());
  generator.set_current_seed(state.seed);
  generator.set_offset(as_loaded(state).offset);
}

PhiloxState next_philox_state(const std::optional<at::Generator>& generator, int index,
                              uint64_t count) {
  auto* chosen = at::get_generator_or_default<Generator>(generator, default_generator(index));
  std::unique_lock lock(chosen->mutex_);
  const PhiloxState state = chosen->advance(count);
  lock.unlock();
  const std::shared_ptr<Capture> capture = Capture::on(index);
  if (!capture) return state;
  const bool is_given = generator && generator->defined();
  return capture->note_draw(is_given ? *generator : default_generator(index), state, count);
}

// Python has no other way to hold a default generator.
TORCH_LIBRARY_FRAGMENT(pumice, library) {
  library.def("default_generator(int device) -> Generator?", [](int64_t device) -> at::Generator {
    return default_generator(static_cast<int>(device));
  });
}

}  // namespace pumice::aten
