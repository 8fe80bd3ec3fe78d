// What PyTorch asks of an accelerator beyond its guard: generators, pinned memory, resizing.
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "aten/core/allocators.h"
#include "aten/core/devices.h"
#include "aten/core/generator.h"
#include "pumice/libtorch.h"

namespace pumice::aten {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return deviceCount() > 0; }

  c10::DeviceIndex deviceCount() const override {
    return static_cast<c10::DeviceIndex>(libtorch::device_count());
  }

  bool hasPrimaryContext(c10::DeviceIndex index) const override {
    return gpu::Device::get_if_open(index) != nullptr;
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return default_generator(index);
  }

  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return new_generator(index);
  }

  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(*storage.unsafeGetStorageImpl(), bytes);
  }
};

const bool is_registered = [] {
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace
}  // namespace pumice::aten
