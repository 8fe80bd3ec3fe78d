// What is read must also convert, and come back unchanged from being written.
#include <cstdlib>
#include <sstream>

#include "cli/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using enum pumice::DType;
  pumice::cli::Array array;
  try {
    std::istringstream given(std::string(data, data + size));
    array = pumice::cli::read_npy(given);
  } catch (const pumice::Error&) {
    return 0;
  }
  for (const auto dtype : {kFloat16, kBFloat16, kFloat32, kUInt8, kInt64}) converted(array, dtype);
  std::stringstream file;
  write_npy(file, array);
  const pumice::cli::Array again = pumice::cli::read_npy(file);
  if (again.dtype != array.dtype || again.shape != array.shape || again.data != array.data)
    std::abort();
  return 0;
}
