#include "ops/gemm/tuning/tile_table.h"

#include <array>
#include <bit>
#include <utility>

#include "gpu/device/budget.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/scaling/scaling.h"
#include "ops/gemm/tuning/footprint.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;

struct Size {
  int64_t m;
  int64_t n;
};

struct Tile {
  Size subtiles;
  Size subtile;
  int64_t tile_k;
  int64_t k_slices = 1;
  bool is_pipelined = false;
};

// A subtile here is a thread tile, in elements. Other integers than int8, and float64, are rare,
// and get one tile.
constexpr auto kFmaTiles = std::to_array<Tile>({
    {{8, 16}, {8, 8}, 16, 1, true},
    {{16, 8}, {8, 8}, 16, 1, true},
    {{16, 16}, {8, 8}, 8, 1, true},
    {{8, 16}, {8, 8}, 8, 1, true},
    {{8, 16}, {8, 4}, 16},
    {{8, 16}, {4, 4}, 32},
    {{8, 8}, {4, 4}, 32},
    // Low-rank products, where N, M or K is small
    {{32, 4}, {4, 4}, 16},
    {{4, 32}, {4, 4}, 16},
    {{8, 32}, {4, 4}, 16},
});
constexpr std::array kOtherFmaTiles{Tile{{8, 16}, {8, 4}, 8}};
constexpr Tile kSmallestFmaTile{{16, 8}, {4, 4}, 4};  // for a budget that nothing fits

// A subtile here is a subgroup tile. Sizes count units, which every MMA shape divides.
constexpr gpu::MatrixShape kCooperativeUnit{16, 16, 16};
constexpr auto kCooperativeTiles = std::to_array<Tile>({
    // Large GEMMs
    {{2, 2}, {4, 4}, 4, 1, true},
    {{2, 2}, {4, 4}, 4},
    {{2, 2}, {4, 4}, 2, 1, true},
    {{2, 2}, {4, 2}, 4},
    {{2, 2}, {2, 4}, 4},
    {{2, 2}, {2, 2}, 4},
    {{2, 2}, {2, 2}, 2},
    // Sizes at which those would leave the last wave, or the last column of tiles, mostly empty
    {{4, 2}, {3, 4}, 4, 1, true},
    {{2, 2}, {3, 4}, 4},
    {{2, 2}, {4, 3}, 4},
    {{4, 2}, {2, 5}, 4, 1, true},
    {{4, 1}, {2, 5}, 4},
    {{2, 2}, {2, 3}, 4},
    // Small M and N, where a long k-tile waits for memory less often
    {{2, 2}, {2, 2}, 8, 2},
    {{1, 2}, {2, 2}, 8, 2},
    {{2, 1}, {2, 2}, 8, 2},
    {{1, 4}, {1, 1}, 8},
    {{1, 1}, {1, 2}, 8, 4},
    {{1, 1}, {1, 1}, 16, 4},
    // Convolutions with many pixels and few channels
    {{4, 1}, {2, 4}, 1},
    {{4, 1}, {2, 2}, 2},
    {{4, 1}, {2, 1}, 2},
    {{1, 4}, {4, 2}, 1},
    {{1, 4}, {2, 2}, 2},
});

// BF16x3 takes twice the shared memory and both sets of fragments, so its k-tiles are shorter.
constexpr auto kBf16x3Tiles = std::to_array<Tile>({
    {{2, 2}, {4, 4}, 1},
    {{2, 2}, {4, 2}, 1},
    {{2, 2}, {2, 4}, 1},
    {{2, 2}, {2, 2}, 2},
    {{1, 2}, {2, 2}, 4, 2},
    {{1, 1}, {1, 1}, 8, 4},
});

GemmConfig config_of(GemmKernel kernel, const Tile& tile, const gpu::MatrixShape& unit,
                     int64_t threads_per_subtile) {
  const auto& [subtiles, subtile, tile_k, k_slices, is_pipelined] = tile;
  return {.kernel = kernel,
          .threads = subtiles.m * subtiles.n * k_slices * threads_per_subtile,
          .tile_m = subtiles.m * subtile.m * unit.m,
          .tile_n = subtiles.n * subtile.n * unit.n,
          .tile_k = tile_k * unit.k,
          .subtile_m = subtile.m * unit.m,
          .subtile_n = subtile.n * unit.n,
          .k_slices = k_slices,
          .is_pipelined = is_pipelined};
}

Staging staging_for(const Device& device, const Gemm& gemm, const gpu::MatrixShape& shape) {
  const Capabilities& capabilities = device.capabilities();
  // Only 16-bit elements are transposed as they load.
  if ((device.quirks().transposes_fragments && !gemm.is_int8()) || gemm.allows_bf16x3) {
    return Staging::kAsLoaded;
  }
  const bool is_dpas = device.quirks().has_dpas_fragments && shape.m == 8 &&
                       shape.k * bytes_of(gemm.dtype()) == 32 &&
                       shape.n == capabilities.subgroup_size;
  return is_dpas ? Staging::kDpas : Staging::kKMajor;
}

int64_t min_tile_k(const Gemm& gemm) {
  return gemm.b.quantization && !gemm.b.is_transposed ? WeightFormat::kMinPack : 1;
}

// Shifting blocks into place and converting their codes leaves no registers for pipelining.
bool has_costly_decoder(const Gemm& gemm) {
  const std::optional<Quantization>& quantization = gemm.b.quantization;
  return quantization && !quantization->format->has_aligned_blocks();
}

// Only a K-major operand's tile may have any height. See tile_slots.glsl.
bool can_load(const Device& device, const Gemm& gemm, const GemmOperand& operand, int64_t tile_mn) {
  return std::has_single_bit(static_cast<uint64_t>(tile_mn)) ||
         (choose_load_mode(operand) == LoadMode::kVectorAlongK && !gemm.b.quantization &&
          !gemm.is_int8() && !gemm.grouping && !needs_scaling(device.capabilities(), gemm));
}

// Beyond this, Apple's GPUs give each thread fewer registers.
constexpr int64_t kMaxThreads = 256;

// Cuts a config down until it fits the device's budget, giving up first what gains least.
class Fitter {
 public:
  // `smallest` is the smallest subtile and slice of a k-tile that the kernel allows.
  Fitter(const Device& device, const Gemm& gemm, const gpu::MatrixShape& smallest)
      : device_(device), gemm_(gemm), smallest_(smallest) {}

  // Adds what becomes of `config`, unless it cannot be made to fit or is there already.
  void add(GemmConfig config, std::vector<GemmConfig>& all) const {
    if (config.threads > device_.capabilities().threads) return;
    config.tile_k = std::max(config.tile_k, min_tile_k(gemm_));
    while (lacks_registers(config) || lacks_shared_memory(config)) {
      if (!shrink(config)) return;
    }
    if (std::ranges::count(all, config) == 0) all.push_back(config);
  }

 private:
  bool lacks_registers(const GemmConfig& config) const {
    return registers_of(device_, gemm_, config) > gpu::Budget(device_).registers();
  }

  bool lacks_shared_memory(const GemmConfig& config) const {
    const Capabilities& capabilities = device_.capabilities();
    return staged_bytes_of(gemm_.dtype(), config) >
               gpu::Budget(device_).shared_bytes(config.threads) ||
           shared_bytes_of(capabilities, gemm_, config) > capabilities.shared_bytes;
  }

  bool shrink(GemmConfig& config) const {
    const bool is_fma = config.kernel == GemmKernel::kFma;
    const int64_t min_k = std::max(smallest_.k * config.k_slices, min_tile_k(gemm_));
    // Pipelining takes a second set of fragments, or in the FMA kernel a second buffer.
    const auto drop_pipelining = [&] { return std::exchange(config.is_pipelined, false); };
    const auto halve_k_down_to = [&](int64_t least) {
      const bool is_longer = config.tile_k > least;
      if (is_longer) config.tile_k /= 2;
      return is_longer;
    };
    if (!is_fma && lacks_registers(config) && drop_pipelining()) return true;
    return halve_k_down_to(std::max(min_k, 2 * smallest_.k)) ||
           (lacks_registers(config) && halve_subtile(config)) || halve_k_down_to(min_k) ||
           drop_pipelining();
  }

  // Shares the tile among twice the threads.
  bool halve_subtile(GemmConfig& config) const {
    const int64_t down = config.subtile_m / smallest_.m;
    const int64_t across = config.subtile_n / smallest_.n;
    if ((down % 2 == 1 && across % 2 == 1) ||
        2 * config.threads > std::min(kMaxThreads, device_.capabilities().threads)) {
      return false;
    }
    const bool is_tall = across % 2 == 1 || (down % 2 == 0 && config.subtile_m >= config.subtile_n);
    (is_tall ? config.subtile_m : config.subtile_n) /= 2;
    config.threads *= 2;
    return true;
  }

  const Device& device_;
  const Gemm& gemm_;
  gpu::MatrixShape smallest_;
};

}  // namespace

std::vector<GemmConfig> list_fma_tiles(const Device& device, const Gemm& gemm,
                                       FmaArithmetic arithmetic) {
  std::span<const Tile> tiles = kFmaTiles;
  if (computed_as(gemm.dtype()) != DType::kFloat32 && !gemm.is_int8()) tiles = kOtherFmaTiles;
  const int64_t width = max_vector_width(gemm.dtype());
  const auto config_for = [&](const Tile& tile) {
    GemmConfig config = config_of(GemmKernel::kFma, tile, {1, 1, k_per_item(arithmetic)}, 1);
    config.tile_k = std::max({config.tile_k, width, min_tile_k(gemm)});
    config.arithmetic = arithmetic;
    // Without prefetching, a k-tile of twice the length does more good than a second buffer.
    if (!overlaps_loads(device) && std::exchange(config.is_pipelined, false)) config.tile_k *= 2;
    return config;
  };
  const Fitter fitter(device, gemm, {4, 4, width});
  std::vector<GemmConfig> all;
  for (const Tile& tile : tiles) fitter.add(config_for(tile), all);
  if (all.empty()) all.push_back(config_for(kSmallestFmaTile));
  return all;
}

std::vector<GemmConfig> list_cooperative_tiles(const Device& device, const Gemm& gemm) {
  const Capabilities& capabilities = device.capabilities();
  const std::optional<gpu::MatrixShape> shape = mma_shape_of(capabilities, gemm);
  // BF16x3 has no kDpas staging, without which it would take a message for each word.
  if (!shape || (gemm.allows_bf16x3 && device.quirks().has_dpas_fragments)) return {};
  // A software device gains nothing from large tiles, and is slow to compile them.
  gpu::MatrixShape unit = device.quirks().is_software ? *shape : kCooperativeUnit;
  // An int8 k-tile of twice the depth has the same bytes.
  if (gemm.is_int8()) unit.k = std::min(unit.k, kCooperativeUnit.k) * 2;
  const int64_t width = max_vector_width(gemm.dtype());
  const Fitter fitter(device, gemm, {shape->m, shape->n, std::max(shape->k, width)});
  std::vector<GemmConfig> all;
  for (const Tile& tile :
       gemm.allows_bf16x3 ? std::span<const Tile>(kBf16x3Tiles) : kCooperativeTiles) {
    // A scaled GEMM checks each sum where it is staged, before slices would be added up.
    if (tile.k_slices > 1 && needs_scaling(capabilities, gemm)) continue;
    GemmConfig config = config_of(GemmKernel::kCooperative, tile, unit, capabilities.subgroup_size);
    if (std::min(config.tile_m, config.tile_n) < width ||
        !can_load(device, gemm, gemm.a, config.tile_m) ||
        !can_load(device, gemm, gemm.b, config.tile_n))
      continue;
    config.staging = staging_for(device, gemm, *shape);
    config.is_pipelined &=
        overlaps_loads(device) && config.staging != Staging::kDpas && !has_costly_decoder(gemm);
    fitter.add(config, all);
  }
  return all;
}

}  // namespace pumice::ops
