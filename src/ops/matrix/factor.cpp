#include "ops/matrix/factor.h"

#include <array>

namespace pumice::ops {
namespace {

struct Names {
  gpu::Name buffer;
  gpu::Name strides;
  gpu::Name fetch;
  gpu::Name has_patches;
};

constexpr std::array<Names, 2> kNames = {{
    {"a", "a_strides", "a_FETCH", "a_HAS_PATCHES"},
    {"b", "b_strides", "b_FETCH", "b_HAS_PATCHES"},
}};

bool has_whole_runs(const View& view, int dim) {
  const int64_t run = widest_run(view.dtype);
  return view.sizes[dim] % run == 0 && view.has_aligned_runs(dim, run);
}

void bind_patches(Launch& launch, const View& images, const Patches& patches) {
  launch.define("SPATIAL_DIMS", patches.window.size())
      .define_list("WINDOW_SIZES", patches.window)
      .define_list("WINDOW_STRIDES", patches.stride)
      .define_list("WINDOW_DILATIONS", patches.dilation)
      .define("TAPS", patches.window.product())
      .define("CHANNELS_ARE_INNERMOST", patches.channels_are_innermost)
      .set_ints("padding", patches.padding)
      .set_ints("image_sizes", images.sizes.from(3))
      .set_divisors("output_sizes", patches.output_sizes)
      .set_divisor("channels", images.sizes[2]);
}

}  // namespace

Fetch choose_fetch(const Factor& factor) {
  const View& view = factor.view;
  const bool depth_follows_dim2 = !factor.patches || factor.patches->channels_are_innermost;
  if (depth_follows_dim2 && has_whole_runs(view, 2)) return Fetch::kRunsAlongDepth;
  if (!factor.patches && has_whole_runs(view, 1)) return Fetch::kRunsAlongLines;
  const int64_t line_stride = factor.patches ? view.strides.back() : view.strides[1];
  return depth_follows_dim2 && view.strides[2] < line_stride ? Fetch::kGatherAlongDepth
                                                             : Fetch::kGatherAcrossLines;
}

void bind_factor(Launch& launch, Side side, const Factor& factor) {
  const Names& names = kNames[static_cast<size_t>(side)];
  launch.read(names.buffer, factor.view)
      .set_indices(names.strides, factor.view.strides)
      .define(names.fetch, static_cast<int64_t>(choose_fetch(factor)))
      .define(names.has_patches, factor.patches.has_value());
  if (factor.patches) bind_patches(launch, factor.view, *factor.patches);
}

}  // namespace pumice::ops
