// What the fuzzers of pumice-run's formats share.
#pragma once

#include <cstdlib>
#include <map>
#include <sstream>

#include "cli/matching.h"

namespace pumice::cli {

inline auto by_name(const std::vector<NamedArray>& arrays) {
  std::map<std::string, std::tuple<DType, std::vector<int64_t>, std::vector<std::byte>>> named;
  for (const auto& [name, array] : arrays) named[name] = {array.dtype, array.shape, array.data};
  return named;
}

// What is read must also convert, go to a model's inputs or be refused, and come back unchanged
// from being written.
inline void check_arrays(const uint8_t* data, size_t size, const std::filesystem::path& path) {
  using enum DType;
  ArrayFile file{path, {}};
  try {
    std::istringstream given(std::string(data, data + size));
    file.arrays = read_arrays(given);
  } catch (const Error&) {
    return;
  }
  for (const NamedArray& each : file.arrays) {
    for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kUInt8, kInt64, kComplex64})
      converted(each.array, dtype);
  }
  try {
    const Signature signature{{{"x", kFloat16, {-1, -1}, ""}, {"mask", kBool, {}, ""}}, {}};
    Matcher("model", signature).match_inputs({file}, {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  const auto named = by_name(file.arrays);
  if (named.size() != file.arrays.size()) return;
  std::stringstream written;
  try {
    write_arrays(written, file);
  } catch (const Error&) {
    return;  // such as for a name too long
  }
  if (by_name(read_arrays(written)) != named) std::abort();
}

}  // namespace pumice::cli
