// The element types that shaders load and store. glsl/dtypes.glsl holds their encodings.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "pumice/types.h"

namespace pumice {

struct DTypeInfo {
  const char* name;
  int bytes;
  DType computed_as;  // the type of a loaded element, inside a shader
};

inline constexpr std::array kDTypes = std::to_array<DTypeInfo>({
    {"bool", 1, DType::kInt32},
    {"uint8", 1, DType::kInt32},
    {"int8", 1, DType::kInt32},
    {"uint16", 2, DType::kInt32},
    {"int16", 2, DType::kInt32},
    {"uint32", 4, DType::kUInt32},
    {"int32", 4, DType::kInt32},
    {"uint64", 8, DType::kUInt64},
    {"int64", 8, DType::kInt64},
    {"float8_e4m3fn", 1, DType::kFloat32},
    {"float8_e4m3fnuz", 1, DType::kFloat32},
    {"float8_e5m2", 1, DType::kFloat32},
    {"float8_e5m2fnuz", 1, DType::kFloat32},
    {"float8_e8m0fnu", 1, DType::kFloat32},
    {"float16", 2, DType::kFloat32},
    {"bfloat16", 2, DType::kFloat32},
    {"float32", 4, DType::kFloat32},
    {"float64", 8, DType::kFloat64},
    {"complex32", 4, DType::kComplex64},
    {"complex64", 8, DType::kComplex64},
    {"complex128", 16, DType::kComplex128},
});

constexpr const DTypeInfo& info_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr const char* name_of(DType dtype) { return info_of(dtype).name; }
constexpr int64_t bytes_of(DType dtype) { return info_of(dtype).bytes; }
constexpr DType computed_as(DType dtype) { return info_of(dtype).computed_as; }

constexpr bool is_float(DType dtype) {
  return computed_as(dtype) == DType::kFloat32 || dtype == DType::kFloat64;
}

constexpr bool is_complex(DType dtype) { return dtype >= DType::kComplex32; }

// The type of a complex number's parts. Any other type is returned as it is.
constexpr DType real_of(DType dtype) {
  if (dtype == DType::kComplex32) return DType::kFloat16;
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

// The narrowest complex type that holds a floating-point or complex one.
constexpr DType complex_of(DType dtype) {
  if (real_of(dtype) == DType::kFloat16) return DType::kComplex32;
  return real_of(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

// The unsigned type of the same width, through which elements move with their bits unchanged.
// None is as wide as complex128, which therefore stands for itself.
constexpr DType bits_of(DType dtype) {
  switch (bytes_of(dtype)) {
    case 1:
      return DType::kUInt8;
    case 2:
      return DType::kUInt16;
    case 4:
      return DType::kUInt32;
    case 8:
      return DType::kUInt64;
    default:
      return dtype;
  }
}

// A number passed by value. Integers keep all 64 bits.
class Scalar {
 public:
  constexpr Scalar(double value) : real_(value), is_real_(true) {}
  constexpr Scalar(int64_t value) : real_(static_cast<double>(value)), whole_(value) {}
  constexpr Scalar(int value) : Scalar(int64_t{value}) {}

  static constexpr Scalar complex(double real, double imaginary) {
    Scalar number(real);
    number.imaginary_ = imaginary;
    return number;
  }

  // Whether it is floating-point, and not an integer.
  constexpr bool is_real() const { return is_real_; }
  constexpr double real() const { return real_; }
  constexpr double imaginary() const { return imaginary_; }

  // C++ leaves the cast of a real that does not fit undefined. This is what x86 gives.
  constexpr int64_t whole() const {
    if (!is_real_) return whole_;
    return real_ > -0x1p63 && real_ < 0x1p63 ? static_cast<int64_t>(real_) : INT64_MIN;
  }

 private:
  double real_;
  double imaginary_ = 0;
  int64_t whole_ = 0;
  bool is_real_ = false;
};

// The bit pattern of `value` in a type of up to 8 bytes that shaders compute in.
constexpr uint64_t bits_as(DType compute_type, Scalar value) {
  const auto narrow = [](double part) { return std::bit_cast<uint32_t>(static_cast<float>(part)); };
  if (compute_type == DType::kFloat64) return std::bit_cast<uint64_t>(value.real());
  if (compute_type == DType::kFloat32) return narrow(value.real());
  if (compute_type != DType::kComplex64) return value.whole();
  return narrow(value.real()) | uint64_t{narrow(value.imaginary())} << 32;
}

}  // namespace pumice
