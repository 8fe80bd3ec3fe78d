#include "ops/convolution/winograd/winograd.h"

#include "ops/convolution/intermediates.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {
namespace {

constexpr int64_t kPoints = 16;  // of a transformed tile
constexpr int64_t kVectorWidth = 4;

// The arithmetic that is saved grows as channels x filters, and the intermediates as their sum. The
// first must be this many times the second. 64 pays on an H200, but most GPUs have a half or a
// third of its bandwidth for each multiplication.
constexpr int64_t kMinIntensity = 80;

// The tiles of a chunk that repay transforming the weight, and reading it again.
constexpr int64_t kMinTiles = 256;

// The work that repays three more dispatches.
constexpr int64_t kMinMultiplyAddsPerUnit = int64_t{1} << 22;

// Chunks are whole tiles of the GEMM.
constexpr int64_t kChunkAlignment = 128;

// Matrix units and dot products multiply 16-bit numbers faster than this could.
bool multiplies_in_float32(Device& device, DType dtype) {
  if (dtype == DType::kFloat32) return true;
  if (dtype != DType::kFloat16 && dtype != DType::kBFloat16) return false;
  if (device.capabilities().matrix_shape(DType::kFloat16) &&
      device.has(gpu::Tier::kCooperativeMatrix)) {
    return false;
  }
  return dtype == DType::kBFloat16 || !device.has(gpu::Tier::kFloat16Dot);
}

int64_t count_tiles(const View& out) {
  return out.sizes[0] * divide_up(out.sizes[2], 2) * divide_up(out.sizes[3], 2);
}

bool pays(Device& device, const Convolution& convolution, const View& out) {
  if (convolution.weight.sizes.from(2) != Dims{3, 3} || convolution.groups != 1 ||
      convolution.stride.product() != 1 || convolution.dilation.product() != 1) {
    return false;
  }
  const int64_t channels = convolution.input.sizes[1];
  const int64_t filters = out.sizes[1];
  const int64_t tiles = count_tiles(out);
  const int64_t direct = out.count() / filters * 9;  // products of a channel and a filter

  // The tiles of a small, odd image hang over its edge, and may save less than a third.
  return channels % kVectorWidth == 0 && filters % kVectorWidth == 0 &&
         channels * filters >= kMinIntensity * (channels + filters) && tiles >= kMinTiles &&
         3 * kPoints * tiles <= 2 * direct &&
         direct * channels * filters >=
             kMinMultiplyAddsPerUnit * device.capabilities().compute_units &&
         multiplies_in_float32(device, out.dtype);
}

bool has_channels_innermost(const View& images) { return images.strides[1] < images.strides[3]; }

// [point, rows, columns] in scratch, in which either the rows or the columns are adjacent.
View matrices_in(const Scratch& scratch, int64_t rows, int64_t columns, bool is_row_major) {
  const gpu::Pointer data = scratch.view().data;
  if (is_row_major) return View::contiguous(data, DType::kFloat32, {kPoints, rows, columns});
  return View::contiguous(data, DType::kFloat32, {kPoints, columns, rows}).transposed(1, 2);
}

// Returns [point, filter, channel]. A transposed convolution's window is mirrored.
View transform_weight(Device& device, const Convolution& convolution, const Scratch& scratch) {
  const bool is_transposed = convolution.is_transposed;
  const View weight = is_transposed ? convolution.weight.transposed(0, 1) : convolution.weight;
  const bool is_row_major = weight.strides[1] <= weight.strides[0];
  const View ordered = is_row_major ? weight : weight.transposed(0, 1);
  const int64_t count = weight.sizes[0] * weight.sizes[1];
  Launch(device, "ops/convolution/winograd/winograd_weight.comp")
      .compute_in(weight.dtype)
      .define("IS_MIRRORED", is_transposed)
      .read("src", ordered)
      .write("dst", scratch.view())
      .set_indices("src_strides", ordered.strides)
      .set_divisor("inner_size", ordered.sizes[1])
      .set_index("count", count)
      .run_threads(count);
  return matrices_in(scratch, weight.sizes[0], weight.sizes[1], is_row_major);
}

struct Chunk {
  int64_t first_tile;
  int64_t tiles;
};

// Queues a shader that includes tiles.glsl, between `images` and [point, tile, channel] matrices.
void run_on_tiles(Launch& launch, const View& images, const View& matrices, const View& out,
                  const Chunk& chunk) {
  const int64_t width = images.has_whole_vectors(1, kVectorWidth) ? kVectorWidth : 1;
  const bool is_row_major = has_channels_innermost(images);
  const int64_t vectors = images.sizes[1] / (is_row_major ? width : 1);
  const int64_t count = vectors * matrices.sizes[1];
  launch.compute_in(images.dtype)
      .define("VECTOR_WIDTH", is_row_major ? width : 1)
      .define("CHANNELS_ARE_INNERMOST", is_row_major)
      .set_divisor("inner_size", is_row_major ? vectors : matrices.sizes[1])
      .set_divisor("tiles_down", divide_up(out.sizes[2], 2))
      .set_divisor("tiles_across", divide_up(out.sizes[3], 2))
      .set_index("first_tile", chunk.first_tile)
      .set_index("tiles", chunk.tiles)
      .set_index("count", count)
      .set_indices("image_strides", images.strides)
      .set_ints("image_sizes", images.sizes.from(2))
      .run_threads(count);
}

void transform_input(Device& device, const Convolution& convolution, const View& transformed,
                     const View& out, const Chunk& chunk) {
  Dims padding = convolution.padding;
  if (convolution.is_transposed) padding = {2 - padding[0], 2 - padding[1]};
  Launch launch(device, "ops/convolution/winograd/winograd_input.comp");
  launch.read("src", convolution.input).write("dst", transformed).set_ints("padding", padding);
  run_on_tiles(launch, convolution.input, transformed, out, chunk);
}

void transform_output(Device& device, const std::optional<View>& bias, const View& products,
                      const View& out, const Chunk& chunk) {
  Launch launch(device, "ops/convolution/winograd/winograd_output.comp");
  launch.read("src", products).write("dst", out).allow_fusion();
  if (bias) launch.read("bias", *bias).set_index("bias_stride", bias->strides[0]);
  run_on_tiles(launch, out, products, out, chunk);
}

// A GEMM stores along its N.
void multiply(Device& device, const View& inputs, const View& weights, const View& products) {
  Gemm gemm{.a = {inputs}, .b = {weights}, .k = inputs.sizes[2], .out = {products}};
  if (products.strides[2] != 1) {
    std::swap(gemm.a, gemm.b);
    gemm.out = gemm.out.transposed();
  }
  run_gemm(device, gemm);
}

}  // namespace

bool try_winograd(Device& device, const Convolution& convolution, const View& out) {
  if (!pays(device, convolution, out)) return false;
  const int64_t channels = convolution.input.sizes[1];
  const int64_t filters = out.sizes[1];
  const int64_t tiles = count_tiles(out);
  const int64_t room = max_intermediate_bytes(device) / (kPoints * bytes_of(DType::kFloat32));
  const int64_t most = (room - channels * filters) / (channels + filters);
  if (most < kMinTiles) return false;
  const int64_t step =
      round_up(even_chunk(tiles, most / kChunkAlignment * kChunkAlignment), kChunkAlignment);

  const auto allocate = [&](int64_t rows, int64_t columns) {
    return try_intermediate(device, DType::kFloat32, {kPoints, rows, columns});
  };
  const std::optional<Scratch> for_weights = allocate(filters, channels);
  const std::optional<Scratch> for_inputs = allocate(step, channels);
  const std::optional<Scratch> for_products = allocate(step, filters);
  if (!for_weights || !for_inputs || !for_products) return false;

  const View weights = transform_weight(device, convolution, *for_weights);
  for (int64_t first = 0; first < tiles; first += step) {
    const Chunk chunk{first, std::min(step, tiles - first)};
    const int64_t rows = round_up(chunk.tiles, kVectorWidth);  // for the GEMM's vectors
    const View inputs =
        matrices_in(*for_inputs, rows, channels, has_channels_innermost(convolution.input));
    const View products = matrices_in(*for_products, rows, filters, has_channels_innermost(out));
    transform_input(device, convolution, inputs, out, chunk);
    multiply(device, inputs, weights, products);
    transform_output(device, convolution.bias, products, out, chunk);
  }
  return true;
}

}  // namespace pumice::ops
