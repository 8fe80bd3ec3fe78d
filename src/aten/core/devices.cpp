// Names the PrivateUse1 back end "vulkan", and gives PyTorch its guard: devices, streams, events.
#include "aten/core/devices.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "aten/core/captured_graph.h"
#include "aten/core/errors.h"
#include "aten/launch/name.h"
#include "gpu/base/error.h"
#include "pumice/libtorch.h"

namespace pumice::aten {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;

thread_local int current_index = 0;

struct Event {
  gpu::Stream* stream = nullptr;
  gpu::Ticket ticket = 0;
  std::shared_ptr<gpu::Timestamp> time;
  gpu::FaultOwner recorder = gpu::current_fault_owner();
};

gpu::Stream& stream_of(const c10::Stream& stream) {
  return device_at(stream.device_index()).stream();
}

// Has whatever is queued up to `ticket` finished? The stream's own thread sees that it will.
bool has_reached(gpu::Stream& stream, gpu::Ticket ticket) {
  return with_torch_errors([&] { return stream.finished() >= ticket; });
}

// Newer releases of PyTorch make the flag a mask, and rename this bit.
bool asks_for_timing(c10::EventFlag flag) { return (static_cast<unsigned>(flag) & 1U) != 0; }

// A device has one in-order stream, so every c10::Stream of it is that one.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kType; }

  c10::Device getDevice() const override {
    return {kType, static_cast<c10::DeviceIndex>(current_index)};
  }

  void setDevice(c10::Device device) const override {
    if (device.has_index()) set_current_device_index(device.index());
  }

  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_index = static_cast<unsigned char>(device.index());
  }

  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = getDevice();
    setDevice(device);
    return previous;
  }

  c10::DeviceIndex deviceCount() const noexcept override {
    try {
      return static_cast<c10::DeviceIndex>(libtorch::device_count());
    } catch (const std::exception&) {
      return 0;  // a bad setting, which using the device reports
    }
  }

  // The dtypes that shaders compute in. Others can be stored, copied and cast.
  c10::DeviceCapability getDeviceCapability(c10::Device device) const override {
    c10::DeviceCapability capability;
    capability.capability_data.capability_bits = 0;
    auto& types = capability.capability_data.supported_scalar_types;
    types.has_Bool = types.has_Byte = types.has_Char = types.has_Short = types.has_Int = 1;
    types.has_Long = types.has_Half = types.has_BFloat16 = types.has_Float = 1;
    types.has_Double = device_at(device.index()).capabilities().float64;
    return capability;
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device.has_index() ? device : getDevice());
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return getStream(device);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }

  bool queryStream(const c10::Stream& stream) const override {
    return has_reached(stream_of(stream), stream_of(stream).last());
  }
#if __has_include(<ATen/core/GraphImplInterface.h>)
  bool isStreamCapturing(const c10::Stream& stream) const override {
    return is_capturing(stream.device_index());
  }
#endif
  void synchronizeStream(const c10::Stream& stream) const override {
    libtorch::synchronize(stream.device_index());
  }
  void synchronizeDevice(c10::DeviceIndex index) const override { libtorch::synchronize(index); }

  void record(void** handle, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag flag) const override {
    Event event{.stream = &stream_of(stream)};
    if (asks_for_timing(flag)) event.time = event.stream->timestamp();
    event.ticket = event.stream->last();
    if (*handle == nullptr) *handle = new Event;
    *static_cast<Event*>(*handle) = std::move(event);
  }

  void destroyEvent(void* handle, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(handle);
  }

  // Devices share no semaphore, so one waits for another through the host.
  void block(void* handle, const c10::Stream& stream) const override {
    const auto* event = static_cast<Event*>(handle);
    if (event != nullptr && event->stream != &stream_of(stream)) synchronizeEvent(handle);
  }

  bool queryEvent(void* handle) const override {
    const auto* event = static_cast<Event*>(handle);
    return event == nullptr || has_reached(*event->stream, event->ticket);
  }

  // An event stands for its recorder's work, whoever waits for it.
  void synchronizeEvent(void* handle) const override {
    const auto* event = static_cast<Event*>(handle);
    if (event == nullptr) return;
    with_torch_errors([&] {
      event->stream->wait_and_report({.ticket = event->ticket, .recorder = event->recorder});
    });
  }

  double elapsedTime(void* first, void* second, c10::DeviceIndex /*index*/) const override {
    const auto* start = static_cast<Event*>(first);
    const auto* end = static_cast<Event*>(second);
    TORCH_CHECK(start && end && start->time && end->time && start->stream == end->stream,
                "Both events must be recorded on one device, with enable_timing=True");
    return with_torch_errors(
        [&] { return start->stream->microseconds_between(*start->time, *end->time) / 1000; });
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

const bool is_named = [] {
  if (!is_named_cuda()) c10::register_privateuse1_backend("vulkan");
  set_warning_handler([](const std::string& message) { TORCH_WARN(message); });
  return true;
}();

}  // namespace

int current_device_index() { return current_index; }

void set_current_device_index(int index) {
  gpu::Device::check_index(index);
  current_index = index;
}

gpu::Device& device_at(int index) {
  return with_torch_errors(
      [&]() -> gpu::Device& { return gpu::Device::get(index < 0 ? current_index : index); });
}

}  // namespace pumice::aten

namespace pumice::libtorch {

int device_count() { return gpu::device_list().usable; }

void synchronize(int device) {
  gpu::Stream& stream = aten::device_at(device).stream();
  aten::with_torch_errors([&] { stream.synchronize(); });
}

}  // namespace pumice::libtorch
