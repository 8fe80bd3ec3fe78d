#include "ops/gemm/quantized.h"

#include "ops/elementwise/elementwise.h"
#include "ops/gemm/operands/operand.h"

namespace pumice::ops {
namespace {

constexpr int64_t kPackedRows = 8;

// Holds `view` itself if it is ready and has `dtype`, and otherwise a contiguous copy in `dtype`.
class Prepared {
 public:
  Prepared(Device& device, const View& view, DType dtype, bool is_ready) : view_(view) {
    if (is_ready && view.dtype == dtype) return;
    view_ = copy_.emplace(device, dtype, view.sizes).view();
    copy(device, view, view_);
  }

  const View& view() const { return view_; }

 private:
  std::optional<Scratch> copy_;
  View view_;
};

void check_input(const View& input, const View& out) {
  const DType dtype = input.dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat16 && dtype != DType::kBFloat16) {
    fail("the input must be float32, float16 or bfloat16, not ", name_of(dtype));
  }
  if (input.rank() != 2) fail("the input must have 2 dimensions, not ", input.rank());
  if (out.dtype != dtype || out.rank() != 2 || out.sizes[0] != input.sizes[0]) {
    fail("the result does not match the input");
  }
}

Gemm gemm_of(const View& input, const View& weight, const View& out) {
  return {{input.unsqueezed(0)}, {weight.unsqueezed(0)}, input.sizes[1], {out.unsqueezed(0)}};
}

}  // namespace

void linear_int8(Device& device, const View& input, const View& weight, const View& scales,
                 const View& out) {
  check_input(input, out);
  const int64_t n = out.sizes[1];
  if (weight.dtype != DType::kInt8 || weight.sizes != Dims{n, input.sizes[1]}) {
    fail("the weight must be int8, with ", input.sizes[1], " columns as the input has");
  }
  if (computed_as(scales.dtype) != DType::kFloat32 || scales.sizes != Dims{n}) {
    fail("the scales must be ", n, " floats, one for each row of the weight");
  }
  const bool has_aligned_rows = input.sizes[1] % max_vector_width(DType::kInt8) == 0;
  const Prepared prepared(device, weight, has_aligned_rows ? DType::kInt8 : input.dtype,
                          has_whole_vectors(weight, 1));
  Gemm gemm = gemm_of(input, prepared.view(), out);
  if (has_aligned_rows) gemm.quantization = {.bits = 8};
  gemm.out.epilogue.column_scales = scales;
  run_gemm(device, gemm);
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
  check_input(input, out);
  const int64_t k = input.sizes[1];
  const int64_t n = out.sizes[1];
  if (group != 32 && group != 64 && group != 128 && group != 256) {
    fail("the group size must be 32, 64, 128 or 256, not ", group);
  }
  if (k % group != 0) fail("groups of ", group, " do not divide the input's ", k, " columns");
  if (groups.dtype != input.dtype || groups.sizes != Dims{k / group, n, 2}) {
    fail("the scales and zeros must be ", name_of(input.dtype), ", with sizes [", k / group, ", ",
         n, ", 2]");
  }
  if (count_int4_rows(weight) != n || 8 * weight.count() != n * k) {
    fail("the packed weight does not hold ", n, " rows of ", k, " weights");
  }
  const auto is_aligned = [](const View& view) {
    return view.is_contiguous() && view.data.offset() % 16 == 0;
  };
  const Prepared packed(device, weight, weight.dtype, is_aligned(weight));
  const Prepared pairs(device, groups, groups.dtype, is_aligned(groups));
  Gemm gemm = gemm_of(input, View::contiguous(packed.view().data, DType::kUInt8, {n, k / 2}), out);
  gemm.quantization = {.bits = 4, .group = group, .groups = pairs.view()};
  run_gemm(device, gemm);
}

}  // namespace pumice::ops
