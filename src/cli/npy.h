// NumPy's .npy files.
#pragma once

#include <iosfwd>

#include "cli/array.h"

namespace pumice::cli {

// Takes versions 1 to 3, either order and either byte order. Nothing is unpickled.
// It reads no further than the array's end.
Array read_npy(std::istream& file);

// NumPy has no bfloat16, so that is written as float32.
void write_npy(std::ostream& file, const Array& array);

}  // namespace pumice::cli
