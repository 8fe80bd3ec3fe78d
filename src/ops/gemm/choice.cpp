#include "ops/gemm/choice.h"

#include "ops/gemm/direct.h"
#include "ops/gemm/estimate.h"
#include "ops/gemm/tiles.h"
#include "ops/gemm/vectors.h"

namespace pumice::ops {
namespace {

using enum MatrixKernel;
using gpu::Capabilities;

// A thread that keeps this much may spill its registers.
constexpr int64_t kDemandingBytes = 768;

bool is_demanding(const Product& product, const Tiling& tiling) {
  return register_bytes_of(product.dtype(), tiling) >= kDemandingBytes * tiling.threads;
}

// Each tile, whole and with splits that give a compute unit a few workgroups.
void add_tilings(const Capabilities& capabilities, const Product& product, MatrixKernel kernel,
                 std::vector<Tiling>& all) {
  for (const Tiling& tile : list_tiles(capabilities, product, kernel)) {
    all.push_back(tile);
    for (const int64_t groups_per_unit : {1, 2, 3, 4, 8}) {
      const int64_t groups = groups_per_unit * capabilities.compute_units;
      const Tiling split = tile.split(product.depth, groups / tile.count_tiles(product.out));
      if (split != all.back()) all.push_back(split);
    }
  }
}

std::vector<Tiling> by_estimate(const Capabilities& capabilities, const Product& product,
                                std::initializer_list<MatrixKernel> kernels) {
  std::vector<Tiling> all;
  for (const MatrixKernel kernel : kernels) add_tilings(capabilities, product, kernel, all);
  std::vector<std::pair<double, Tiling>> estimated;
  estimated.reserve(all.size());
  for (const Tiling& tiling : all) {
    estimated.emplace_back(estimate_time(capabilities, product, tiling), tiling);
  }
  std::ranges::stable_sort(estimated, {}, [](const auto& one) { return one.first; });
  std::ranges::transform(estimated, all.begin(), [](const auto& one) { return one.second; });
  return all;
}

// A software device takes seconds to compile each, and gains little by any.
bool is_plain(const Product& product, const Tiling& tiling) {
  return tiling.rows == tiling.columns && tiling.layers == 1 && !is_demanding(product, tiling);
}

// NVIDIA's driver spills to shared memory first, which costs about what a pipeline gains.
bool has_enough_registers(Device& device, const Product& product, const Tiling& tiling) {
  if (!is_demanding(product, tiling)) return true;
  const gpu::Resources needed = resources_of(device, product, tiling);
  const int64_t declared = shared_bytes_of(device.capabilities(), product.dtype(), tiling);
  return !needed.spills && (!tiling.is_pipelined || needed.shared_bytes <= declared);
}

// Weights that are decoded two at a time are worth the matrix units even for one vector.
bool decodes_pairs(const Capabilities& capabilities, const Product& product) {
  return product.quantization && product.quantization->bits == 4 &&
         product.dtype() == DType::kFloat16 && capabilities.float16;
}

std::optional<Tiling> find_best(Device& device, const Product& product, MatrixKernel kernel) {
  const bool is_software = device.info().kind == gpu::DeviceKind::kSoftware;
  for (const Tiling& tiling : by_estimate(device.capabilities(), product, {kernel})) {
    if (is_software ? is_plain(product, tiling) : has_enough_registers(device, product, tiling)) {
      return tiling;
    }
  }
  return std::nullopt;
}

}  // namespace

Tiling choose_tiling(Device& device, const Product& product) {
  const bool has_vectors = suits_vectors(device.capabilities(), product);
  if (!has_vectors || decodes_pairs(device.capabilities(), product)) {
    if (const std::optional<Tiling> direct = find_suited_direct_tiling(device, product)) {
      return *direct;
    }
  }
  if (has_vectors) return list_vector_tilings(device.capabilities(), product).front();
  const std::optional<Tiling> on_matrix_units = find_best(device, product, kCooperative);
  return on_matrix_units ? *on_matrix_units : choose_general_tiling(device, product);
}

Tiling choose_general_tiling(Device& device, const Product& product) {
  return find_best(device, product, kFma).value();
}

std::vector<Tiling> list_tilings(Device& device, const Product& product) {
  const Capabilities& capabilities = device.capabilities();
  std::vector<Tiling> all = by_estimate(capabilities, product, {kCooperative});
  if (all.empty() || product.dtype() == DType::kFloat32) {
    all = by_estimate(capabilities, product, {kCooperative, kFma});
  }
  const std::vector<Tiling> direct = list_direct_tilings(device, product);
  all.insert(all.begin(), direct.begin(), direct.end());
  if (has_few_vectors(product)) {
    const std::vector<Tiling> vectors = list_vector_tilings(capabilities, product);
    all.insert(all.begin(), vectors.begin(), vectors.end());
  }
  return all;
}

}  // namespace pumice::ops
