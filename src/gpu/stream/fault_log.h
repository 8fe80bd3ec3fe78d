// How a running shader reports a mistake to the host.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace pumice::gpu {

namespace vulkan {
class Block;
class Context;
}  // namespace vulkan

// One record in host memory. A shader that faults writes its site and the kind of fault there
// (glsl/checks.glsl), and the host throws at the next synchronisation.
class FaultLog {
 public:
  explicit FaultLog(const vulkan::Context& context);
  ~FaultLog();
  FaultLog(const FaultLog&) = delete;
  FaultLog& operator=(const FaultLog&) = delete;

  uint64_t address() const;

  // Gives consecutive numbers to buffers whose accesses are checked, and returns the first.
  uint32_t add_sites(const std::vector<std::string>& descriptions);

  // The site number under which an operator reports bad data. Both strings are compared by address.
  uint32_t site_for(const char* operator_name, const char* message);

  void throw_pending();

 private:
  std::unique_ptr<vulkan::Block> record_;
  std::mutex mutex_;
  std::vector<std::string> sites_;
  std::map<std::pair<const char*, const char*>, uint32_t> complaints_;
};

}  // namespace pumice::gpu
