#include "ops/gemm/tuning/footprint.h"

#include "gpu/device/budget.h"
#include "ops/gemm/operands/operand.h"
#include "ops/gemm/scaling/scaling.h"

namespace pumice::ops {
namespace {

// For counters, addresses in shared memory and the like.
constexpr int64_t kOtherRegisters = 16;

// For recompute_block in unscale.glsl.
constexpr int64_t kRecomputeRegisters = 64;

// For a run of quantized weights, and the constants that convert its codes.
constexpr int64_t kDecodingRegisters = 12;

// The weights that are decoded together, whatever the width of A's vectors. As float32, a pack's
// two runs take so many registers more.
constexpr int64_t kRunWeights = WeightFormat::kMinPack / 2;

// For a weight that is loaded alone, with its scale. A compiler may have a whole pack's in flight.
constexpr int64_t kRaggedWeightRegisters = 3;

// For the position of a tap.
constexpr int64_t kIm2colRegisters = 4;

// The registers of an operand's slots in tile_loader.glsl.
struct Slots {
  int64_t count;
  int64_t vectors;
  int64_t positions;
};

Slots slots_of(const GemmOperand& operand, int64_t tile_mn, int64_t width,
               const GemmConfig& config) {
  const LoadMode load_mode = choose_load_mode(operand);
  const bool transposes =
      config.staging != Staging::kAsLoaded || config.arithmetic != FmaArithmetic::kWidened;
  int64_t slots = divide_up(tile_mn * config.tile_k / width, config.threads);
  if (transposes && load_mode == LoadMode::kVectorAlongMN) slots = std::max(slots, width / 4);
  const int64_t vector = is_vectorized(load_mode) ? 4 : std::max<int64_t>(width, 4);
  const std::optional<Im2col>& im2col = operand.im2col;
  const int64_t position =
      1 + (im2col ? im2col->window.size() + (im2col->padding_value != 0 ? 1 : 0) : 0);
  return {slots, slots * vector, slots * position + (im2col ? kIm2colRegisters : 0)};
}

// The same for weight_loader.glsl. Decoding takes a few more.
Slots packs_of(const Gemm& gemm, const Quantization& weights, const Slots& unquantized,
               const GemmConfig& config) {
  const int64_t pack = pack_of(gemm, config);
  const int64_t packs = gemm.b.is_transposed
                            ? unquantized.count
                            : divide_up(config.tile_n * config.tile_k / pack, config.threads);
  if (weights.is_ragged()) return {packs, packs * pack * kRaggedWeightRegisters, packs};
  const WeightFormat& format = *weights.format;
  // Half a pack has half the codes, but all of the scales.
  const int64_t each =
      pack < format.max_pack() ? divide_up(2 * format.registers, int64_t{3}) : format.registers;
  const bool is_wide = gemm.dtype() == DType::kFloat32 && !gemm.b.is_transposed;
  return {packs, packs * each, packs + kDecodingRegisters + (is_wide ? kRunWeights : 0)};
}

int64_t loaded_registers_of(const GemmOperand& operand, int64_t elements) {
  if (!operand.quantization) return divide_up(elements * bytes_of(operand.view.dtype), int64_t{4});
  if (operand.quantization->is_ragged()) return elements * kRaggedWeightRegisters;
  const WeightFormat& format = *operand.quantization->format;
  return divide_up(elements, format.max_pack()) * format.registers;
}

// The registers that multiplying takes.
struct Arithmetic {
  int64_t sums;
  int64_t operands;
};

Arithmetic thread_tile_of(DType dtype, const GemmConfig& config) {
  const int64_t words = bytes_of(computed_as(dtype)) / 4;
  const int64_t sets = config.arithmetic == FmaArithmetic::kFloat16Sums ? 2 : 1;
  return {sets * config.subtile_m * config.subtile_n * words,
          (config.subtile_m + config.subtile_n) * words};
}

Arithmetic fragments_of(const Device& device, const Gemm& gemm, const GemmConfig& config) {
  const gpu::Budget budget(device);
  const gpu::MatrixShape shape = mma_shape_of(device.capabilities(), gemm).value();
  const int64_t down = config.subtile_m / shape.m;
  const int64_t across = config.subtile_n / shape.n;
  const int64_t sums = down * across * budget.accumulator_registers(shape);
  const int64_t halfwords_along_k = gemm.is_int8() ? shape.k / 2 : shape.k;
  const int64_t all_of_a = down * budget.operand_registers(shape.m, halfwords_along_k);
  const int64_t one_of_b = budget.operand_registers(shape.n, halfwords_along_k);
  if (config.staging == Staging::kDpas) {
    // B streams through. Each product, and each fragment's words, pass through a temporary.
    return {sums + budget.accumulator_registers(shape), all_of_a + 2 * one_of_b};
  }
  const int64_t sets = config.is_pipelined || gemm.allows_bf16x3 ? 2 : 1;
  return {sums, sets * (all_of_a + across * one_of_b)};
}

}  // namespace

bool overlaps_loads(const Device& device) { return gpu::Budget(device).registers() > 128; }

int64_t gemv_registers_of(const Gemm& gemm, const GemmConfig& config, int64_t step_k) {
  const int64_t words = bytes_of(computed_as(gemm.dtype())) / 4;
  const int64_t own_k = config.tile_k / config.threads;
  // A sum that is updated by several steps may be held twice.
  const int64_t sums = (own_k > 1 ? 2 : 1) * config.tile_m * config.tile_n * words;
  const int64_t loaded = loaded_registers_of(gemm.b, own_k * config.tile_n) +
                         config.tile_m * std::min<int64_t>(own_k, 4);
  const int64_t width = gemm.b.quantization ? kRunWeights : max_vector_width(gemm.dtype());
  const int64_t decoded = config.tile_n * std::min(step_k, width) * words;
  const int64_t all = kOtherRegisters + config.tile_m + config.tile_n + sums + loaded + decoded;
  if (!gemm.b.quantization) return all;
  const int64_t sums_of_a = 3 * config.tile_m;  // for offsets
  if (config.tile_m == 1) return all + sums_of_a;
  // Rows share decoded weights, so a compiler holds each row's whole run, and begins the next.
  const int64_t rest_of_a = gemm.dtype() == DType::kFloat32 ? config.tile_m * kRunWeights / 2 : 0;
  return all + sums_of_a + rest_of_a + decoded / 2;
}

int64_t skinny_registers_of(const Gemm& gemm, const GemmConfig& config) {
  const int64_t loaded = loaded_registers_of(gemm.b, config.tile_k * config.tile_n) +
                         loaded_registers_of(gemm.a, config.tile_k * config.tile_m);
  const int64_t sums = config.tile_m * config.tile_n * config.k_slices;
  return kOtherRegisters + (loaded + sums) / config.threads;
}

int64_t registers_of(const Device& device, const Gemm& gemm, const GemmConfig& config) {
  if (device.quirks().rematerializes) {
    return kOtherRegisters + tile_register_bytes_of(gemm.dtype(), config) / 4 / config.threads;
  }
  const int64_t width = max_vector_width(gemm.dtype());
  const Slots a = slots_of(gemm.a, config.tile_m, width, config);
  Slots b = slots_of(gemm.b, config.tile_n, width, config);
  if (gemm.b.quantization) b = packs_of(gemm, *gemm.b.quantization, b, config);
  const auto [sums, operands] = config.kernel == GemmKernel::kFma
                                    ? thread_tile_of(gemm.dtype(), config)
                                    : fragments_of(device, gemm, config);
  const int64_t vectors = a.vectors + b.vectors;
  const int64_t addresses = 2 * (a.count + b.count);
  const int64_t main_loop =
      a.positions + b.positions +
      (overlaps_loads(device) ? operands + vectors : std::max(operands, vectors + addresses));
  const bool recomputes =
      config.kernel == GemmKernel::kCooperative && needs_scaling(device.capabilities(), gemm);
  return kOtherRegisters + sums + std::max(main_loop, recomputes ? kRecomputeRegisters : 0);
}

int64_t tile_register_bytes_of(DType dtype, const GemmConfig& config) {
  return config.tile_m * config.tile_n * config.k_slices * bytes_of(computed_as(dtype)) +
         (config.tile_m + config.tile_n) * config.tile_k * bytes_of(dtype);
}

int64_t staged_bytes_of(DType dtype, const GemmConfig& config) {
  const int64_t m_plus_n = config.tile_m + config.tile_n;
  if (config.kernel == GemmKernel::kFma) {
    const DType staged = config.arithmetic == FmaArithmetic::kWidened ? computed_as(dtype) : dtype;
    return (config.is_pipelined ? 2 : 1) * config.tile_k * (m_plus_n + 8) * bytes_of(staged);
  }
  // An operand's tile is padded along K or along MN, depending on its layout. Allow for the larger.
  const int64_t padding =
      config.staging != Staging::kAsLoaded
          ? m_plus_n + m_plus_n / 8
          : std::max(config.tile_m, config.tile_k) + std::max(config.tile_n, config.tile_k);
  const int64_t padding_elements = dtype == DType::kInt8 ? 16 : 8;
  return (m_plus_n * config.tile_k + padding_elements * padding) * bytes_of(dtype);
}

int64_t table_bytes_of(const Gemm& gemm) {
  return gemm.b.quantization && gemm.b.quantization->format->has_table ? 16 * 4 : 0;
}

int64_t shared_bytes_of(const gpu::Capabilities& capabilities, const Gemm& gemm,
                        const GemmConfig& config) {
  const int64_t table = table_bytes_of(gemm);
  if (config.kernel == GemmKernel::kFma) return staged_bytes_of(gemm.dtype(), config) + table;
  if (config.kernel != GemmKernel::kCooperative) return 0;
  const int64_t strip_rows =
      config.threads / capabilities.subgroup_size * mma_shape_of(capabilities, gemm).value().m;
  const int64_t scales = needs_scaling(capabilities, gemm) ? config.tile_m + config.tile_n : 0;
  return std::max(staged_bytes_of(gemm.dtype(), config), strip_rows * (config.subtile_n + 8) * 4) +
         scales * 4 + table;
}

}  // namespace pumice::ops
