#include "ops/matrix/direct.h"

#include <bit>

#include "ops/matrix/factor.h"
#include "ops/matrix/fragment_layout.h"

namespace pumice::ops {
namespace {

constexpr int64_t kLeastRows = 8;
constexpr int64_t kMostRows = 32;

int64_t weights_in_run(const Product& product) {
  return 128 / (product.quantization ? product.quantization->bits : 16);
}

bool can_run(Device& device, const Product& product) {
  const DType dtype = product.dtype();
  if (!device.capabilities().matrix_shape(dtype) || product.has_patches() ||
      !has_whole_runs(product.a.view, 2) || !has_whole_runs(product.b.view, 2) ||
      product.depth == 0) {
    return false;
  }
  const std::optional<FragmentLayout> matrix = find_fragment_layout(device, dtype);
  const std::optional<FragmentLayout> vectors = find_second_factor_layout(device, dtype);
  return matrix && vectors &&
         device.capabilities().matrix_shape(dtype)->depth <= matrix->team * widest_run(dtype) &&
         (vectors->team == 1 || (vectors->team == matrix->team && vectors->run == matrix->run));
}

}  // namespace

std::vector<Tiling> list_direct_tilings(Device& device, const Product& product) {
  if (!can_run(device, product)) return {};
  const gpu::Capabilities& capabilities = device.capabilities();
  const gpu::MatrixShape shape = capabilities.matrix_shape(product.dtype()).value();
  const int64_t step =
      find_fragment_layout(device, product.dtype())->team * weights_in_run(product);
  const int64_t rows =
      std::clamp<int64_t>(std::bit_ceil(uint64_t(product.out.rows())), kLeastRows, kMostRows);
  std::vector<Tiling> all;
  for (int64_t down : {1, 2, 4})
    for (int64_t steps : {1, 2, 4})
      for (int64_t layers : {2, 4, 8, 16}) {
        Tiling t{.kernel = MatrixKernel::kDirect,
                 .threads = layers * capabilities.subgroup_size,
                 .rows = rows,
                 .columns = down * shape.rows,
                 .depth = layers * steps * step,
                 .layers = layers};
        if (down * steps > 8 || (layers == 16 && down * steps > 4) ||
            t.depth > product.depth * 3 / 2)
          continue;
        if (layers * std::min(rows, shape.columns) * t.columns * 4 > capabilities.shared_bytes)
          continue;
        const int64_t warps = t.count_tiles(product.out) * layers / capabilities.compute_units;
        if (warps >= 6 && warps <= 120) all.push_back(t);
        if (down == 4 && t.count_tiles(product.out) < 100 && layers >= 8)
          all.push_back(t.split(product.depth, 2));
      }
  return all;
}

bool suits_direct(Device& device, const Product& product) { return false; }

void bind_layouts(Device& device, Launch& launch, DType dtype) {
  const FragmentLayout matrix = find_fragment_layout(device, dtype).value();
  const FragmentLayout vectors = find_second_factor_layout(device, dtype).value();
  launch.define("TEAM", matrix.team)
      .define("TEAM_RUN", matrix.run)
      .define("VECTOR_TEAM", vectors.team)
      .define_list("VECTOR_ORDER", vectors.order);
}

}  // namespace pumice::ops
