// The element types of tensors, and the exceptions that the library throws. It never aborts.
#pragma once

#include <cstdint>
#include <stdexcept>

// A program built with hidden visibility must still catch these. Windows matches them by name.
#ifdef _WIN32
#define PUMICE_VISIBLE
#else
#define PUMICE_VISIBLE [[gnu::visibility("default")]]
#endif

namespace pumice {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kUInt16,
  kInt16,
  kUInt32,
  kInt32,
  kUInt64,
  kInt64,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0FNU,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex32,  // each is a real and an imaginary part, of half that many bits
  kComplex64,
  kComplex128,
};

class PUMICE_VISIBLE Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class PUMICE_VISIBLE OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Valid work that this device cannot do. Thrown before any output is written, so that the caller
// may do the work elsewhere.
class PUMICE_VISIBLE Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace pumice

#undef PUMICE_VISIBLE
