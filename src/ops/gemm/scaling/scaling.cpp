#include "ops/gemm/scaling/scaling.h"

#include "ops/gemm/operands/operand.h"

namespace pumice::ops {
namespace {

// With a shorter side, the FMA kernel is bound by reading the other operand once.
constexpr int64_t kMinSide = 48;

// With less work for each compute unit, the second dispatch costs more than the matrix units save.
constexpr int64_t kMinMultiplyAddsPerUnit = int64_t{1} << 20;

// The tile of find_row_scales.comp. A short K gets a short k-tile, and so more rows.
constexpr int64_t kShortTileK = 64;
constexpr int64_t kLongTileK = 256;
constexpr int64_t kElementsPerThread = 32;

// An operand is converted once for each tile along the other's MN. From this extent on, a copy is
// cheaper. It may take only a small share of the device's memory, and is done without if need be.
constexpr int64_t kMinCopyExtent = 1024;
constexpr int64_t kMemoryPerCopy = 128;

std::optional<Scratch> make_copy(Device& device, const GemmOperand& operand, int64_t other_extent) {
  const View& view = operand.view;
  if (operand.im2col || other_extent < kMinCopyExtent ||
      view.count() * bytes_of(view.dtype) > device.capabilities().memory_bytes / kMemoryPerCopy ||
      !(view.is_contiguous() || view.transposed(1, 2).is_contiguous()) ||
      !is_vectorized(choose_load_mode(operand))) {
    return std::nullopt;
  }
  try {
    return Scratch(device, DType::kFloat16, {view.count()});
  } catch (const OutOfMemory&) {
    return std::nullopt;
  }
}

// With groups along M, the output has one batch, but each group's matrix has its own scales.
int64_t count_batches(const Gemm& gemm) {
  const bool is_along_m = gemm.has_grouping(Grouping::Kind::kOffsetsAlongM);
  return is_along_m ? gemm.b.view.sizes[0] : gemm.out.batches();
}

}  // namespace

bool needs_scaling(const gpu::Capabilities& capabilities, const Gemm& gemm) {
  return gemm.dtype() == DType::kBFloat16 && !capabilities.matrix_shape(DType::kBFloat16) &&
         capabilities.matrix_shape(DType::kFloat16) && capabilities.float16;
}

bool is_worth_scaling(const gpu::Capabilities& capabilities, const Gemm& gemm) {
  return std::min(gemm.rows_per_matrix(), gemm.out.n()) >= kMinSide &&
         gemm.out.view.count() * gemm.k_per_batch() >=
             kMinMultiplyAddsPerUnit * capabilities.compute_units;
}

RowScaling::RowScaling(Device& device, const Gemm& gemm, const GemmConfig& config)
    : device_(device),
      gemm_(gemm),
      config_(config),
      scales_(device, DType::kUInt32,
              {count_batches(gemm) * config.split_k, gemm.out.m() + gemm.out.n()}),
      copy_of_a_(gemm.grouping ? std::nullopt : make_copy(device, gemm.a, gemm.out.n())),
      copy_of_b_(gemm.grouping || gemm.b.quantization ? std::nullopt
                                                      : make_copy(device, gemm.b, gemm.out.m())) {}

void RowScaling::bind(Launch& launch) const {
  launch.read("row_scales", scales_.view());
  if (copy_of_a_) launch.read("a_copy", copy_of_a_->view()).define("READS_COPY_OF_A", 1);
  if (copy_of_b_) launch.read("b_copy", copy_of_b_->view()).define("READS_COPY_OF_B", 1);
}

void RowScaling::prepare() const {
  Launch launch(device_, "ops/gemm/scaling/find_row_scales.comp");
  const int64_t threads = power_of_two_within(launch.threads());
  const int64_t k_per_split = config_.k_per_split(gemm_.k);
  const int64_t tile_k = k_per_split < kLongTileK ? kShortTileK : kLongTileK;
  const int64_t rows = threads * kElementsPerThread / tile_k;
  const int64_t tiles = divide_up(gemm_.out.m(), rows) + divide_up(gemm_.out.n(), rows);
  launch.compute_in(gemm_.dtype())
      .threads(threads)
      .define("TILE_M", rows)
      .define("TILE_N", rows)
      .define("TILE_K", tile_k);
  bind_operands(device_, launch, gemm_);
  if (copy_of_a_) launch.write("a_copy", copy_of_a_->view());
  if (copy_of_b_) launch.write("b_copy", copy_of_b_->view());
  launch.write("row_scales", scales_.view())
      .set_index("m", gemm_.out.m())
      .set_index("n", gemm_.out.n())
      .set_index("k", gemm_.k)
      .set_index("k_per_split", k_per_split)
      .set_divisor("split_k", config_.split_k)
      .set_divisor("tiles", tiles)
      .run_groups(scales_.view().sizes[0] * tiles);
}

}  // namespace pumice::ops
