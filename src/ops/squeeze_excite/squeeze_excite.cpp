#include "ops/squeeze_excite/squeeze_excite.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "gpu/launch/launch.h"

namespace pumice::ops {
namespace {

using gpu::Launch;

constexpr int64_t kMaxThreads = 256;

// So many vectors make a cache line.
constexpr int64_t kMaxLanes = 8;

// The loads that a thread has in flight, and how many it makes in all on a full device.
constexpr int64_t kSteps = 4;
constexpr int64_t kMaxLoads = 16;

constexpr int64_t kGroupsPerUnit = 8;

// The threads that share a hidden unit's partial sums. One of them adds their results in turn.
constexpr int64_t kMaxSlices = 16;

// A compute unit reads this much from the cache in less time than a dispatch takes.
constexpr int64_t kWeightBytesPerUnit = 128 * kKiB;

int64_t count_threads(const Device& device) {
  return std::min(kMaxThreads, power_of_two_within(device.capabilities().threads));
}

// See tiles.glsl.
struct Tiling {
  Tiling(const Device& device, const SqueezeExcite& block)
      : batch(block.images.sizes[0]),
        pixels(block.images.sizes[1]),
        vectors(block.images.sizes[2] / max_vector_width(block.images.dtype)),
        tiles(divide_up(vectors, kMaxLanes)),
        lanes(divide_up(vectors, tiles)) {
    const int64_t width = max_vector_width(block.images.dtype);
    rows = count_threads(device) / (lanes * width) * width;
    const int64_t groups = kGroupsPerUnit * device.capabilities().compute_units;
    loads = std::clamp(batch * tiles * pixels / (rows * groups), kSteps, kMaxLoads);
  }

  // For workgroups whose threads make about so many loads.
  int64_t count_splits(int64_t thread_loads) const {
    return divide_up(pixels, rows * round_up(thread_loads, kSteps));
  }

  int64_t batch;
  int64_t pixels;
  int64_t vectors;  // in a pixel
  int64_t tiles;
  int64_t lanes;
  int64_t rows = 0;
  int64_t loads = 0;  // that suit a thread
};

// The launch has the images as `src`.
void run_tiled(Launch& launch, const SqueezeExcite& block, const Tiling& tiling, int64_t splits) {
  const View& images = block.images;
  const int64_t hidden = block.squeeze.weight.sizes[0];
  launch.compute_in(images.dtype)
      .define("VECTOR_WIDTH", max_vector_width(images.dtype))
      .define("MAX_LANES", kMaxLanes)
      .define("STEPS", kSteps)
      .set_indices("src_strides", Dims{images.strides[0], images.strides[1]})
      .set_index("pixels", tiling.pixels)
      .set_index("channels", images.sizes[2])
      .set_index("split_pixels", divide_up(tiling.pixels, splits))
      .set_divisor("tiles", tiling.tiles)
      .set_divisor("splits", splits)
      .set_divisor("lanes", tiling.lanes)
      .set_divisor("hidden", hidden)
      .set_index("rows", tiling.rows)
      .arithmetic(2 * tiling.batch * splits * hidden * images.sizes[2])
      .run_groups(tiling.batch * splits * tiling.tiles);
}

// `partials` is [batch, splits, tiles, hidden units].
void squeeze(Device& device, const SqueezeExcite& block, const Tiling& tiling,
             const View& partials) {
  Launch launch(device, "ops/squeeze_excite/squeeze.comp");
  launch.threads(count_threads(device))
      .read("src", block.images)
      .read("weight", block.squeeze.weight)
      .set_index("weight_stride", block.squeeze.weight.strides[0])
      .write("partials", partials);
  run_tiled(launch, block, tiling, partials.sizes[1]);
}

void excite(Device& device, const SqueezeExcite& block, const Tiling& tiling, const View& partials,
            const View& out) {
  const int64_t parts = partials.sizes[1] * partials.sizes[2];
  const int64_t slices = std::min({count_threads(device) / partials.sizes[3], parts, kMaxSlices});
  const std::optional<View>& hidden_bias = block.squeeze.bias;
  const std::optional<View>& gate_bias = block.excite.bias;
  Launch launch(device, "ops/squeeze_excite/excite.comp");
  launch.threads(count_threads(device))
      .read("src", block.images)
      .define_text("HIDDEN_ACTIVATION", block.squeeze.activation->expression)
      .define_text("GATE_ACTIVATION", block.excite.activation->expression)
      .define("HAS_HIDDEN_BIAS", hidden_bias.has_value())
      .define("HAS_GATE_BIAS", gate_bias.has_value())
      .read("partials", partials)
      .set_index("parts", parts)
      .set_index("slices", slices)
      .read("weight", block.excite.weight)
      .set_index("weight_stride", block.excite.weight.strides[1])
      .write("dst", out)
      .allow_fusion()
      .set_indices("dst_strides", Dims{out.strides[0], out.strides[1]});
  if (hidden_bias) {
    launch.read("hidden_bias", *hidden_bias)
        .set_index("hidden_bias_stride", hidden_bias->strides[0]);
  }
  if (gate_bias) {
    launch.read("gate_bias", *gate_bias).set_index("gate_bias_stride", gate_bias->strides[0]);
  }
  // Each workgroup makes its gates for itself, so it should then have as much of the image to do.
  const int64_t gate_loads = parts / slices + partials.sizes[3] / tiling.rows;
  run_tiled(launch, block, tiling, tiling.count_splits(std::max(tiling.loads, gate_loads)));
}

bool is_layer(const SqueezeExcite::Layer& layer, DType dtype, int64_t outputs, int64_t inputs) {
  return layer.weight.dtype == dtype && layer.weight.sizes == Dims{outputs, inputs} &&
         (!layer.bias || (layer.bias->dtype == dtype && layer.bias->sizes == Dims{outputs})) &&
         layer.activation->operands == 1 && layer.activation->accepts(dtype) &&
         (layer.activation->flags & ElementwiseOp::kSpecial) == 0;
}

}  // namespace

bool squeeze_excite_pays(Device& device, const SqueezeExcite& block) {
  const View& images = block.images;
  const DType dtype = images.dtype;
  if (computed_as(dtype) != DType::kFloat32 || bytes_of(dtype) < 2 || images.rank() != 3 ||
      images.count() == 0 || !images.has_whole_vectors(2, max_vector_width(dtype)) ||
      block.squeeze.weight.rank() != 2) {
    return false;
  }
  const int64_t hidden = block.squeeze.weight.sizes[0];
  const int64_t channels = images.sizes[2];
  if (hidden == 0 || hidden > count_threads(device) ||
      !is_layer(block.squeeze, dtype, hidden, channels) ||
      !is_layer(block.excite, dtype, channels, hidden)) {
    return false;
  }
  // Each image reads all the weights, which a GEMM would share among the batch.
  const int64_t weight_bytes = images.sizes[0] * hidden * channels * bytes_of(dtype);
  return images.sizes[0] == 1 || hidden <= images.sizes[1] ||
         weight_bytes <= kWeightBytesPerUnit * device.capabilities().compute_units;
}

void squeeze_excite(Device& device, const SqueezeExcite& block, const View& out) {
  const int64_t width = max_vector_width(block.images.dtype);
  if (!squeeze_excite_pays(device, block) || out.sizes != block.images.sizes ||
      !out.has_whole_vectors(2, width) || !block.squeeze.weight.has_whole_vectors(1, width) ||
      !block.excite.weight.has_whole_vectors(0, width)) {
    fail("the kernels of squeeze-and-excitation cannot take these operands");
  }
  const Tiling tiling(device, block);
  const int64_t hidden = block.squeeze.weight.sizes[0];
  // More splits shorten the first kernel's loop over pixels, and lengthen the second's over their
  // partial sums. This many make the two alike.
  const int64_t slices = std::min(count_threads(device) / hidden, kMaxSlices);
  const auto balanced =
      static_cast<int64_t>(std::sqrt(tiling.pixels * slices / (tiling.rows * tiling.tiles)));
  const int64_t splits = std::min(tiling.count_splits(tiling.loads), balanced + 1);
  const Scratch partials(device, DType::kFloat32, {tiling.batch, splits, tiling.tiles, hidden});
  squeeze(device, block, tiling, partials.view());
  excite(device, block, tiling, partials.view(), out);
}

}  // namespace pumice::ops
