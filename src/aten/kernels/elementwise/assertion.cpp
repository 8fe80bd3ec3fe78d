// Assertions about a tensor's value, which fail at the next synchronisation.
#include "ops/core/assertion/assertion.h"

#include <mutex>
#include <set>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

void assert_nonzero(const Tensor& self) {
  TORCH_CHECK(self.numel() != 0, "Boolean value of Tensor with no values is ambiguous");
  TORCH_CHECK(self.numel() == 1, "Boolean value of Tensor with more than one value is ambiguous");
  const Tensor truth = self.to(at::kBool);
  ops::assert_each(gpu_of(truth), view_of(truth), "x != 0",
                   "Expected Tensor with single nonzero value, but got zero");
}

const char* kept_for_ever(std::string_view text) {
  static std::mutex mutex;
  static auto& kept = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return kept.emplace(text).first->c_str();
}

// The caller's message takes the place of the operator's name, at the head of the error.
void assert_with_message(const Tensor& self, std::string_view message) {
  const gpu::OperatorScope scope(kept_for_ever(message.empty() ? "Assertion is failed" : message));
  assert_nonzero(self);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "_assert_async", assert_nonzero);
  library.impl("_assert_async.msg", WithTorchErrors<assert_with_message>::call);
}

}  // namespace pumice::aten
