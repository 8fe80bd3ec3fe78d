// NumPy's .npy files.
#pragma once

#include "cli/array.h"
#include "cli/bytes.h"

namespace pumice::cli {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes versions 1 to 3, either order and either byte order. Nothing is unpickled.
// It reads no further than the array's end.
Array read_npy(const Take& take);

// Hands over the file's two parts. NumPy has no bfloat16, so that is written as float32.
using NpyVisitor = std::function<void(std::string_view header, std::string_view data)>;
void encode_npy(const Array& array, const NpyVisitor& visit);

}  // namespace pumice::cli
