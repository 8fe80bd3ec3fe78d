#include "ops/attention/flash.h"

#include <cmath>

#include "ops/attention/flash_launch.h"
#include "ops/attention/operands.h"

namespace pumice::ops {
namespace {

// Chunked attention's scores pass through memory, which costs less the wider the head. Above these
// head dims it beats the FMA kernel: by its matrix units, or by five GEMMs for the backward's
// seven.
constexpr int64_t kMaxFmaHeadDimBesideMatrixUnits = 32;
constexpr int64_t kMaxFmaBackwardHeadDim = 56;

constexpr int64_t kRangeGroupsPerUnit = 4;
constexpr int64_t kMaxRangeSplits = 16;  // each workgroup of the attention reads them all

bool scales_operands(const AttentionTiling& tiling) {
  const auto* cooperative = std::get_if<CooperativeTiling>(&tiling.gemms);
  return cooperative != nullptr && cooperative->scales_operands;
}

bool has_fast_matrix_units(Device& device, DType dtype) {
  return dtype != DType::kFloat32 && device.info().kind != gpu::DeviceKind::kSoftware &&
         device.capabilities().matrix_shape(DType::kFloat16) &&
         device.has(gpu::Tier::kCooperativeMatrix);
}

// See float16_scaling.glsl. Which heads fit is known only on the device, so both kernels run.
void flash_forward_scaled(Device& device, const Attention& attention, const AttentionTiling& tiling,
                          const AttentionResult& result) {
  const int64_t heads = attention.batches() * attention.heads();
  const int64_t splits = std::min(
      divide_up(kRangeGroupsPerUnit * device.capabilities().compute_units, heads), kMaxRangeSplits);
  const Scratch ranges(device, DType::kUInt32, {heads, splits, 4});
  Launch scan(device, "ops/attention/exponent_ranges.comp");
  scan.label("attention_exponents").compute_in(attention.query.dtype);
  bind_operands(device, scan, attention, tiling.head_dim, max_vector_width(attention.query.dtype));
  scan.write("ranges", ranges.view()).set_index("range_splits", splits).run_groups(heads * splits);

  int scale_exponent = 0;
  std::frexp(attention.scale * static_cast<double>(attention.key.sizes[3]), &scale_exponent);
  for (const AttentionTiling& each :
       {tiling, find_fma_tiling(device, attention, tiling.pass).value()}) {
    FlashLaunch launch(device, attention, each, result.output, {&result.output});
    launch.write("logsumexp", result.logsumexp)
        .read("ranges", ranges.view())
        .set_index("range_splits", splits)
        .set_int("scale_exponent", scale_exponent);
    launch.run();
  }
}

}  // namespace

std::optional<AttentionTiling> choose_flash_tiling(Device& device, const Attention& attention,
                                                   AttentionPass pass) {
  const std::optional<AttentionTiling> cooperative =
      find_cooperative_tiling(device, attention, pass);
  if (cooperative && !scales_operands(*cooperative)) return cooperative;
  const std::optional<AttentionTiling> fma = find_fma_tiling(device, attention, pass);
  if (!fma) return std::nullopt;
  if (cooperative) return cooperative;
  if (attention.flex != nullptr) return fma;  // chunked attention skips no block
  const bool suits_chunks =
      (pass != AttentionPass::kForward && fma->head_dim > kMaxFmaBackwardHeadDim) ||
      (fma->head_dim > kMaxFmaHeadDimBesideMatrixUnits &&
       has_fast_matrix_units(device, attention.query.dtype));
  return suits_chunks ? std::nullopt : fma;
}

void flash_forward(Device& device, const Attention& attention, const AttentionTiling& tiling,
                   const AttentionResult& result) {
  if (scales_operands(tiling)) return flash_forward_scaled(device, attention, tiling, result);
  FlashLaunch launch(device, attention, tiling, result.output, {&result.output});
  launch.write("logsumexp", result.logsumexp);
  launch.run();
}

void flash_backward(Device& device, const Attention& attention, const AttentionTiling& dq_tiling,
                    const AttentionTiling& dkv_tiling, const AttentionResult& result,
                    const View& result_grad, const AttentionGradients& gradients) {
  const Scratch deltas(device, DType::kFloat32, result.logsumexp.sizes);
  const Scratch normalisers(device, DType::kFloat32, result.logsumexp.sizes);

  FlashLaunch dq_pass(device, attention, dq_tiling, gradients.query,
                      {&gradients.query, &result_grad, &result.output});
  dq_pass.read("result", result.output)
      .read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .write("deltas", deltas.view())
      .write("normalisers", normalisers.view())
      .set_indices("result_strides", result.output.strides)
      .set_indices("result_grad_strides", result_grad.strides);
  dq_pass.run();

  FlashLaunch dkv_pass(device, attention, dkv_tiling, gradients.key,
                       {&gradients.key, &gradients.value, &result_grad});
  dkv_pass.read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .read("deltas", deltas.view())
      .read("normalisers", normalisers.view())
      .write("value_grad", gradients.value)
      .set_indices("result_grad_strides", result_grad.strides)
      .set_indices("value_grad_strides", gradients.value.strides);
  dkv_pass.run();
}

}  // namespace pumice::ops
