// Arrays in files. Every error names the file.
#pragma once

#include <filesystem>

#include "cli/array.h"

namespace pumice::cli {

Array load_array(const std::filesystem::path& path);

// Writes all under other names first, so that a failure leaves no file half written.
void save_arrays(const std::vector<std::filesystem::path>& paths, const std::vector<Array>& arrays);

}  // namespace pumice::cli
