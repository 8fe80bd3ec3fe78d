#include "gpu/cache/pipeline_builder.h"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "gpu/base/settings.h"
#include "gpu/cache/disk_cache.h"
#include "gpu/compiler/call_depth.h"
#include "gpu/compiler/compiler.h"
#include "gpu/compiler/debug_info.h"
#include "gpu/compiler/float_controls.h"
#include "gpu/compiler/precise_fma.h"
#include "gpu/compiler/shader_sources.h"
#include "gpu/compiler/user_code.h"
#include "gpu/vulkan/pipeline.h"

namespace pumice::gpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kNoticeableTime{2};

// What the process is compiling, for all of its devices.
class Builds {
 public:
  // Two devices may want one kernel. The second waits, and then finds it on disk.
  void begin(const std::string& glsl) {
    std::unique_lock lock(mutex_);
    has_ended_.wait(lock, [&] { return !active_.contains(glsl); });
    if (active_.empty()) counted_until_ = Clock::now();
    active_.insert(glsl);
  }

  void end(const std::string& glsl, bool was_on_disk) {
    const std::lock_guard lock(mutex_);
    active_.erase(glsl);
    has_ended_.notify_all();
    if (was_on_disk || time_spent_ >= kNoticeableTime) return;
    const Clock::time_point now = Clock::now();
    time_spent_ += now - std::exchange(counted_until_, now);
    if (time_spent_ >= kNoticeableTime) explain();
  }

 private:
  // Not a warning, which Python would show only after the wait that it explains.
  static void explain() {
    std::fprintf(stderr, "pumice: compiling GPU kernels, %s\n",
                 settings().cache_dir.empty()
                     ? "which is slow; set PUMICE_CACHE_DIR to keep them for later runs"
                     : "which makes a first run slow; later runs will reuse them");
  }

  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::set<std::string> active_;
  Clock::time_point counted_until_;
  Clock::duration time_spent_{};
};

// Never destroyed, because a kernel may be wanted at exit.
Builds& builds() {
  static Builds& all = *new Builds;
  return all;
}

std::vector<uint32_t> cached_spirv(const DiskCache& disk, const std::string& key,
                                   const std::string& source, Target target) {
  if (const std::optional<std::string> saved = disk.load(key)) {
    std::vector<uint32_t> spirv(saved->size() / sizeof(uint32_t));
    std::memcpy(spirv.data(), saved->data(), spirv.size() * sizeof(uint32_t));
    return spirv;
  }
  std::vector<uint32_t> spirv = compile(source, target);
  disk.store(key, {reinterpret_cast<const char*>(spirv.data()), spirv.size() * sizeof(uint32_t)});
  return spirv;
}

// Returns whether the disk had the driver's code.
bool build(const vulkan::Context& context, const KernelSource& source, vulkan::Pipeline& pipeline) {
  const DiskCache disk(settings().cache_dir, settings().cache_bytes);
  const Target target = context.physical.target;
  const std::string spirv_key = compiler_identity(target) + with_dependencies(source.glsl);
  std::vector<uint32_t> spirv = cached_spirv(disk, spirv_key, source.glsl, target);
  if (source.held_to) check_requirements(spirv, *source.held_to);
  if (source.glsl.find(kLimitsCallDepth) != std::string::npos) limit_call_depth(spirv);
  request_float_controls(spirv, context.physical.float_controls(source.uses_float16));
  if (context.physical.quirks.has_slow_precise) rewrite_precise_as_fma(spirv);
  add_debug_info(spirv, source.name, source.glsl);

  const std::string driver_key = vulkan::driver_identity(context) + source.name + spirv_key;
  const std::optional<std::string> saved = disk.load(driver_key);
  std::string driver_cache = saved.value_or("");
  pipeline.compile(spirv, source.subgroup_size, driver_cache);
  if (!saved) disk.store(driver_key, driver_cache);
  return saved.has_value();
}

}  // namespace

void build_pipeline(const vulkan::Context& context, const KernelSource& source,
                    vulkan::Pipeline& pipeline) {
  builds().begin(source.glsl);
  try {
    builds().end(source.glsl, build(context, source, pipeline));
  } catch (...) {
    builds().end(source.glsl, /*was_on_disk=*/false);
    throw;
  }
}

}  // namespace pumice::gpu
