#include "cli/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace pumice::cli {
namespace {

using enum DType;

constexpr size_t kMaxRank = 16;

template <class Number>
Number get(const std::byte* element) {
  Number number;
  std::memcpy(&number, element, sizeof number);
  return number;
}

template <class Number>
void put(Number number, std::byte* element) {
  std::memcpy(element, &number, sizeof number);
}

// A float of 16 bits, by the widths of its fields.
struct Format {
  int exponent_bits;
  int fraction_bits;

  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  int infinity() const { return ((1 << exponent_bits) - 1) << fraction_bits; }

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7FFF;
    const int binade = std::max((magnitude >> fraction_bits) - 1, 0);
    const double value = magnitude > infinity() ? NAN
                         : magnitude == infinity()
                             ? INFINITY
                             : std::ldexp(magnitude - (binade << fraction_bits),
                                          binade + least_exponent() - fraction_bits);
    return bits == magnitude ? value : -value;
  }

  // To nearest even. A carry out of the fraction lands in the exponent, as it should.
  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (!std::isfinite(value))
      return sign | infinity() | (std::isnan(value) ? 1 << (fraction_bits - 1) : 0);
    const int exponent = std::max(std::ilogb(value), least_exponent());
    const auto units =
        static_cast<int>(std::rint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    return sign | std::min(((exponent - least_exponent()) << fraction_bits) + units, infinity());
  }
};

Format format_of(DType dtype) { return dtype == kFloat16 ? Format{5, 10} : Format{8, 7}; }

bool is_real(DType dtype) {
  return dtype == kFloat16 || dtype == kBFloat16 || dtype == kFloat32 || dtype == kFloat64;
}

void convert_real(DType from, const std::byte* element, DType to, std::byte* result) {
  const double value = from == kFloat64   ? get<double>(element)
                       : from == kFloat32 ? get<float>(element)
                                          : format_of(from).decode(get<uint16_t>(element));
  if (to == kFloat64) return put(value, result);
  if (to == kFloat32) return put(static_cast<float>(value), result);
  put(format_of(to).encode(value), result);
}

// Calls `visit` with a zero of the dtype's C++ type. False if that is not an integer.
template <class Visit>
bool as_integer(DType dtype, Visit visit) {
  switch (dtype) {
    case kInt8:
      return visit(int8_t{});
    case kInt16:
      return visit(int16_t{});
    case kInt32:
      return visit(int32_t{});
    case kInt64:
      return visit(int64_t{});
    case kUInt8:
      return visit(uint8_t{});
    case kUInt16:
      return visit(uint16_t{});
    case kUInt32:
      return visit(uint32_t{});
    case kUInt64:
      return visit(uint64_t{});
    default:
      return false;
  }
}

bool convert_integer(DType from, const std::byte* element, DType to, std::byte* result) {
  return as_integer(from, [&]<class From>(From) {
    return as_integer(to, [&]<class To>(To) {
      put(static_cast<To>(get<From>(element)), result);
      return std::in_range<To>(get<From>(element));
    });
  });
}

}  // namespace

std::optional<size_t> count_bytes(DType dtype, const std::vector<int64_t>& shape) {
  if (shape.size() > kMaxRank) {
    throw Error("it has more than " + std::to_string(kMaxRank) + " dimensions");
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  size_t bytes = dtype_bytes(dtype);
  for (const size_t size : shape) {
    if (size > PTRDIFF_MAX / bytes) return std::nullopt;
    bytes *= size;
  }
  return bytes;
}

std::string describe(DType dtype, const std::vector<int64_t>& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return dtype_name(dtype) + ("[" + sizes + "]");
}

DType part_of(DType dtype) {
  return dtype == kComplex64 ? kFloat32 : dtype == kComplex128 ? kFloat64 : dtype;
}

std::optional<Array> converted(Array array, DType dtype) {
  if (array.dtype == dtype) return array;
  const DType from = part_of(array.dtype);
  const DType to = part_of(dtype);
  if ((from == array.dtype) != (to == dtype)) return std::nullopt;
  const size_t from_bytes = dtype_bytes(from);
  const size_t to_bytes = dtype_bytes(to);
  const size_t count = array.data.size() / from_bytes;
  Array result{dtype, array.shape, std::vector<std::byte>(count * to_bytes)};
  for (size_t i = 0; i < count; ++i) {
    const std::byte* element = &array.data[i * from_bytes];
    std::byte* place = &result.data[i * to_bytes];
    if (is_real(from) && is_real(to)) {
      convert_real(from, element, to, place);
    } else if (!convert_integer(from, element, to, place)) {
      return std::nullopt;
    }
  }
  return result;
}

}  // namespace pumice::cli
