#include "arrays.h"
#include "cli/npz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (pumice::cli::is_zip(input)) pumice::cli::check_arrays(data, size, "a.npz");
  return 0;
}
