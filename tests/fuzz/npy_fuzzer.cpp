#include "arrays.h"
#include "cli/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (input.starts_with(pumice::cli::kNpyMagic)) pumice::cli::check_arrays(data, size, "a.npy");
  return 0;
}
