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
});

constexpr const DTypeInfo& info_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr const char* name_of(DType dtype) { return info_of(dtype).name; }
constexpr int64_t bytes_of(DType dtype) { return info_of(dtype).bytes; }
constexpr DType computed_as(DType dtype) { return info_of(dtype).computed_as; }

constexpr bool is_float(DType dtype) {
  return computed_as(dtype) == DType::kFloat32 || dtype == DType::kFloat64;
}

// The unsigned type of the same width, through which elements move with their bits unchanged.
constexpr DType bits_of(DType dtype) {
  switch (bytes_of(dtype)) {
    case 1:
      return DType::kUInt8;
    case 2:
      return DType::kUInt16;
    case 4:
      return DType::kUInt32;
    default:
      return DType::kUInt64;
  }
}

// A number passed by value. Integers keep all 64 bits.
class Scalar {
 public:
  constexpr Scalar(double value) : real_(value), is_real_(true) {}
  constexpr Scalar(int64_t value) : real_(static_cast<double>(value)), whole_(value) {}
  constexpr Scalar(int value) : Scalar(int64_t{value}) {}

  constexpr bool is_real() const { return is_real_; }
  constexpr double real() const { return real_; }

  // C++ leaves the cast of a real that does not fit undefined. This is what x86 gives.
  constexpr int64_t whole() const {
    if (!is_real_) return whole_;
    return real_ > -0x1p63 && real_ < 0x1p63 ? static_cast<int64_t>(real_) : INT64_MIN;
  }

 private:
  double real_;
  int64_t whole_ = 0;
  bool is_real_ = false;
};

// The bit pattern of `value` in a type that shaders compute in.
constexpr uint64_t bits_as(DType compute_type, Scalar value) {
  if (compute_type == DType::kFloat64) return std::bit_cast<uint64_t>(value.real());
  if (compute_type != DType::kFloat32) return value.whole();
  return std::bit_cast<uint32_t>(static_cast<float>(value.real()));
}

}  // namespace pumice
