#include "ops/gemm/factor.h"

#include <array>
#include <bit>

namespace pumice::ops {
namespace {

struct Names {
  gpu::Name buffer, strides, fetch, has_patches;
  gpu::Name spatial_dims, window, window_strides, dilations, taps, channels_are_innermost,
      is_transposed;
  gpu::Name padding, image_sizes, output_sizes, channels;
};

#define NAMES_OF(side)             \
  {side,                           \
   side "_strides",                \
   side "_FETCH",                  \
   side "_HAS_PATCHES",            \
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

void bind_patches(Launch& launch, const Names& names, const View& images, const Patches& patches) {
  const int64_t taps = patches.window.product();
  launch.define(names.spatial_dims, patches.window.size())
      .define_list(names.window, patches.window)
      .define_list(names.window_strides, patches.stride)
      .define_list(names.dilations, patches.dilation)
      .define(names.taps, taps)
      .define(names.channels_are_innermost, patches.channels_are_innermost && taps > 1)
      .define(names.is_transposed, patches.is_transposed)
      .set_ints(names.padding, patches.padding)
      .set_ints(names.image_sizes, images.sizes.from(3))
      .set_divisors(names.output_sizes, patches.output_sizes)
      .set_divisor(names.channels, images.sizes[2]);
}

Fetch choose_for_patches(const View& images, const Patches& patches) {
  const auto runs = [&](bool along_pixels) {
    return along_pixels == patches.is_transposed ? Fetch::kRunsAlongDepth : Fetch::kRunsAlongLines;
  };
  const bool channels_follow = patches.channels_are_innermost || patches.window.product() == 1;
  if (channels_follow ? has_whole_vectors(images, 2) : has_runs_of_taps(images, patches)) {
    return runs(false);
  }
  if (patches.are_pixels_of(images.sizes.from(3)) && has_whole_vectors(images, images.rank() - 1)) {
    return runs(true);
  }
  const bool pixels_are_nearer = !channels_follow || images.strides[2] >= images.strides.back();
  return pixels_are_nearer == patches.is_transposed ? Fetch::kGatherAlongDepth
                                                    : Fetch::kGatherAcrossLines;
}

}  // namespace

bool has_runs_of_taps(const View& images, const Patches& patches) {
  const int64_t run = max_vector_width(images.dtype);
  return patches.window.back() % run == 0 && patches.stride.back() % run == 0 &&
         patches.padding.back() % run == 0 && patches.dilation.back() == 1 &&
         has_whole_vectors(images, images.rank() - 1);
}

Fetch choose_fetch(const Factor& factor) {
  const View& view = factor.view;
  if (factor.patches) return choose_for_patches(view, *factor.patches);
  if (has_whole_vectors(view, 2)) return Fetch::kRunsAlongDepth;
  if (has_whole_vectors(view, 1)) return Fetch::kRunsAlongLines;
  return view.strides[2] < view.strides[1] ? Fetch::kGatherAlongDepth : Fetch::kGatherAcrossLines;
}

void bind_factor(Launch& launch, Side side, const Factor& factor) {
  const Names& names = kNames[static_cast<size_t>(side)];
  launch.read(names.buffer, factor.view)
      .set_indices(names.strides, factor.view.strides)
      .define(names.fetch, static_cast<int64_t>(choose_fetch(factor)))
      .define(names.has_patches, factor.patches.has_value());
  if (factor.patches) bind_patches(launch, names, factor.view, *factor.patches);
}

void bind_quantization(Launch& launch, const std::optional<Quantization>& quantization) {
  launch.define("WEIGHT_BITS", quantization ? quantization->bits : 0);
  if (!quantization) return;
  launch.set_int("bits_of_one", std::bit_cast<int32_t>(1.0F));
  if (!quantization->groups) return;
  launch.read("groups", *quantization->groups)
      .set_int("group_shift", std::countr_zero(static_cast<uint64_t>(quantization->group)));
}

}  // namespace pumice::ops
