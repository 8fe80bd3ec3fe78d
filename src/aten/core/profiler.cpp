// PyTorch records an event before and after each operator, and later asks for the time between
// them. A timestamp there would count the GPU's wait for the host too, so an event is instead a
// place in the shader log, and the answer is the sum of the kernels in between.
#include "aten/core/profiler.h"

#include <c10/util/ApproximateClock.h>
#include <c10/util/Exception.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "aten/core/devices.h"
#include "pumice/libtorch.h"

namespace pumice::aten {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

class Timeline {
 public:
  explicit Timeline(gpu::Stream& stream) : stream_(&stream) { mark(); }

  size_t kernels_so_far() {
    if (stream_->last() != marked_at_) mark();
    return last_mark_ - first_mark_ - (marks_ - 1);
  }

  // A fault that closing brings to light is kept in `fault`, so that it leaves no log open.
  void close(std::exception_ptr& fault) {
    const size_t count = kernels_so_far();
    std::vector<gpu::LogEntry> entries;
    for (; marks_ > 0; --marks_) {
      try {
        entries = stream_->close_log(marks_ > 1 ? last_mark_ : first_mark_);
      } catch (const std::exception&) {
        fault = std::current_exception();
      }
    }
    if (fault) return;
    if (entries.size() < count) {
      TORCH_WARN("GPU times are left out, because pumice.profile() ran inside torch.profiler");
      return;
    }
    totals_.push_back(0);
    for (const gpu::LogEntry& entry : entries)
      totals_.push_back(totals_.back() + entry.microseconds);
  }

  double microseconds_between(size_t first, size_t end) const {
    return end < totals_.size() ? totals_[end] - totals_[first] : 0;
  }

 private:
  // Opening a nested log tells how long the log is, and takes one place in it.
  void mark() {
    last_mark_ = stream_->open_log();
    marked_at_ = stream_->last();
    if (marks_++ == 0) first_mark_ = last_mark_;
  }

  gpu::Stream* stream_;
  gpu::Ticket marked_at_ = 0;
  size_t marks_ = 0;
  size_t first_mark_ = 0;
  size_t last_mark_ = 0;
  std::vector<double> totals_;  // of the first 0, 1, 2... kernels
};

using Timelines = std::vector<Timeline>;

struct Event {
  std::shared_ptr<const Timelines> timelines;
  std::vector<size_t> kernels;  // on each of them
};

class Stubs final : public torch::profiler::impl::ProfilerStubs {
 public:
  void start() {
    stop();
    device_at(-1);
    auto timelines = std::make_shared<Timelines>();
    for (int index = 0; index < gpu::Device::kMaxDevices; ++index) {
      gpu::Device* device = gpu::Device::get_if_open(index);
      if (device != nullptr && device->capabilities().timestamps) {
        timelines->emplace_back(device->stream());
      }
    }
    const std::lock_guard lock(mutex_);
    timelines_ = std::move(timelines);
  }

  void stop() {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Timelines> timelines = std::move(timelines_);
    lock.unlock();
    if (timelines == nullptr) return;
    std::exception_ptr fault;
    for (Timeline& timeline : *timelines) timeline.close(fault);
    if (fault) std::rethrow_exception(fault);
  }

  void record(c10::DeviceIndex* device, ProfilerVoidEventStub* stub,
              int64_t* cpu_nanoseconds) const override {
    if (device != nullptr) *device = static_cast<c10::DeviceIndex>(current_device_index());
    if (cpu_nanoseconds != nullptr) *cpu_nanoseconds = c10::getTime();
    const std::lock_guard lock(mutex_);
    if (timelines_ == nullptr) return;
    Event event{timelines_};
    for (Timeline& timeline : *timelines_) event.kernels.push_back(timeline.kernels_so_far());
    *stub = std::make_shared<Event>(std::move(event));
  }

  float elapsed(const ProfilerVoidEventStub* first,
                const ProfilerVoidEventStub* second) const override {
    const auto* start = static_cast<const Event*>(first->get());
    const auto* end = static_cast<const Event*>(second->get());
    if (start == nullptr || end == nullptr || start->timelines != end->timelines) return 0;
    double microseconds = 0;
    for (size_t i = 0; i < start->kernels.size(); ++i) {
      microseconds +=
          (*start->timelines)[i].microseconds_between(start->kernels[i], end->kernels[i]);
    }
    return static_cast<float>(microseconds);
  }

  bool enabled() const override { return true; }
  void onEachDevice(std::function<void(int)> visit) const override {
    visit(current_device_index());
  }
  void synchronize() const override { libtorch::synchronize(current_device_index()); }

  // These annotate a vendor's own tracer.
  void mark(const char* /*name*/) const override {}
  void rangePush(const char* /*name*/) const override {}
  void rangePop() const override {}

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Timelines> timelines_;
};

Stubs& stubs = *[] {
  auto* made = new Stubs;
  torch::profiler::impl::registerPrivateUse1Methods(made);
  return made;
}();

}  // namespace

void start_timing_operators() { stubs.start(); }
void stop_timing_operators() { stubs.stop(); }

}  // namespace pumice::aten
