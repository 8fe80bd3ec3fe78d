#include "cli/formats.h"

#include <ostream>
#include <set>

#include "cli/npy.h"
#include "cli/npz.h"
#include "cli/safetensors.h"
#include "system/paths.h"
#include "text/typed.h"

namespace pumice::cli {

std::optional<Format> format_named(const std::filesystem::path& path) {
  const std::string extension = text::keyword(system::text_of(path.extension()));
  if (extension == ".npy") return Format::kNpy;
  if (extension == ".npz") return Format::kNpz;
  if (extension == ".safetensors") return Format::kSafetensors;
  return std::nullopt;
}

std::vector<NamedArray> read_arrays(std::istream& file) {
  StreamReader reader(file);
  // No .npy file is shorter, so this takes nothing of the next in a pipe.
  const std::string_view start = reader.peek(9);
  if (is_zip(start)) return read_npz(as_text(reader.take_rest()));
  if (is_safetensors(start)) return read_safetensors(reader);
  if (!start.starts_with(kNpyMagic)) {
    throw Error(start.empty() ? "it is empty" : "it is not a .npy, .npz or safetensors file");
  }
  std::vector<NamedArray> arrays;
  arrays.push_back({"", read_npy([&](size_t count) { return reader.take(count); })});
  return arrays;
}

void write_arrays(std::ostream& stream, const ArrayFile& file) {
  std::set<std::string_view> names;
  for (const NamedArray& each : file.arrays) {
    if (!names.insert(each.name).second) {
      throw Error("two outputs are named " + each.name + ", so each needs a file of its own");
    }
  }
  switch (file.format()) {
    case Format::kNpz:
      return write_npz(stream, file.arrays);
    case Format::kSafetensors:
      return write_safetensors(stream, file.arrays);
    case Format::kNpy:
      return encode_npy(
          file.arrays.at(0).array,
          [&](std::string_view header, std::string_view data) { stream << header << data; });
  }
}

}  // namespace pumice::cli
