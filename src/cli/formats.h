// Chooses among the formats of arrays.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "cli/array.h"

namespace pumice::cli {

enum class Format : uint8_t { kNpy, kNpz, kSafetensors };

// By its extension, in any case. Empty for any other.
std::optional<Format> format_named(const std::filesystem::path& path);

// By its first bytes, since a pipe has no extension.
std::vector<NamedArray> read_arrays(std::istream& file);

struct ArrayFile {
  std::filesystem::path path;
  std::vector<NamedArray> arrays;

  // As it is written: a .npy file, of one array, unless its extension says otherwise.
  Format format() const { return format_named(path).value_or(Format::kNpy); }
};

void write_arrays(std::ostream& stream, const ArrayFile& file);

}  // namespace pumice::cli
