// An array on the host.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "pumice/pumice.h"

namespace pumice::cli {

// Row-major, in the host's byte order.
struct Array {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<std::byte> data;
};

struct NamedArray {
  std::string name;  // empty in a .npy file
  Array array;
};

// Empty if the product overflows. Throws if there are too many dimensions.
std::optional<size_t> count_bytes(DType dtype, const std::vector<int64_t>& shape);

// Such as "float32[2, 3]".
std::string describe(DType dtype, const std::vector<int64_t>& shape);

// Rounds floats or complex numbers to another type of their kind, and widens or narrows integers
// where every one fits. Empty for any other change.
std::optional<Array> converted(Array array, DType dtype);

// The type of a complex number's parts. Any other type is returned as it is.
DType part_of(DType dtype);

}  // namespace pumice::cli
