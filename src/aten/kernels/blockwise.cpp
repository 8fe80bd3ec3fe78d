// The kernels behind bitsandbytes' quantizers and its Adam.
#include "aten/core/kernel.h"
#include "aten/core/tensors.h"
#include "ops/blockwise/quantize.h"
#include "ops/optimizers/blockwise_adam.h"

namespace pumice::aten {
namespace {

using CodesAndAbsmax = std::tuple<Tensor, Tensor>;

// `nibbles` has the code of each value of a table of 16, and is empty for one of 256.
CodesAndAbsmax quantize_blockwise(const Tensor& self, const Tensor& table, IntArrayRef nibbles,
                                  int64_t block) {
  TORCH_CHECK(block > 0, "a block cannot have ", block, " elements");
  TORCH_CHECK(nibbles.size() == (table.numel() == 16 ? 16 : 0), "only a table of 16 has nibbles");
  ops::Codebook codebook{view_of(table)};
  for (size_t i = 0; i < nibbles.size(); ++i) {
    codebook.nibbles |= (static_cast<uint64_t>(nibbles[i]) & 15U) << (4 * i);
  }
  const Tensor input = self.contiguous();
  const int64_t bytes = divide_up(input.numel(), nibbles.empty() ? 1 : 2);
  Tensor codes = empty({bytes}, input.options().dtype(at::kByte));
  Tensor absmax = empty({divide_up(input.numel(), block)}, input.options().dtype(at::kFloat));
  ops::quantize_blockwise(gpu_of(input), view_of(input), codebook, block, view_of(codes),
                          view_of(absmax));
  return {codes, absmax};
}

// A row is its own peaks, and without a threshold any row will do.
Tensor column_peaks(const Tensor& input, double threshold) {
  TORCH_CHECK(input.dim() == 2, "the input must be a matrix");
  if (input.size(0) == 0) return empty({input.size(1)}, input.options());
  return threshold == 0 || input.size(0) == 1 ? input.select(0, 0) : input.abs().amax(0);
}

CodesAndAbsmax quantize_rows(const Tensor& self, double threshold) {
  const Tensor input = self.contiguous();
  const Tensor peaks = column_peaks(input, threshold);
  Tensor codes = empty(input.sizes(), input.options().dtype(at::kChar));
  Tensor absmax = empty({input.size(0)}, input.options().dtype(at::kFloat));
  if (input.numel() == 0) return {codes, absmax.zero_()};
  ops::quantize_rows(gpu_of(input), view_of(input), {threshold, view_of(peaks)}, view_of(codes),
                     view_of(absmax));
  return {codes, absmax};
}

Tensor fake_quantize_rows(const Tensor& self, double threshold) {
  const Tensor input = self.contiguous();
  const Tensor peaks = column_peaks(input, threshold);
  Tensor out = empty(input.sizes(), input.options());
  ops::fake_quantize_rows(gpu_of(input), view_of(input), {threshold, view_of(peaks)}, view_of(out));
  return out;
}

// From its values, and for a quantized one then its table and absmax.
ops::Moment moment_of(at::TensorList parts) {
  TORCH_CHECK(parts.size() == 1 || parts.size() == 3, "a moment has 1 or 3 tensors");
  if (parts.size() == 1) return {view_of(parts[0]), std::nullopt};
  return {view_of(parts[0]), ops::MomentScales{view_of(parts[1]), view_of(parts[2])}};
}

void blockwise_adam(const Tensor& parameter, const Tensor& gradient, at::TensorList exp_avg,
                    at::TensorList exp_avg_sq, int64_t step, double lr, double beta1, double beta2,
                    double epsilon, double weight_decay, double gradient_scale) {
  ops::blockwise_adam(gpu_of(parameter), view_of(parameter), view_of(gradient),
                      {moment_of(exp_avg), moment_of(exp_avg_sq), step, lr, beta1, beta2, epsilon,
                       weight_decay, gradient_scale});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(pumice, library) {
  library.def(
      "quantize_blockwise(Tensor self, Tensor table, int[] nibbles, int block) -> (Tensor, "
      "Tensor)");
  library.def("quantize_rows(Tensor self, float threshold) -> (Tensor, Tensor)");
  library.def("fake_quantize_rows(Tensor self, float threshold) -> Tensor");
  library.def(
      "blockwise_adam(Tensor(a!) parameter, Tensor gradient, Tensor(b!)[] exp_avg, "
      "Tensor(c!)[] exp_avg_sq, int step, float lr, float beta1, float beta2, float epsilon, "
      "float weight_decay, float gradient_scale) -> ()");
}

TORCH_LIBRARY_IMPL(pumice, PrivateUse1, library) {
  add_kernel(library, "pumice::quantize_blockwise", quantize_blockwise);
  add_kernel(library, "pumice::quantize_rows", quantize_rows);
  add_kernel(library, "pumice::fake_quantize_rows", fake_quantize_rows);
  add_kernel(library, "pumice::blockwise_adam", blockwise_adam);
}

}  // namespace pumice::aten
