// Which tier of the matrix engine does a product, and in what pieces.
#pragma once

#include "ops/matrix/product.h"

namespace pumice::ops {

struct Tiling {
  gpu::MatrixTier tier;

  // A workgroup's tile of the output, and how much of the depth it takes at a step.
  int64_t rows;
  int64_t columns;
  int64_t depth;

  // The part of that tile that a thread (FMA) or a subgroup (cooperative) keeps in registers.
  int64_t part_rows;
  int64_t part_columns;

  int64_t threads;

  // Workgroups that share a tile, each summing split_depth of the depth.
  int64_t splits = 1;
  int64_t split_depth = 0;
};

Tiling choose_tiling(const gpu::Capabilities& capabilities, const Product& product);

}  // namespace pumice::ops
