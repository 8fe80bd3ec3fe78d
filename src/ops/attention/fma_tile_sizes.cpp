// Sizes the tiles of gemm_fma.glsl.
#include <algorithm>
#include <array>

#include "gpu/device/budget.h"
#include "ops/attention/flex/function_source.h"
#include "ops/attention/operands.h"
#include "ops/attention/tile_sizes.h"

namespace pumice::ops {
namespace {

constexpr int64_t kHeadDimMultiple = 8;

// Beyond this, a tile has so few rows that chunked attention is faster.
constexpr int64_t kMaxHeadDim = 160;

// For addresses and counters.
constexpr int64_t kSpareRegisters = 16;
constexpr int64_t kHoistedRegisters = 44;  // for each score GEMM, with Quirks::hoists_addresses

constexpr int64_t kMaxRolledRegisters = 128;

// Unpacking holds each operand twice.
constexpr int64_t kMinPackingRegisters = 96;

struct ThreadGrid {
  int64_t thread_rows;
  int64_t thread_columns;
  int64_t threads_per_row;
  int64_t threads;
};

// A row's threads share its accumulators, so a wide head needs more of them.
constexpr int64_t kMaxThreadDims = 12;

// The best first.
constexpr auto kGrids = std::to_array<ThreadGrid>({
    {4, 8, 8, 128},
    {4, 8, 16, 256},
    {4, 4, 8, 128},
    {4, 4, 16, 256},
    {4, 4, 16, 128},
    {4, 4, 32, 256},
});

constexpr int64_t kMaxParts = 2;  // of output_gemm()

struct Staging {
  int64_t part_width;
  int64_t max_tile_k;
};

// From the fewest barriers to the least shared memory.
constexpr auto kStagings = std::to_array<Staging>({{4, 20}, {2, 20}, {4, 8}, {2, 8}});

// The deepest k-tile of whole vectors that divides a GEMM's k.
int64_t tile_k_for(int64_t words, int64_t limit) {
  int64_t tile_k = limit;
  while (words % tile_k != 0) tile_k -= 4;
  return tile_k;
}

int64_t registers_of(const ThreadGrid& grid, const AttentionTiling& tiling) {
  const int64_t dims = divide_up(tiling.head_dim, grid.threads_per_row);
  const int64_t scores = score_gemms_of(tiling.pass) * grid.thread_rows * grid.thread_columns;
  const int64_t accumulators = outputs_of(tiling.pass) * grid.thread_rows * dims;
  const int64_t operands = grid.thread_rows + std::max(grid.thread_columns, dims);
  const int64_t statistics = 2 * grid.thread_rows;
  return scores + accumulators + operands + statistics + kSpareRegisters;
}

int64_t shared_bytes_of(const ThreadGrid& grid, const AttentionTiling& tiling, int64_t lanes) {
  const auto& gemms = std::get<FmaTiling>(tiling.gemms);
  const auto bytes = [](int64_t k, int64_t length) { return k * (4 * length + 8); };
  const int64_t part_words = gemms.part_width * grid.threads_per_row / (gemms.packs ? 2 : 1);
  const int64_t partials = lanes < grid.threads_per_row ? grid.threads / lanes : 0;
  return bytes(std::max(gemms.score_tile_k, part_words), tiling.rows) +
         std::max(bytes(gemms.score_tile_k, tiling.columns),
                  bytes(gemms.output_tile_k, round_up(tiling.head_dim, grid.threads_per_row))) +
         4 * grid.thread_rows * partials;
}

}  // namespace

std::optional<AttentionTiling> find_fma_tiling(Device& device, const Attention& attention,
                                               AttentionPass pass) {
  const gpu::Capabilities& capabilities = device.capabilities();
  const gpu::Budget budget(device);
  const int64_t head_dim = padded_head_dim(attention, kHeadDimMultiple);
  if (head_dim > kMaxHeadDim) return std::nullopt;
  const bool hoists = device.quirks().hoists_addresses;
  const int64_t registers =
      budget.registers() - (hoists ? score_gemms_of(pass) * kHoistedRegisters : 0);
  const DType dtype = attention.query.dtype;
  const bool is_half = dtype == DType::kFloat16;
  // Given the registers to unroll a k-tile, widening operands once beats unpacking them at each
  // use. A float16 conversion that treats denormals apart is too long to repeat in any case.
  const bool has_dot = is_half && device.has(gpu::Tier::kFloat16Dot);
  const bool can_unroll = registers > kMaxRolledRegisters;
  const bool unpacks_quickly =
      dtype == DType::kBFloat16 ||
      (is_half && device.has(gpu::Tier::kFloat16) && capabilities.float16_denormals);
  const bool packs =
      has_dot || (unpacks_quickly && !can_unroll && registers >= kMinPackingRegisters);
  const int64_t per_word = packs ? 2 : 1;
  const int64_t lanes = device.has(gpu::Tier::kSubgroups) ? budget.lanes() : 1;
  const int64_t columns =
      pass == AttentionPass::kBackwardDKV ? attention.queries() : attention.keys();

  for (const ThreadGrid& grid : kGrids) {
    AttentionTiling tiling{.pass = pass,
                           .rows = grid.threads / grid.threads_per_row * grid.thread_rows,
                           .columns = grid.threads_per_row * grid.thread_columns,
                           .threads = grid.threads,
                           .head_dim = head_dim};
    // A wide tile needs registers to spare, and columns to fill it.
    const bool is_wide = grid.thread_columns > kGrids.back().thread_columns;
    if (is_wide && (!can_unroll || 2 * columns <= tiling.columns)) continue;
    if (head_dim > kMaxThreadDims * grid.threads_per_row) continue;
    if (grid.threads > capabilities.threads ||
        registers_of(grid, tiling) + flex_registers(attention) > registers) {
      continue;
    }
    for (const auto [part_width, max_tile_k] : kStagings) {
      if (grid.thread_columns > kMaxParts * part_width) continue;
      tiling.gemms = FmaTiling{
          .threads_per_row = grid.threads_per_row,
          .score_tile_k = tile_k_for(head_dim / per_word, max_tile_k),
          .output_tile_k = tile_k_for(part_width * grid.threads_per_row / per_word, max_tile_k),
          .part_width = part_width,
          .packs = packs,
          .has_dot = has_dot,
          .defeats_hoisting = hoists,
          .unrolls_k_tile = can_unroll && !packs && !device.quirks().is_software};
      if (shared_bytes_of(grid, tiling, lanes) + tiling.common_shared_bytes(attention) <=
          budget.shared_bytes(tiling.threads)) {
        return tiling;
      }
    }
  }
  return std::nullopt;
}

}  // namespace pumice::ops
