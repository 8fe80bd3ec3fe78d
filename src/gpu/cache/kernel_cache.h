// A device's kernels. Each is compiled once, from the disk cache where possible.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "gpu/device/capabilities.h"
#include "gpu/launch/variant.h"
#include "gpu/stream/command.h"
#include "gpu/stream/fault_log.h"

namespace pumice::gpu {

class Compilation;

struct Kernel {
  VariantOptions options;
  std::vector<Declaration> declarations;
  std::string name;
  uint32_t first_fault_site = 0;
  std::shared_ptr<const vulkan::Pipeline> pipeline;  // empty until the compilation has succeeded
  std::shared_ptr<Compilation> compilation;

  const Resources& resources() const;
};

class KernelCache {
 public:
  struct Entry {
    const Kernel& kernel;
    bool is_new;
  };

  KernelCache(const vulkan::Context& context, const Capabilities& capabilities, FaultLog& faults)
      : context_(context), capabilities_(capabilities), faults_(faults) {}

  // A hit allocates nothing. A miss adds a kernel whose compilation has not begun.
  Entry get(const Variant& variant);

  size_t size() const;

 private:
  Kernel describe(const Variant& variant);

  const vulkan::Context& context_;
  const Capabilities& capabilities_;
  FaultLog& faults_;
  mutable std::mutex mutex_;
  std::unordered_multimap<size_t, Kernel> kernels_;
};

}  // namespace pumice::gpu
