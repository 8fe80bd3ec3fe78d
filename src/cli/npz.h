// NumPy's .npz files: ZIP archives of .npy files.
#pragma once

#include "cli/array.h"
#include "cli/bytes.h"

namespace pumice::cli {

bool is_zip(std::string_view start);

// Stored or deflated. Every checksum is checked.
std::vector<NamedArray> read_npz(std::string_view file);

// Stored, as numpy.savez does. It never seeks.
void write_npz(std::ostream& file, const std::vector<NamedArray>& arrays);

}  // namespace pumice::cli
