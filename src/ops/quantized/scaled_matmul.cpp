// float16 holds every float8 exactly. So A is widened to it, B is read as a quantized weight, and
// the scales are applied to the sums.
#include "ops/quantized/scaled_matmul.h"

#include "ops/elementwise/elementwise.h"
#include "ops/gemm/gemm.h"
#include "ops/quantized/quantized.h"

namespace pumice::ops {
namespace {

constexpr ElementwiseOp kFinish{"scale_product", 4, "(a * b + c) / d", ElementwiseOp::kFloat};

bool is_signed_float8(DType dtype) {
  return is_float(dtype) && bytes_of(dtype) == 1 && dtype != DType::kFloat8E8M0FNU;
}

void check_scale(const char* name, const View& scale, const Dims& by_rows) {
  if (scale.dtype == DType::kFloat32 && (scale.count() == 1 || scale.sizes == by_rows)) return;
  fail(name, " must be float32, with one element or with sizes [", by_rows[0], ", ", by_rows[1],
       "]: scales for blocks are not supported");
}

View as_number(const View& single) { return View::contiguous(single.data, single.dtype, {}); }

// out = a @ b * scales + bias, where A is float16.
void multiply(Device& device, const View& a, const View& b, const View& scales,
              const std::optional<View>& bias, const View& out) {
  const View weight = b.transposed(0, 1);
  if (b.dtype == DType::kFloat8E4M3FN || b.dtype == DType::kFloat8E5M2) {
    const Quantization quantization{
        &weight_format(name_of(b.dtype)), weight.sizes, {scales.unsqueezed(1)}};
    return quantized_matmul(device, a, {weight, quantization}, bias, out);
  }
  // The `fnuz` types have no decoder.
  const Scratch wide(device, a.dtype, weight.sizes);
  copy(device, weight, wide.view());
  Gemm gemm{{a.unsqueezed(0)}, {wide.view().unsqueezed(0)}, a.sizes[1], {out.unsqueezed(0)}};
  gemm.out.epilogue.column_scales = scales;
  if (bias) gemm.out.epilogue.addend = bias->broadcast_to(gemm.out.view.sizes);
  run_gemm(device, gemm);
}

}  // namespace

Dims scaled_matmul_sizes(const ScaledMatmul& product) {
  const auto& [a, b, scale_a, scale_b, bias, scale_result] = product;
  if (!is_signed_float8(a.dtype) || !is_signed_float8(b.dtype)) {
    fail("both matrices must be float8, not ", name_of(a.dtype), " and ", name_of(b.dtype));
  }
  expect(a.rank() == 2 && b.rank() == 2, "both operands must be matrices");
  if (a.sizes[1] != b.sizes[0]) {
    fail("a matrix of ", a.sizes[1], " columns cannot multiply one of ", b.sizes[0], " rows");
  }
  const int64_t m = a.sizes[0];
  const int64_t n = b.sizes[1];
  check_scale("scale_a", scale_a, {m, 1});
  check_scale("scale_b", scale_b, {1, n});
  check_bias(bias, n);
  expect(!scale_result || (scale_result->dtype == DType::kFloat32 && scale_result->count() == 1),
         "scale_result must be one float32");
  return {m, n};
}

void scaled_matmul(Device& device, const ScaledMatmul& product, const View& out) {
  expect(out.sizes == scaled_matmul_sizes(product), "the result does not match the operands");
  if (computed_as(out.dtype) != DType::kFloat32) {
    fail("the result must be float32 or a narrower float, not ", name_of(out.dtype));
  }
  if (out.count() == 0) return;
  const auto& [a, b, scale_a, scale_b, bias, scale_result] = product;
  const Scratch wide(device, DType::kFloat16, a.sizes);
  copy(device, a, wide.view());
  const Dims columns{out.sizes[1]};
  const View of_rows = scale_a.count() == 1 ? as_number(scale_a) : scale_a;
  const View of_columns =
      scale_b.count() == 1 ? as_number(scale_b).broadcast_to(columns) : scale_b.selected(0, 0);
  const bool divides = scale_result && is_signed_float8(out.dtype);

  // The epilogue has a scale for each column, into which a single one of A goes too.
  if (of_rows.rank() == 0 && !divides) {
    const Scratch both(device, DType::kFloat32, columns);
    elementwise(device, elementwise_op("mul"), DType::kFloat32, {of_columns, of_rows}, both.view());
    return multiply(device, wide.view(), b, both.view(), bias, out);
  }
  const Scratch sums(device, DType::kFloat32, out.sizes);
  multiply(device, wide.view(), b, of_columns, std::nullopt, sums.view());
  const std::optional<View> divisor =
      divides ? std::optional(as_number(*scale_result)) : std::nullopt;
  elementwise(device, kFinish, DType::kFloat32,
              {sums.view(), of_rows, bias ? Operand(*bias) : Operand(Scalar(0)),
               divisor ? Operand(*divisor) : Operand(Scalar(1))},
              out);
}

}  // namespace pumice::ops
