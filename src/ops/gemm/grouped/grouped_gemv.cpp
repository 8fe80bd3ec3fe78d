#include "ops/gemm/grouped/grouped_gemv.h"

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/gemm/operands/operand.h"

namespace pumice::ops {
namespace {

// Each row reads its matrix again, from the L2 cache. A tile pays from this many rows a matrix.
constexpr int64_t kMaxRowsPerMatrix = 4;
constexpr int64_t kMaxRowsPerMatrixWithMatrixUnits = 2;

// The loads of B that a thread has in flight, and the registers that the larger number needs.
constexpr int64_t kLoads = 8;
constexpr int64_t kFewLoads = 4;
constexpr int64_t kRegistersForLoads = 96;

// The columns that share each read of A, if B is K-major.
constexpr int64_t kKMajorTileN = 2;

// Teams grow to give a compute unit this many threads. The largest stages 8 KiB of A.
constexpr int64_t kThreadsPerUnit = 1024;
constexpr int64_t kMinTeam = 8;
constexpr int64_t kUsualTeam = 32;
constexpr int64_t kMaxTeam = 64;

struct ThreadTile {
  bool is_k_major;
  int64_t width;  // of a load from B
  int64_t tile_n;
  int64_t steps;
};

ThreadTile thread_tile_of(const Device& device, const Gemm& gemm) {
  const int64_t registers = gpu::Budget(device).registers();
  if (const std::optional<Quantization>& quantization = gemm.b.quantization) {
    // A weight that is loaded alone takes registers of its own.
    if (quantization->is_ragged()) return {true, WeightFormat::kMinPack, 1, 1};
    // Packs get a third of the registers.
    const int64_t packs = power_of_two_within(registers / 3 / quantization->format->registers);
    return {true, quantization->format->max_pack(), std::clamp<int64_t>(packs, 1, kFewLoads), 1};
  }
  const int64_t loads = registers >= kRegistersForLoads ? kLoads : kFewLoads;
  const View& b = gemm.b.view;
  const bool is_k_major = gemm.out.n() == 1 || (gemm.k > 1 && b.strides[2] <= b.strides[1]);
  const int64_t width = has_whole_vectors(b, is_k_major ? 2 : 1) ? max_vector_width(b.dtype) : 1;
  if (is_k_major) return {true, width, kKMajorTileN, loads / kKMajorTileN};
  return {false, width, width, loads};
}

}  // namespace

bool prefers_grouped_gemv(const gpu::Capabilities& capabilities, const Gemm& gemm) {
  if (gemm.grouping->kind == Grouping::Kind::kOffsetsAlongK || gemm.b.is_transposed) return false;
  const bool has_matrix_units = capabilities.matrix_shape(gemm.dtype()).has_value();
  return gemm.rows_per_matrix() <=
         (has_matrix_units ? kMaxRowsPerMatrixWithMatrixUnits : kMaxRowsPerMatrix);
}

void run_grouped_gemv(Device& device, const Gemm& gemm) {
  const View& b = gemm.b.view;
  const Output& out = gemm.out;
  const std::optional<Quantization>& quantization = gemm.b.quantization;
  const auto [is_k_major, width, tile_n, steps] = thread_tile_of(device, gemm);

  const int64_t rows = out.batches() * out.m();
  const int64_t teams_per_row = divide_up(out.n(), tile_n);
  const int64_t to_fill =
      kThreadsPerUnit * device.capabilities().compute_units / (rows * teams_per_row);
  const int64_t to_cover = divide_up(gemm.k, steps * (is_k_major ? width : 1));
  const int64_t team_size = std::clamp(
      power_of_two_from(std::min(std::max(to_fill, kUsualTeam), to_cover)), kMinTeam, kMaxTeam);

  Launch launch(device, "ops/gemm/grouped/grouped_gemv.comp");
  const int64_t threads = power_of_two_within(launch.threads());
  if (is_k_major) launch.use_subgroups();
  launch.label("grouped_gemv")
      .compute_in(gemm.dtype())
      .threads(threads)
      .define("B_IS_K_MAJOR", is_k_major)
      .define("VECTOR_WIDTH", width)
      .define("TILE_N", tile_n)
      .define("STEPS", steps)
      .define("TEAM_SIZE", team_size)
      .read("a", gemm.a.view)
      .allow_fusion()
      .read("b", b)
      .write("dst", out.view)
      .allow_fusion();
  if (quantization) bind_decoder(launch, *quantization, {width});
  bind_grouping(launch, gemm);
  bind_load_guards(device, launch, gemm);
  launch.set_indices("a_strides", gemm.a.view.strides)
      .set_indices("b_strides", quantization ? Dims{out.n(), 1} : b.strides)
      .set_indices("dst_strides", out.view.strides)
      .set_index("m", out.m())
      .set_index("n", out.n())
      .set_index("k", gemm.k)
      .set_divisor("rows", rows)
      .set_divisor("rows_per_batch", out.m())
      .set_int("team_size", team_size)
      .arithmetic(2 * out.view.count() * gemm.k)
      .run_groups(rows * divide_up(teams_per_row, threads / team_size));
}

}  // namespace pumice::ops
