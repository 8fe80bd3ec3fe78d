// torch.accelerator.Graph, in the releases of PyTorch that have it.
#if __has_include(<ATen/core/GraphImplInterface.h>)
#include <ATen/core/GraphImplInterface.h>

#include "aten/core/captured_graph.h"
#include "aten/launch/name.h"

namespace pumice::aten {
namespace {

class AcceleratorGraph final : public at::GraphImplInterface {
 public:
  // Other threads are never held back, which suits every mode.
  void capture_begin(at::MempoolId_t pool, at::GraphCaptureMode /*mode*/) override {
    graph_.begin(pool);
  }
  void capture_end() override { graph_.end(); }
  void replay() override { graph_.replay(); }
  void reset() override { graph_.reset(); }
  at::MempoolId_t pool() const override { return graph_.pool(); }
  void debug_dump(const std::string& path) override { graph_.dump(path); }

  // A capture is ready to be replayed, and to be dumped, as soon as it ends.
  void instantiate() override {}
  void enable_debug_mode() override {}

 private:
  CapturedGraph graph_;
};

// In CUDA's name, it takes the place of CUDA's own.
const bool is_registered = [] {
  const auto create = [](at::GraphImplArgs) { return std::make_unique<AcceleratorGraph>(); };
  at::GraphImplRegistry()->Register(is_named_cuda() ? "CUDA" : "VULKAN", create,
                                    c10::REGISTRY_PREFERRED);
  return true;
}();

}  // namespace
}  // namespace pumice::aten
#endif
