// Hugging Face's safetensors files: the length of a JSON header, that header, and the data.
#pragma once

#include "cli/array.h"
#include "cli/bytes.h"

namespace pumice::cli {

// They have no magic number, so it goes by the first 9 bytes.
bool is_safetensors(std::string_view start);

// In the order of their data. Metadata is ignored.
std::vector<NamedArray> read_safetensors(StreamReader& file);

void write_safetensors(std::ostream& file, const std::vector<NamedArray>& arrays);

}  // namespace pumice::cli
