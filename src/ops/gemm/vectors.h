// Products with only a few rows or columns: some vectors times a matrix. They would leave the tiles
// nearly empty, and are bound by reading the matrix, so they have a kernel of their own.
#pragma once

#include <vector>

#include "ops/gemm/tiling.h"

namespace pumice::ops {

// Whether that kernel can do a product, and whether it is likely to be the fastest.
bool has_few_vectors(const Product& product);
bool suits_vectors(const gpu::Capabilities& capabilities, const Product& product);

// The default comes first.
std::vector<Tiling> list_vector_tilings(const gpu::Capabilities& capabilities,
                                        const Product& product);

// The transposed product, if it is the columns that are few.
std::optional<Product> with_vectors_as_rows(const Product& product);

// For a product whose rows are the vectors. Returns the number of workgroups.
int64_t bind_vectors(Device& device, Launch& launch, const Product& product, const Tiling& tiling,
                     const Output& out);

}  // namespace pumice::ops
