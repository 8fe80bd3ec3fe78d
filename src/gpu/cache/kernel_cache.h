// A device's compiled kernels. Each is built on first use, from the disk cache where possible.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "gpu/device/capabilities.h"
#include "gpu/launch/variant.h"
#include "gpu/stream/command.h"
#include "gpu/stream/fault_log.h"

namespace pumice::gpu {

struct Kernel {
  VariantOptions options;
  std::vector<Declaration> declarations;
  std::string name;
  uint32_t first_fault_site = 0;
  Resources resources;
  std::shared_ptr<const vulkan::Pipeline> pipeline;
};

class KernelCache {
 public:
  KernelCache(const vulkan::Context& context, const Capabilities& capabilities, FaultLog& faults)
      : context_(context), capabilities_(capabilities), faults_(faults) {}

  // A hit allocates nothing. A miss compiles without holding the lock, and only once however many
  // threads want the kernel.
  const Kernel& get(const Variant& variant);

  size_t size() const;

 private:
  const Kernel* find(const Variant& variant, size_t hash) const;
  Kernel build(const Variant& variant);

  const vulkan::Context& context_;
  const Capabilities& capabilities_;
  FaultLog& faults_;
  mutable std::mutex mutex_;
  std::unordered_multimap<size_t, Kernel> kernels_;
  std::unordered_set<size_t> building_;
  std::condition_variable has_built_;
};

}  // namespace pumice::gpu
