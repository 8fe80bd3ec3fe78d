#include "ops/gemm/operands/operand.h"

#include <array>

#include "gpu/device/quirks.h"

namespace pumice::ops {
namespace {

struct Names {
  gpu::Name buffer, strides, load_mode, is_im2col;
  gpu::Name spatial_dims, window, window_strides, dilations, taps, channels_are_innermost,
      is_transposed;
  gpu::Name padding, image_sizes, output_sizes, channels;
};

#define NAMES_OF(side)             \
  {side,                           \
   side "_strides",                \
   side "_LOAD_MODE",              \
   side "_IS_IM2COL",              \
   side "_SPATIAL_DIMS",           \
   side "_WINDOW_SIZES",           \
   side "_WINDOW_STRIDES",         \
   side "_WINDOW_DILATIONS",       \
   side "_TAPS",                   \
   side "_CHANNELS_ARE_INNERMOST", \
   side "_IS_TRANSPOSED",          \
   side "_padding",                \
   side "_image_sizes",            \
   side "_output_sizes",           \
   side "_channels"}
constexpr std::array<Names, 2> kNames = {{NAMES_OF("a"), NAMES_OF("b")}};
#undef NAMES_OF

void bind_im2col(Launch& launch, const Names& names, const View& images, const Im2col& im2col) {
  const int64_t taps = im2col.window.product();
  launch.define(names.spatial_dims, im2col.window.size())
      .define_list(names.window, im2col.window)
      .define_list(names.window_strides, im2col.stride)
      .define_list(names.dilations, im2col.dilation)
      .define(names.taps, taps)
      .define(names.channels_are_innermost, im2col.channels_are_innermost && taps > 1)
      .define(names.is_transposed, im2col.is_transposed)
      .set_ints(names.padding, im2col.padding)
      .set_ints(names.image_sizes, images.sizes.from(3))
      .set_divisors(names.output_sizes, im2col.output_sizes)
      .set_divisor(names.channels, images.sizes[2]);
  if (im2col.padding_value == 0) return;
  launch.define("HAS_PADDING_VALUE", 1).set_int("padding_value", im2col.padding_value);
}

LoadMode choose_for_im2col(const View& images, const Im2col& im2col) {
  const auto vectorized = [&](bool along_pixels) {
    return along_pixels == im2col.is_transposed ? LoadMode::kVectorAlongK
                                                : LoadMode::kVectorAlongMN;
  };
  const bool channels_follow = im2col.channels_are_innermost || im2col.window.product() == 1;
  if (channels_follow ? has_whole_vectors(images, 2) : has_vectorizable_taps(images, im2col)) {
    return vectorized(false);
  }
  if (im2col.is_pointwise_on(images.sizes.from(3)) &&
      has_whole_vectors(images, images.rank() - 1)) {
    return vectorized(true);
  }
  const bool pixels_are_nearer = !channels_follow || images.strides[2] >= images.strides.back();
  return pixels_are_nearer == im2col.is_transposed ? LoadMode::kScalarAlongK
                                                   : LoadMode::kScalarAlongMN;
}

// A prologue runs again for each tile along the other operand, so that must be narrow.
bool takes_prologue(const Gemm& gemm, int64_t other_extent) {
  constexpr int64_t kMaxLowRank = 128;
  return gemm.dtype() == DType::kFloat32 && other_extent <= kMaxLowRank && !gemm.has_im2col() &&
         !gemm.grouping && !gemm.b.quantization;
}

void bind_operand(Launch& launch, const Names& names, const GemmOperand& operand,
                  bool allows_fusion) {
  launch.read(names.buffer, operand.view);
  if (allows_fusion) launch.allow_fusion();
  launch.set_indices(names.strides, operand.view.strides)
      .define(names.load_mode, static_cast<int64_t>(choose_load_mode(operand)))
      .define(names.is_im2col, operand.im2col.has_value());
  if (operand.im2col) bind_im2col(launch, names, operand.view, *operand.im2col);
}

}  // namespace

bool has_vectorizable_taps(const View& images, const Im2col& im2col) {
  const int64_t width = max_vector_width(images.dtype);
  return im2col.window.back() % width == 0 && im2col.stride.back() % width == 0 &&
         im2col.padding.back() % width == 0 && im2col.dilation.back() == 1 &&
         has_whole_vectors(images, images.rank() - 1);
}

LoadMode choose_load_mode(const GemmOperand& operand) {
  const View& view = operand.view;
  if (operand.quantization) {
    return operand.is_transposed ? LoadMode::kVectorAlongMN : LoadMode::kVectorAlongK;
  }
  if (operand.im2col) return choose_for_im2col(view, *operand.im2col);
  if (operand.ragged_dim != 2 && has_whole_vectors(view, 2)) return LoadMode::kVectorAlongK;
  if (operand.ragged_dim != 1 && has_whole_vectors(view, 1)) return LoadMode::kVectorAlongMN;
  return view.strides[2] < view.strides[1] ? LoadMode::kScalarAlongK : LoadMode::kScalarAlongMN;
}

void bind_operands(const Device& device, Launch& launch, const Gemm& gemm, const PackLoads& loads) {
  bind_operand(launch, kNames[0], gemm.a, takes_prologue(gemm, gemm.out.n()));
  if (const std::optional<Quantization>& quantization = gemm.b.quantization) {
    launch.read("b", gemm.b.view)
        .define("b_LOAD_MODE", static_cast<int64_t>(choose_load_mode(gemm.b)));
    bind_decoder(launch, *quantization, loads);
  } else {
    bind_operand(launch, kNames[1], gemm.b, takes_prologue(gemm, gemm.out.m()));
  }
  bind_grouping(launch, gemm);
  bind_load_guards(device, launch, gemm);
}

void bind_grouping(Launch& launch, const Gemm& gemm) {
  if (!gemm.grouping) return;
  const auto& [kind, values] = *gemm.grouping;
  if (kind == Grouping::Kind::kIndicesOfB) {
    launch.define("INDICES_OF_B", 1).checks_indices();
  } else {
    const bool is_along_m = kind == Grouping::Kind::kOffsetsAlongM;
    launch.define(is_along_m ? gpu::Name("OFFSETS_ALONG_M") : "OFFSETS_ALONG_K", 1)
        .may_report("the offset {value} is less than the one before it, or beyond size {limit}");
  }
  launch.read("grouping", values)
      .set_index("grouping_stride", values.strides[0])
      .set_index("batches_of_b", gemm.b.view.sizes[0]);
}

// Without any K, there is no element 0 to load in place of a missing one.
void bind_load_guards(const Device& device, Launch& launch, const Gemm& gemm) {
  launch.define("PREDICATES_LOADS", device.quirks().predicates_loads || gemm.k == 0);
}

}  // namespace pumice::ops
