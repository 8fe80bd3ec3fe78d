// How a running shader reports a mistake to the host.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace pumice::gpu {

namespace vulkan {
class Block;
class Context;
}  // namespace vulkan

// One word of host memory. A shader that faults writes its site and the kind of fault there
// (glsl/checks.glsl), and the host throws at the next synchronisation.
class FaultLog {
 public:
  explicit FaultLog(const vulkan::Context& context);
  ~FaultLog();
  FaultLog(const FaultLog&) = delete;
  FaultLog& operator=(const FaultLog&) = delete;

  uint64_t address() const;

  // Gives consecutive numbers to places that can fault, and returns the first.
  uint32_t add_sites(const std::vector<std::string>& descriptions);

  void throw_pending();

 private:
  std::unique_ptr<vulkan::Block> word_;
  std::mutex mutex_;
  std::vector<std::string> sites_;
};

}  // namespace pumice::gpu
