#include "ops/gemm/gemm.h"

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/kernels/gemv.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/tuning/autotuner.h"

namespace pumice::ops {
namespace {

// An operand is read once for each tile along the other operand's MN. From these sizes on, one copy
// into aligned memory is cheaper than repeating its scalar loads.
constexpr int64_t kMinRealignExtent = 512;
constexpr int64_t kMinRealignElements = int64_t{1} << 18;

// Copies an unaligned operand into scratch, zero-padded so that it allows 16-byte vector loads.
std::optional<Scratch> realign(Device& device, GemmOperand& operand, int64_t other_extent) {
  if (operand.im2col || operand.quantization || other_extent < kMinRealignExtent ||
      operand.view.count() < kMinRealignElements || is_vectorized(choose_load_mode(operand))) {
    return std::nullopt;
  }
  const int inner = operand.view.strides[2] <= operand.view.strides[1] ? 2 : 1;
  const View source = operand.view.transposed(inner, 2);
  const int64_t length = source.sizes[2];
  const int64_t padded = round_up(length, max_vector_width(source.dtype));
  Scratch copied(device, source.dtype, {source.sizes[0], source.sizes[1], padded});
  fill(device, copied.view().narrowed(2, length, padded - length), 0);
  copy(device, source, copied.view().narrowed(2, 0, length));
  operand.view = copied.view().transposed(inner, 2);
  return copied;
}

void run_without_realigning(Device& device, const Gemm& gemm) {
  launch_gemm(device, gemm, find_gemm_config(device, gemm));
}

}  // namespace

void run_gemm(Device& device, const Gemm& gemm) {
  if (gemm.out.view.count() == 0) return;
  if (can_use_gemv(gemm)) return run_without_realigning(device, gemm);
  Gemm aligned = gemm;
  const std::optional<Scratch> copy_of_a = realign(device, aligned.a, gemm.out.n());
  const std::optional<Scratch> copy_of_b = realign(device, aligned.b, gemm.out.m());
  run_without_realigning(device, aligned);
}

}  // namespace pumice::ops
