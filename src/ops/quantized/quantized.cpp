#include "ops/quantized/quantized.h"

#include <list>

#include "ops/elementwise/elementwise.h"
#include "ops/gemm/grouped/grouped.h"
#include "ops/gemm/policy.h"

namespace pumice::ops {
namespace {

void check_dtype(const char* what, DType dtype) {
  if (dtype != DType::kFloat32 && dtype != DType::kFloat16 && dtype != DType::kBFloat16) {
    fail("the ", what, " must be float32, float16 or bfloat16, not ", name_of(dtype));
  }
}

void check_rank(const QuantizedWeight& weight, int rank) {
  const int given = weight.quantization.shape.size();
  if (given != rank) fail("the weight must have ", rank, " dimensions, not ", given);
}

bool is_dense(const View& view) { return view.is_contiguous() && view.data.offset() % 16 == 0; }

// The operands as the decoders need them. What has to be copied for that stays packed.
class Operands {
 public:
  Operands(Device& device, const QuantizedWeight& weight) : device_(device), weight_(weight) {
    Quantization& quantization = weight_.quantization;
    const View data = dense(weight.data.as_bits());
    weight_.data =
        View::contiguous(data.data, DType::kUInt8, {data.count() * bytes_of(data.dtype)});
    if (quantization.format->scales == Scales::kOfGroups) return;
    for (View& scales : quantization.scales) scales = dense(scales);
  }

  const QuantizedWeight& weight() const { return weight_; }

  // A pack that overhangs a row must meet zeros.
  Gemm gemm(const View& input, const View& out, Contraction over) {
    const Quantization& quantization = weight_.quantization;
    const int64_t length = input.sizes[1];
    const int64_t k =
        over == Contraction::kK ? round_up(length, quantization.format->max_pack()) : length;
    View a = input;
    if (k != length) {
      a = copies_.emplace_back(device_, input.dtype, Dims{input.sizes[0], k}).view();
      fill(device_, a.narrowed(1, length, k - length), 0);
      copy(device_, input, a.narrowed(1, 0, length));
    }
    const int64_t matrices = quantization.rows() / quantization.n();
    Gemm gemm{.a = {a.unsqueezed(0)},
              .b = {.view = weight_.data.broadcast_to({matrices, 1, weight_.data.count()}),
                    .quantization = quantization,
                    .is_transposed = over == Contraction::kN},
              .k = k,
              .out = {out.unsqueezed(0)}};
    gemm.allows_float16_sums =
        input.dtype == DType::kFloat16 && GemmPolicy::current().allows_float16_sums;
    return gemm;
  }

 private:
  View dense(const View& view) {
    if (is_dense(view)) return view;
    const View& copied = copies_.emplace_back(device_, view.dtype, view.sizes).view();
    copy(device_, view, copied);
    return copied;
  }

  Device& device_;
  QuantizedWeight weight_;
  std::list<Scratch> copies_;
};

void check_product(const View& input, const QuantizedWeight& weight, int rank, const View& out,
                   Contraction over) {
  expect(out.sizes == quantized_product_sizes(input, weight, over) &&
             computed_as(out.dtype) == DType::kFloat32,
         "the result does not match the input");
  check_rank(weight, rank);
}

// A scale for each row is applied to the sums, so that the weights need no rounding.
void move_scales_to_epilogue(Gemm& gemm) {
  Quantization& quantization = gemm.b.quantization.value();
  if (quantization.format->scales != Scales::kOfGroups || quantization.scales[0].sizes[1] > 1) {
    return;
  }
  gemm.out.epilogue.column_scales = quantization.scales[0].selected(1, 0);
  quantization.scales.clear();
  gemm.allows_float16_sums = false;  // the codes' sums could overflow, though the results would not
}

void expand(Device& device, const QuantizedWeight& weight, const std::optional<View>& indices,
            const View& out) {
  check_dtype("result", out.dtype);
  if (out.count() == 0) return;
  const Operands operands(device, weight);
  const Quantization& quantization = operands.weight().quantization;
  const int64_t runs_in_row = divide_up(quantization.k(), WeightFormat::kMinPack / 2);
  const int64_t runs = out.count() / quantization.k() * runs_in_row;
  Launch launch(device, "ops/quantized/dequantize.comp");
  bind_decoder(launch.read("b", operands.weight().data), quantization, {});
  if (indices) {
    launch.label("quantized_embedding")
        .read("indices", *indices)
        .checks_indices()
        .set_index("index_stride", indices->strides[0])
        .set_index("rows", quantization.rows());
  }
  launch.compute_in(out.dtype)
      .write("dst", out)
      .allow_fusion()
      .set_index("runs", runs)
      .set_divisor("runs_in_row", runs_in_row)
      .run_threads(runs);
}

}  // namespace

Dims quantized_product_sizes(const View& input, const QuantizedWeight& weight, Contraction over) {
  check_dtype("input", input.dtype);
  if (input.rank() != 2) fail("the input must have 2 dimensions, not ", input.rank());
  check_weight(weight);
  int64_t kept = weight.quantization.n();
  int64_t summed = weight.quantization.k();
  if (over == Contraction::kN) std::swap(kept, summed);
  if (input.sizes[1] != summed) {
    fail("the input has ", input.sizes[1], " columns, but the weight takes ", summed);
  }
  return {input.sizes[0], kept};
}

void check_bias(const std::optional<View>& bias, int64_t columns) {
  if (bias && (computed_as(bias->dtype) != DType::kFloat32 || bias->sizes != Dims{columns})) {
    fail("the bias must be ", columns, " floats");
  }
}

void quantized_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                      const std::optional<View>& bias, const View& out, Contraction over) {
  check_product(input, weight, 2, out, over);
  check_bias(bias, out.sizes[1]);
  if (out.count() == 0) return;
  if (input.count() == 0) {
    return bias ? copy(device, bias->broadcast_to(out.sizes), out) : fill(device, out, 0);
  }
  Operands operands(device, weight);
  Gemm gemm = operands.gemm(input, out, over);
  if (over == Contraction::kK) move_scales_to_epilogue(gemm);
  if (bias) gemm.out.epilogue.addend = bias->broadcast_to(gemm.out.view.sizes);
  run_gemm(device, gemm);
}

std::optional<Siblings> as_siblings(Device& device, const View& input,
                                    const QuantizedWeight& weight, const std::optional<View>& bias,
                                    const View& out) {
  if (!weight.quantization.scales.empty() || !is_dense(weight.data) || input.count() == 0 ||
      out.count() == 0 || (bias && bias->strides[0] != 1)) {
    return std::nullopt;
  }
  const Operands operands(device, weight);
  return as_siblings(device, input, {operands.weight().data, bias, out, weight.quantization});
}

void quantized_grouped_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                              const View& offsets, const View& out, Contraction over) {
  check_product(input, weight, 3, out, over);
  const int64_t experts = weight.quantization.shape[0];
  if (!is_index_vector(offsets) || offsets.count() != experts) {
    fail("the offsets must be ", experts, " integers, one for each expert");
  }
  if (out.count() == 0 || weight.data.count() == 0) return fill(device, out, 0);
  Operands operands(device, weight);
  run_grouped(device, operands.gemm(input, out, over), {Grouping::Kind::kOffsetsAlongM, offsets});
}

void quantized_gathered_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                               const View& indices, const View& out, Contraction over) {
  check_product(input, weight, 3, out, over);
  if (!is_index_vector(indices) || indices.count() != input.sizes[0]) {
    fail("the indices must be ", input.sizes[0], " integers, one for each row");
  }
  expect(weight.quantization.shape[0] > 0 || indices.count() == 0, "there is no expert to choose");
  if (out.count() == 0 || weight.data.count() == 0) return fill(device, out, 0);
  Operands operands(device, weight);
  Gemm gemm = operands.gemm(input, out, over);
  gemm.a.view = gemm.a.view.transposed(0, 1);
  gemm.out.view = gemm.out.view.transposed(0, 1);
  run_grouped(device, gemm, {Grouping::Kind::kIndicesOfB, indices});
}

void quantized_embedding(Device& device, const View& indices, const QuantizedWeight& weight,
                         const View& out) {
  check_weight(weight);
  check_rank(weight, 2);
  expect(is_index_vector(indices), "the indices must be integers, in 1 dimension");
  expect(out.sizes == Dims{indices.count(), weight.quantization.k()}, "the result does not fit");
  expect(weight.quantization.n() > 0 || indices.count() == 0, "there is no row to choose");
  expand(device, weight, indices, out);
}

void dequantize(Device& device, const QuantizedWeight& weight, const View& out) {
  check_weight(weight);
  expect(out.sizes == weight.quantization.shape, "the result does not fit");
  expand(device, weight, std::nullopt, out);
}

}  // namespace pumice::ops
