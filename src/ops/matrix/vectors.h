// Products with only a few rows or columns: some vectors times a matrix. They would leave the tiles
// nearly empty, and are bound by reading the matrix, so they have a kernel of their own.
#pragma once

#include "ops/matrix/product.h"

namespace pumice::ops {

bool has_few_vectors(const Product& product);
void multiply_vectors(Device& device, const Product& product);

}  // namespace pumice::ops
