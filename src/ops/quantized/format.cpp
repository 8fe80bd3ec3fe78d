#include "ops/quantized/format.h"

#include <algorithm>
#include <array>
#include <bit>

namespace pumice::ops {
namespace {

using enum Scales;

#define FORMAT(name) #name, "#include \"ops/quantized/decoders/" #name ".glsl\"\n"

// Exported files hold these names.
constexpr auto kFormats = std::to_array<WeightFormat>({
    {FORMAT(q4_0), 32, 18, kNone, 7},
    {FORMAT(q4_1), 32, 20, kNone, 5},
    {FORMAT(q5_0), 32, 22, kNone, 10},
    {FORMAT(q5_1), 32, 24, kNone, 8},
    {FORMAT(q8_0), 32, 34, kNone, 7},
    {FORMAT(q2_k), 256, 84, kNone, 7},
    {FORMAT(q3_k), 256, 110, kNone, 17},
    {FORMAT(q4_k), 256, 144, kNone, 9},
    {FORMAT(q5_k), 256, 176, kNone, 13},
    {FORMAT(q6_k), 256, 210, kNone, 15},
    {FORMAT(iq4_nl), 32, 18, kNone, 7, /*has_table=*/true},
    {FORMAT(iq4_xs), 256, 136, kNone, 7, /*has_table=*/true},
    {FORMAT(mxfp4), 32, 17, kNone, 7, /*has_table=*/true},
    {FORMAT(nf4), 2, 1, kAbsmax, 6, /*has_table=*/true},
    {FORMAT(fp4), 2, 1, kAbsmax, 6, /*has_table=*/true},
    {FORMAT(int8), 1, 1, kOfGroups, 5},
    {FORMAT(float8_e4m3fn), 1, 1, kOfGroups, 5},
    {FORMAT(float8_e5m2), 1, 1, kOfGroups, 5},
    {FORMAT(int4), 32, 16, kWithZeros, 6},
    {FORMAT(int4_signed), 32, 16, kThenZeros, 6},
    {FORMAT(int4_tile_packed), 128, 64, kWithZeros, 7, /*has_table=*/false, /*block_rows=*/8},
});

#undef FORMAT

constexpr int64_t kNestedGroup = 256;
constexpr int64_t kMaxAbsmaxGroup = int64_t{1} << 30;  // shaders shift 32 bits by its exponent
constexpr int64_t kMaxWeights = int64_t{1} << 48;

bool is_float32_or_narrower(const View& view) { return computed_as(view.dtype) == DType::kFloat32; }

void check_shape(const Quantization& quantization) {
  const auto& [format, shape, scales, group] = quantization;
  if (shape.size() != 2 && shape.size() != 3) {
    fail("a quantized weight has 2 or 3 dimensions, not ", shape.size());
  }
  int64_t room = kMaxWeights;
  for (const int64_t size : shape) {
    if (size < 0 || size > room) fail("a quantized weight cannot have a size of ", size);
    room /= std::max<int64_t>(size, 1);
  }
  if (format->scales != kAbsmax && quantization.k() % format->block_weights != 0) {
    fail(format->name, "'s blocks of ", format->block_weights, " do not divide a row of ",
         quantization.k());
  }
  if (quantization.n() % format->block_rows != 0) {
    fail(format->name, "'s tiles of ", format->block_rows, " rows do not divide ",
         quantization.n());
  }
}

void check_absmax(const Quantization& quantization) {
  const auto& [format, shape, scales, group] = quantization;
  if (group < format->max_pack() || group > kMaxAbsmaxGroup ||
      !std::has_single_bit(static_cast<uint64_t>(group))) {
    fail(format->name, "'s block size must be a power of two from 32 to 2^30, not ", group);
  }
  const int64_t blocks = divide_up(shape.product(), group);
  const auto check = [&](size_t i, const char* what, bool has_right_dtype, int64_t count) {
    if (has_right_dtype && scales[i].count() == count) return;
    fail("this ", format->name, " weight needs ", count, ' ', what, ", not ", scales[i].count(),
         " of ", name_of(scales[i].dtype));
  };
  if (scales.size() == 1)
    return check(0, "floats of absmax", is_float32_or_narrower(scales[0]), blocks);
  if (scales.size() != 4)
    fail(format->name, " takes 1 or 4 tensors of scales, not ", scales.size());
  check(0, "bytes of absmax", scales[0].dtype == DType::kUInt8, blocks);
  check(1, "floats of nested absmax", is_float32_or_narrower(scales[1]),
        divide_up(blocks, kNestedGroup));
  check(2, "floats in its table", is_float32_or_narrower(scales[2]), 256);
  check(3, "float of offset", is_float32_or_narrower(scales[3]), 1);
}

void check_groups(const Quantization& quantization) {
  const auto& [format, shape, scales, group] = quantization;
  const int64_t k = quantization.k();
  const size_t count = format->scales == kThenZeros ? 2 : 1;
  if (scales.size() != count) {
    fail(format->name, " takes ", count, " tensors of scales, not ", scales.size());
  }
  if (format->scales != kOfGroups && group != 32 && group != 64 && group != 128 && group != 256) {
    fail("the group size must be 32, 64, 128 or 256, not ", group);
  }
  if (group < 0 || (group > 0 && k % group != 0)) {
    fail("groups of ", group, " do not divide a row of ", k);
  }
  const int64_t groups = group == 0 ? 1 : k / group;
  const int64_t rows = quantization.rows();
  Dims wanted = format->scales == kOfGroups ? Dims{rows, groups} : Dims{groups, rows};
  if (format->scales == kWithZeros) wanted.push_back(2);
  for (const View& given : scales) {
    if (is_float32_or_narrower(given) && given.sizes == wanted) continue;
    fail("the scales must be floats, with sizes [", wanted[0], ", ", wanted[1],
         wanted.size() > 2 ? ", 2]" : "]");
  }
}

}  // namespace

const WeightFormat& weight_format(std::string_view name) {
  for (const WeightFormat& format : kFormats) {
    if (format.name == name) return format;
  }
  std::string known;
  for (const WeightFormat& format : kFormats)
    known += concat(known.empty() ? "" : ", ", format.name);
  fail("there is no weight format called \"", name, "\"; there are ", known);
}

bool Quantization::is_ragged() const {
  return k() % format->max_pack() != 0 || group % format->max_pack() != 0;
}

void check_weight(const QuantizedWeight& weight) {
  const auto& [format, shape, scales, group] = weight.quantization;
  check_shape(weight.quantization);
  const int64_t wanted = divide_up(shape.product(), format->block_weights) * format->block_bytes;
  const int64_t given = weight.data.count() * bytes_of(weight.data.dtype);
  if (given != wanted) {
    fail(weight.quantization.rows(), " rows of ", shape.back(), " weights take ", wanted,
         " bytes as ", format->name, ", but there are ", given);
  }
  if (format->scales == kAbsmax) return check_absmax(weight.quantization);
  if (format->scales != kNone) return check_groups(weight.quantization);
  if (!scales.empty() || group != 0) fail(format->name, " takes neither scales nor a group size");
}

void bind_decoder(Launch& launch, const Quantization& quantization, const PackLoads& loads) {
  const auto& [format, shape, scales, group] = quantization;
  launch.define("USES_float16", 1)
      .define("RUN", loads.pack / 2)
      .define("BLOCK_WEIGHTS", format->block_weights)
      .define("BLOCK_BYTES", format->block_bytes)
      .define("UNIT_BYTES", loads.unit_bytes)
      .define("IS_RAGGED", quantization.is_ragged())
      .add_source(format->decoder)
      .set_int("zero", 0)
      .set_index("row_length", quantization.k());
  if (scales.empty()) return;
  launch.read("group_scales", scales[0]);
  if (format->scales == kOfGroups) {
    launch.set_indices("scale_strides", scales[0].strides)
        .set_divisor("group", group > 0 ? group : quantization.k());
    return;
  }
  launch.set_int("group_shift", std::countr_zero(static_cast<uint64_t>(group)));
  if (format->scales != kAbsmax) launch.set_index("weight_rows", quantization.rows());
  if (format->scales == kThenZeros) launch.read("group_zeros", scales[1]);
  if (scales.size() < 4) return;
  launch.read("nested_scales", scales[1])
      .read("nested_table", scales[2])
      .read("nested_offset", scales[3]);
}

}  // namespace pumice::ops
