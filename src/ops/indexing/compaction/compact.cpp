#include "ops/indexing/compaction/compact.h"

#include <algorithm>

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 128;
constexpr int64_t kElementsPerThread = 16;
constexpr int64_t kTileElements = kThreads * kElementsPerThread;

// Enough to fill the device, and few enough that each can add up the counts before its own.
constexpr int64_t kChunksPerComputeUnit = 16;

int64_t chunk_elements(const Device& device, const View& mask) {
  const int64_t chunks = device.capabilities().compute_units * kChunksPerComputeUnit;
  return std::max(round_up(divide_up(mask.count(), chunks), kTileElements), kTileElements);
}

// Elements are tested as bits, which needs no float64 and sees denormals. A float's sign is left
// out.
uint64_t magnitude_bits(DType dtype) {
  const uint64_t all = ~uint64_t{0} >> (64 - 8 * bytes_of(dtype));
  return is_float(dtype) ? all >> 1 : all;
}

// Binds what mask.glsl needs. The mask is the nest's first view.
Launch& bind_mask(Launch& launch, const Device& device, const View& mask, const LoopNest& nest) {
  const View flat{mask.data, mask.dtype, nest.sizes(), nest.strides(0)};
  const bool is_vectorized =
      nest.rank() == 1 && flat.has_aligned_vectors(0, max_vector_width(mask.dtype));
  return launch.threads(kThreads)
      .define("VECTOR_WIDTH", kElementsPerThread)
      .define("IS_VECTORIZED", is_vectorized)
      .read("mask", mask.as(bits_of(mask.dtype)))
      .set_uint64("magnitude_bits", magnitude_bits(mask.dtype))
      .set_indices("mask_strides", nest.strides(0))
      .set_divisors("sizes", nest.sizes())
      .set_index("chunk_elements", chunk_elements(device, mask))
      .set_index("count", mask.count());
}

}  // namespace

int64_t mask_chunks(const Device& device, const View& mask) {
  return divide_up(mask.count(), chunk_elements(device, mask));
}

void count_mask(Device& device, const View& mask, const View& counts) {
  if (mask.count() == 0) return;
  Launch launch(device, "ops/indexing/compaction/count_mask.comp");
  bind_mask(launch, device, mask, LoopNest({&mask, 1}, LoopNest::Order::kLogical))
      .write("counts", counts)
      .run_groups(counts.count());
}

void nonzero(Device& device, const View& mask, const View& counts, const View& out) {
  if (out.count() == 0 || mask.count() == 0) return;
  Launch launch(device, "ops/indexing/compaction/compact.comp");
  bind_mask(launch, device, mask, LoopNest({&mask, 1}, LoopNest::Order::kLogical))
      .label("nonzero")
      .define("LISTS_COORDINATES", true)
      .read("counts", counts)
      .write("dst", out)
      .set_index("list_stride", out.strides[0])
      .set_index("list_length", out.sizes[0])
      .set_index("coordinate_stride", out.strides[1])
      .set_divisors("shape", mask.sizes.reversed())
      .run_groups(counts.count());
}

void masked_select(Device& device, const View& values, const View& mask, const View& counts,
                   const View& out) {
  if (out.count() == 0) return;
  if (out.dtype == DType::kComplex128) {
    masked_select(device, values.real_part(), mask, counts, out.real_part());
    return masked_select(device, values.imaginary_part(), mask, counts, out.imaginary_part());
  }
  const LoopNest nest(std::array{mask, values}, LoopNest::Order::kLogical);
  const DType bits = bits_of(values.dtype);
  Launch launch(device, "ops/indexing/compaction/compact.comp");
  bind_mask(launch, device, mask, nest)
      .label("masked_select")
      .define("LISTS_VALUES", true)
      .read("counts", counts)
      .read("src", values.as(bits))
      .write("dst", out.as(bits))
      .set_index("list_stride", out.strides[0])
      .set_indices("value_strides", nest.strides(1))
      .run_groups(counts.count());
}

void masked_scatter(Device& device, const View& source, const View& mask, const View& counts,
                    const View& out) {
  if (out.count() == 0) return;
  if (out.dtype == DType::kComplex128) {
    masked_scatter(device, source.real_part(), mask, counts, out.real_part());
    return masked_scatter(device, source.imaginary_part(), mask, counts, out.imaginary_part());
  }
  const LoopNest nest(std::array{mask, out}, LoopNest::Order::kLogical);
  const DType bits = bits_of(out.dtype);
  Launch launch(device, "ops/indexing/compaction/compact.comp");
  bind_mask(launch, device, mask, nest)
      .label("masked_scatter")
      .may_report("the mask has more ones than the {limit} elements of the source")
      .read("counts", counts)
      .read("src", source.as(bits))
      .write("dst", out.as(bits))
      .set_index("list_stride", source.strides[0])
      .set_index("list_length", source.count())
      .set_indices("value_strides", nest.strides(1))
      .run_groups(counts.count());
}

}  // namespace pumice::ops
