// Arrays in files and pipes, where "-" is standard input or output. Every error names the file.
#pragma once

#include <filesystem>

#include "cli/formats.h"

namespace pumice::cli {

ArrayFile load_arrays(const std::filesystem::path& path);

bool is_standard_output(const std::filesystem::path& path);

// Throws if an output would overwrite the model or another output.
void check_outputs(const std::vector<std::filesystem::path>& paths,
                   const std::filesystem::path& model);

// Writes all under other names first, so that a failure leaves no file half written.
void save_arrays(const std::vector<ArrayFile>& files);

}  // namespace pumice::cli
