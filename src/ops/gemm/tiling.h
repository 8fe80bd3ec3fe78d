// One way to do a product: which kernel, and in what pieces.
#pragma once

#include "gpu/base/arithmetic.h"
#include "ops/gemm/product.h"

namespace pumice::ops {

enum class MatrixKernel : uint8_t { kVectors, kFma, kCooperative, kDirect };

struct Tiling {
  MatrixKernel kernel;
  int64_t threads;  // of a workgroup, or of a team of kVectors

  // Their tile of the output, and how much of the depth they take in a turn of their loop.
  int64_t rows;
  int64_t columns;
  int64_t depth;

  // The part of that tile that a thread (kFma) or a subgroup (kCooperative) keeps in registers.
  int64_t part_rows = 0;
  int64_t part_columns = 0;

  int64_t layers = 1;  // subgroups that make the same part
  bool is_pipelined = false;

  int64_t splits = 1;  // workgroups that make the same tile

  bool operator==(const Tiling&) const = default;

  int64_t count_tiles(const Output& out) const {
    return out.batches() * divide_up(out.rows(), rows) * divide_up(out.columns(), columns);
  }

  int64_t split_depth(int64_t whole) const { return round_up(divide_up(whole, splits), depth); }

  // With at most `wanted` splits, none of which is empty.
  Tiling split(int64_t whole_depth, int64_t wanted) const {
    Tiling result = *this;
    result.splits = std::max<int64_t>(wanted, 1);
    result.splits = whole_depth > 0 ? divide_up(whole_depth, result.split_depth(whole_depth)) : 1;
    return result;
  }
};

// Such as "cooperative 64x64x32 in 3 splits".
std::string describe(const Tiling& tiling);

// Queues the product.
void multiply_with(Device& device, const Product& product, const Tiling& tiling);

// Compiles the kernel, if need be.
gpu::Resources resources_of(Device& device, const Product& product, const Tiling& tiling);

// What the kernel declares.
int64_t shared_bytes_of(const gpu::Capabilities& capabilities, DType dtype, const Tiling& tiling);

// The fragments of kCooperative, which takes float32 as pairs of bfloat16.
std::optional<gpu::MatrixShape> fragment_of(const gpu::Capabilities& capabilities, DType dtype);

}  // namespace pumice::ops
