#include "ops/gemm/direct.h"

#include "ops/core/matrix_units/fragment_layout.h"
#include "ops/gemm/factor.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMinRows = 8;
constexpr int64_t kMaxRows = 32;
constexpr int64_t kMaxLayers = 16;

// With less, the layers spend longer on adding up their sums than on making them.
constexpr int64_t kMinSuitedDepth = 512;

// A split costs a second dispatch, so each one makes at least this many passes.
constexpr int64_t kMinPassesInSplit = 4;

struct Shape {
  int64_t fragments;           // of the matrix, that share each load of the vectors
  int64_t steps;               // whose loads are in flight at once
  int64_t subgroups_per_unit;  // layers, and then splits, grow until a compute unit has so many
};

// More rows need more fragments to share their loads. Decoding weights needs the registers that a
// second step would take.
constexpr Shape kFewRows{1, 2, 24};
constexpr Shape kManyRows{2, 2, 12};
constexpr Shape kManyRowsBy8Bits{2, 1, 12};
constexpr Shape kFewRowsBy4Bits{2, 1, 24};
constexpr Shape kManyRowsBy4Bits{4, 1, 6};
constexpr std::array kShapes{kFewRows, kManyRows, kManyRowsBy8Bits, kFewRowsBy4Bits,
                             kManyRowsBy4Bits};

// A software device emulates the matrix units, and needs minutes to compile many products of them.
constexpr Shape kEmulated{1, 1, 4};
constexpr int64_t kMaxEmulatedRows = 16;

bool is_software(const Device& device) { return device.info().kind == gpu::DeviceKind::kSoftware; }

int64_t weight_bits(const Product& product) {
  return product.quantization ? product.quantization->bits : 16;
}

Shape usual_shape(const Device& device, const Product& product) {
  if (is_software(device)) return kEmulated;
  const bool has_few_rows = product.out.rows() <= kMinRows;
  if (weight_bits(product) == 4) return has_few_rows ? kFewRowsBy4Bits : kManyRowsBy4Bits;
  if (has_few_rows) return kFewRows;
  return weight_bits(product) == 8 ? kManyRowsBy8Bits : kManyRows;
}

bool can_run(Device& device, const Product& product) {
  const DType dtype = product.dtype();
  const std::optional<gpu::MatrixShape> fragment = device.capabilities().matrix_shape(dtype);
  const int64_t most_rows = is_software(device) ? kMaxEmulatedRows : kMaxRows;
  if (!fragment || product.has_patches() || product.out.rows() > most_rows || product.depth == 0 ||
      !has_whole_vectors(product.a.view, 2) || !has_whole_vectors(product.b.view, 2)) {
    return false;
  }
  const std::optional<FragmentLayout> matrix = find_fragment_layout(device, dtype);
  const std::optional<FragmentLayout> vectors = find_second_factor_layout(device, dtype);
  return matrix && vectors && fragment->k <= matrix->team * max_vector_width(dtype) &&
         (vectors->team == 1 || (vectors->team == matrix->team && vectors->run == matrix->run));
}

Tiling tiling_of(Device& device, const Product& product, const Shape& shape) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const gpu::MatrixShape fragment = capabilities.matrix_shape(product.dtype()).value();
  const int64_t team = find_fragment_layout(device, product.dtype()).value().team;
  const int64_t layer_depth = shape.steps * team * 128 / weight_bits(product);
  Tiling tiling{.kernel = MatrixKernel::kDirect,
                .rows = std::max(power_of_two_from(product.out.rows()), kMinRows),
                .columns = shape.fragments * fragment.m};

  const int64_t layer_bytes =
      std::min(tiling.rows, fragment.n) * tiling.columns * bytes_of(DType::kFloat32);
  const int64_t to_fill = power_of_two_from(divide_up(
      shape.subgroups_per_unit * capabilities.compute_units, tiling.count_tiles(product.out)));
  tiling.layers = power_of_two_within(
      std::min({to_fill, kMaxLayers, capabilities.threads / capabilities.subgroup_size,
                capabilities.shared_bytes / layer_bytes, divide_up(product.depth, layer_depth)}));
  tiling.threads = tiling.layers * capabilities.subgroup_size;
  tiling.depth = tiling.layers * layer_depth;
  const int64_t passes = divide_up(product.depth, tiling.depth);
  return tiling.split(product.depth, std::min(to_fill / tiling.layers, passes / kMinPassesInSplit));
}

}  // namespace

std::vector<Tiling> list_direct_tilings(Device& device, const Product& product) {
  if (!can_run(device, product)) return {};
  std::vector<Tiling> all{tiling_of(device, product, usual_shape(device, product))};
  if (is_software(device)) return all;
  for (const Shape& shape : kShapes) {
    const Tiling tiling = tiling_of(device, product, shape);
    if (std::ranges::count(all, tiling) == 0) all.push_back(tiling);
  }
  return all;
}

std::optional<Tiling> find_suited_direct_tiling(Device& device, const Product& product) {
  if (product.depth < kMinSuitedDepth || !can_run(device, product)) return std::nullopt;
  const Tiling tiling = tiling_of(device, product, usual_shape(device, product));
  const int64_t groups = tiling.count_tiles(product.out) * tiling.splits;
  return 2 * groups >= device.capabilities().compute_units ? std::optional(tiling) : std::nullopt;
}

void bind_layouts(Device& device, Launch& launch, DType dtype) {
  const FragmentLayout matrix = find_fragment_layout(device, dtype).value();
  const FragmentLayout vectors = find_second_factor_layout(device, dtype).value();
  launch.define("TEAM", matrix.team)
      .define("TEAM_RUN", matrix.run)
      .define("VECTOR_TEAM", vectors.team)
      .define_list("VECTOR_ORDER", vectors.order);
}

}  // namespace pumice::ops
