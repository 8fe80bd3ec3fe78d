// Softmax and log-softmax.
#include "ops/softmax/softmax.h"

#include <ATen/ops/_log_softmax_meta.h>
#include <ATen/ops/_softmax_meta.h>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using ops::SoftmaxKind;

template <SoftmaxKind kKind>
void softmax(const Tensor& self, int64_t dim, bool half_to_float, const Tensor& out) {
  TORCH_CHECK(!half_to_float || self.scalar_type() == at::kHalf,
              "conversion is supported for Half type only");
  if (self.numel() == 0) return;
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point(), "\"softmax_vulkan\" not implemented for '",
                              self.scalar_type(), "'");
  ops::softmax(gpu_of(out), kKind, view_of(self),
               static_cast<int>(c10::maybe_wrap_dim(dim, self.dim())), view_of(out));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured__softmax>(library, {"_softmax", "_softmax.out"},
                                      softmax<SoftmaxKind::kPlain>);
  add_structured<structured__log_softmax>(library, {"_log_softmax", "_log_softmax.out"},
                                          softmax<SoftmaxKind::kLog>);
}

}  // namespace pumice::aten
