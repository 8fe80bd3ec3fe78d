#include "ops/gemm/kernels/gemv.h"

#include "gpu/device/budget.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/tuning/footprint.h"

namespace pumice::ops {
namespace {

using gpu::Capabilities;

constexpr int64_t kMaxM = 8;
constexpr int64_t kMaxMWithMatrixUnits = 4;
constexpr int64_t kMaxVectorWidth = 8;
constexpr int64_t kThreads = 256;
constexpr int64_t kQuantizedThreads = kSiblingThreads;
constexpr int64_t kMinQuantizedTeam = 32;

// To coalesce, adjacent threads should read a whole cache line, and at least a whole sector.
constexpr int64_t kCacheLineBytes = 128;
constexpr int64_t kSectorBytes = 32;

// Split-K costs a second dispatch, so each split must have at least this many k-tiles.
constexpr int64_t kMinKTilesPerSplit = 16;

struct Tuning {
  int64_t tile_n;            // columns that share each load of A, if B is K-major
  int64_t loads;             // loads of B that each thread has in flight
  int64_t threads_per_unit;  // teams grow to give a compute unit this many threads
};

constexpr auto kTunings = std::to_array<Tuning>({
    {2, 8, 1024},
    {4, 4, 1024},
    {2, 4, 1024},
    {4, 8, 512},
    {1, 8, 1024},
    {8, 8, 2048},
    {4, 4, 2048},
    {2, 8, 512},
});

// Decoding is bound by arithmetic, so its workgroups should all fit on the device at once.
constexpr Tuning kQuantizedTuning{4, 4, 480};

// The direction and the size of the vector loads from the matrix, B.
struct MatrixLoads {
  bool is_k_major;
  int64_t width;
  int64_t bytes;

  int64_t step_k() const { return is_k_major ? width : 1; }
};

// A load along N covers no more than the tile.
MatrixLoads matrix_loads_of(const Gemm& gemm, int64_t tile_n) {
  if (const std::optional<Quantization>& weights = gemm.b.quantization) {
    return {true, weights->is_ragged() ? WeightFormat::kMinPack : weights->format->max_pack(), 16};
  }
  const View& matrix = gemm.b.view;
  const bool is_k_major =
      gemm.out.n() == 1 || (gemm.k > 1 && matrix.strides[2] <= matrix.strides[1]);
  const bool are_whole = has_whole_vectors(matrix, is_k_major ? 2 : 1);
  const int64_t width =
      are_whole ? std::min(max_vector_width(matrix.dtype), is_k_major ? kMaxVectorWidth : tile_n)
                : 1;
  return {is_k_major, width, width * bytes_of(matrix.dtype)};
}

int64_t count_threads(const Capabilities& capabilities, const Gemm& gemm) {
  return std::min(gemm.b.quantization ? kQuantizedThreads : kThreads,
                  power_of_two_within(capabilities.threads));
}

// Returns the work of one thread in one iteration, cut down to the budget.
GemmConfig thread_tile_of(const Device& device, const Gemm& gemm, const Tuning& tuning) {
  const MatrixLoads b_loads = matrix_loads_of(gemm, kMaxVectorWidth);
  const int64_t step_k = b_loads.step_k();
  const int64_t tile_n = !b_loads.is_k_major ? b_loads.width
                         : gemm.out.n() == 1 ? 1
                                             : tuning.tile_n;
  const int64_t steps = std::max<int64_t>(tuning.loads / (b_loads.is_k_major ? tile_n : 1), 1);
  GemmConfig tile{GemmKernel::kGemv, 1, power_of_two_from(gemm.out.m()), tile_n, steps * step_k};
  while (gemv_registers_of(gemm, tile, step_k) > gpu::Budget(device).registers()) {
    if (tile.tile_k == step_k && tile.tile_n == 1) break;
    // Along N, a narrower tile would need more loads. Along K, it only shares each one less.
    const bool has_steps_to_spare = tile.tile_k > (b_loads.is_k_major ? step_k : 2);
    (has_steps_to_spare || tile.tile_n == 1 ? tile.tile_k : tile.tile_n) /= 2;
  }
  return tile;
}

GemmConfig config_of(const Device& device, const Gemm& gemm, const Tuning& tuning) {
  const Capabilities& capabilities = device.capabilities();
  const GemmConfig thread_tile = thread_tile_of(device, gemm, tuning);
  const int64_t tile_n = thread_tile.tile_n;
  const MatrixLoads b_loads = matrix_loads_of(gemm, tile_n);
  const Output& out = gemm.out;
  const int64_t threads = count_threads(capabilities, gemm);

  const int64_t teams = out.batches() * divide_up(out.n(), tile_n);
  const int64_t k_per_thread = thread_tile.tile_k;
  const int64_t to_fill = divide_up(tuning.threads_per_unit * capabilities.compute_units, teams);
  const int64_t min_team = b_loads.is_k_major ? kCacheLineBytes / b_loads.bytes : 1;
  const int64_t max_team = b_loads.is_k_major ? threads : threads * b_loads.bytes / kSectorBytes;
  const int64_t usual_team = gemm.b.quantization ? kMinQuantizedTeam : 1;
  const int64_t team = power_of_two_from(std::min(
      {std::max({to_fill, min_team, usual_team}), max_team, divide_up(gemm.k, k_per_thread)}));

  const GemmConfig unsplit{GemmKernel::kGemv, team, thread_tile.tile_m, tile_n,
                           team * k_per_thread};
  const int64_t k_tiles = divide_up(gemm.k, unsplit.tile_k);
  return unsplit.with_split_k(gemm.k, std::min(to_fill / team, k_tiles / kMinKTilesPerSplit));
}

int64_t gemv_m(const Gemm& gemm) {
  const Output& out = gemm.out;
  const bool can_transpose = !gemm.b.quantization && !out.epilogue.column_scales;
  return can_transpose ? std::min(out.m(), out.n()) : out.m();
}

}  // namespace

bool can_use_gemv(const Gemm& gemm) {
  return !gemm.has_im2col() && !gemm.b.is_transposed && gemm.out.view.rank() == 3 &&
         gemv_m(gemm) <= kMaxM;
}

bool prefers_gemv(const Capabilities& capabilities, const Gemm& gemm) {
  // Weights that are loaded one by one leave too few registers for more rows.
  const bool is_ragged = gemm.b.quantization && gemm.b.quantization->is_ragged();
  const bool has_few_rows = gemv_m(gemm) <= kMaxMWithMatrixUnits;
  return can_use_gemv(gemm) &&
         (has_few_rows || !(is_ragged || capabilities.matrix_shape(gemm.dtype())));
}

std::vector<GemmConfig> list_gemv_configs(const Device& device, const Gemm& given) {
  const Gemm gemm = transposed_for_gemv(given).value_or(given);
  // A larger M starts from a wider tile_n, which reuses each load of A more.
  const Tuning first = gemm.b.quantization ? kQuantizedTuning
                                           : kTunings[gemm.out.m() > kMaxMWithMatrixUnits ? 1 : 0];
  std::vector<GemmConfig> all{config_of(device, gemm, first)};
  for (const Tuning& tuning : kTunings) {
    const GemmConfig config = config_of(device, gemm, tuning);
    if (std::ranges::count(all, config) == 0) all.push_back(config);
  }
  return all;
}

GemmConfig choose_sibling_config(const Device& device, const Gemm& gemm) {
  if (gemm.b.quantization) return config_of(device, gemm, kQuantizedTuning).with_split_k(gemm.k, 1);
  GemmConfig config = thread_tile_of(device, gemm, {.tile_n = 4, .loads = 8});
  config.threads = std::min({power_of_two_from(divide_up(gemm.k, config.tile_k)), kSiblingThreads,
                             count_threads(device.capabilities(), gemm)});
  config.tile_k *= config.threads;
  return config;
}

std::optional<Gemm> transposed_for_gemv(const Gemm& gemm) {
  if (gemm.out.m() == gemv_m(gemm)) return std::nullopt;
  return Gemm{gemm.b, gemm.a, gemm.k, gemm.out.transposed()};
}

void bind_gemv_main_loop(Device& device, Launch& launch, const Gemm& gemm,
                         const GemmConfig& config) {
  const MatrixLoads b_loads = matrix_loads_of(gemm, config.tile_n);
  const int64_t a_width = std::min(b_loads.step_k(), max_vector_width(gemm.dtype()));
  if (b_loads.is_k_major) launch.use_subgroups();
  launch.compute_in(gemm.dtype())
      .threads(count_threads(device.capabilities(), gemm))
      .define("TILE_M", config.tile_m)
      .define("B_IS_K_MAJOR", b_loads.is_k_major)
      .define("VECTOR_WIDTH", b_loads.width)
      .define("TILE_N", config.tile_n)
      .define("STEPS", config.tile_k / config.threads / b_loads.step_k())
      .define("A_IS_VECTORIZED", a_width > 1 && gemm.a.view.has_aligned_vectors(2, a_width))
      .read("a", gemm.a.view)
      .set_indices("a_strides", gemm.a.view.strides)
      .set_index("k", gemm.k)
      .set_int("team_size", config.threads)
      .arithmetic(2 * gemm.out.view.count() * gemm.k);
  if (gemm.b.quantization) bind_decoder(launch, *gemm.b.quantization, {b_loads.width});
  bind_load_guards(device, launch, gemm);
}

int64_t bind_gemv(Device& device, Launch& launch, const Gemm& gemm, const GemmConfig& config,
                  const Output& out) {
  const int64_t blocks = divide_up(out.n(), config.tile_n);
  const int64_t teams = out.batches() * blocks;
  bind_gemv_main_loop(device, launch.label("matmul_vectors"), gemm, config);
  bind_output(launch.read("b", gemm.b.view), out, 1);
  launch.set_indices("b_strides", gemm.b.quantization ? Dims{out.n(), 1} : gemm.b.view.strides)
      .set_index("k_per_split", config.k_per_split(gemm.k))
      .set_index("teams", teams)
      .set_divisor("blocks", blocks)
      .set_divisor("split_k", config.split_k);
  return divide_up(teams * config.threads, launch.threads());
}

}  // namespace pumice::ops
