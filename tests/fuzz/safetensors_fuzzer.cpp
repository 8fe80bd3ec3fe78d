#include "arrays.h"
#include "cli/safetensors.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// A wrong length would stop nearly every change of the header, so most mutations put it right.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  size = LLVMFuzzerMutate(data, size, most);
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  const size_t end = file.find_first_not_of("} ", file.rfind("}}"));
  if (seed % 4 != 0 && end != std::string_view::npos && end > 8) {
    pumice::cli::little_endian(end - 8, 8).copy(reinterpret_cast<char*>(data), 8);
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (pumice::cli::is_safetensors(input)) pumice::cli::check_arrays(data, size, "a.safetensors");
  return 0;
}
