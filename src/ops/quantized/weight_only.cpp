#include "ops/quantized/weight_only.h"

#include "ops/elementwise/elementwise.h"
#include "ops/quantized/quantized.h"

namespace pumice::ops {
namespace {

constexpr int64_t kPackedRows = 8;

int64_t count_columns(const View& input) {
  if (input.rank() != 2) fail("the input must have 2 dimensions, not ", input.rank());
  return input.sizes[1];
}

}  // namespace

void linear_int8(Device& device, const View& input, const View& weight, const View& scales,
                 const View& out) {
  const int64_t k = count_columns(input);
  if (weight.dtype != DType::kInt8 || weight.rank() != 2 || weight.sizes[1] != k) {
    fail("the weight must be int8, with ", k, " columns as the input has");
  }
  const int64_t n = weight.sizes[0];
  if (computed_as(scales.dtype) != DType::kFloat32 || scales.sizes != Dims{n}) {
    fail("the scales must be ", n, " floats, one for each row of the weight");
  }
  const Quantization quantization{&weight_format("int8"), weight.sizes, {scales.unsqueezed(1)}};
  quantized_matmul(device, input, {weight, quantization}, std::nullopt, out);
}

Dims int4_packed_sizes(const View& bytes, int64_t inner_tiles) {
  if (bytes.dtype != DType::kUInt8 || bytes.rank() != 2) {
    fail("the weight must be a uint8 matrix, with two weights in each byte");
  }
  if (inner_tiles != 2 && inner_tiles != 4 && inner_tiles != 8) {
    fail("innerKTiles must be 2, 4 or 8, not ", inner_tiles);
  }
  const int64_t tile_bytes = 8 * inner_tiles;
  if (bytes.sizes[0] % kPackedRows != 0 || bytes.sizes[1] % tile_bytes != 0) {
    fail("the weight's sizes must be multiples of ", kPackedRows, " and ", tile_bytes, ", not ",
         bytes.sizes[0], " and ", bytes.sizes[1]);
  }
  return {bytes.sizes[0] / kPackedRows, bytes.sizes[1] / tile_bytes, 32, inner_tiles / 2};
}

void pack_int4(Device& device, const View& bytes, const View& packed) {
  copy(device, bytes, View::contiguous(packed.data, DType::kUInt8, bytes.sizes));
}

int64_t count_int4_rows(const View& packed) {
  if (packed.dtype != DType::kInt32 || packed.rank() != 4) {
    fail("the weight must be what _convert_weight_to_int4pack gives: int32, with 4 dimensions");
  }
  return packed.sizes[0] * kPackedRows;
}

void linear_int4(Device& device, const View& input, const View& weight, int64_t group,
                 const View& groups, const View& out) {
  const int64_t k = count_columns(input);
  const int64_t n = count_int4_rows(weight);
  if (group > 0 && k % group != 0) {
    fail("groups of ", group, " do not divide the input's ", k, " columns");
  }
  if (8 * weight.count() != n * k) {
    fail("the packed weight does not hold ", n, " rows of ", k, " weights");
  }
  const QuantizedWeight packed{weight, {&weight_format("int4"), {n, k}, {groups}, group}};
  quantized_product_sizes(input, packed, Contraction::kK);
  if (groups.dtype != input.dtype) fail("the scales and zeros must be ", name_of(input.dtype));
  quantized_matmul(device, input, packed, std::nullopt, out);
}

}  // namespace pumice::ops
