#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <string>

namespace pumice::cli {
namespace {

using namespace std::string_literals;

constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
constexpr size_t kDataAlignment = 64;
constexpr char kOwnOrder = std::endian::native == std::endian::little ? '<' : '>';

struct Code {
  std::string_view text;
  DType dtype;
};
constexpr auto kCodes = std::to_array<Code>({
    {"b1", DType::kBool},
    {"u1", DType::kUInt8},
    {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
});

[[noreturn]] void fail_header() { throw Error("its header is malformed"); }

// The Python dictionary that starts a file.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    expect("{");
    int keys = 0;
    for (; !take("}"); ++keys) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        read_type();
      } else if (key == "shape") {
        read_shape();
      } else if (key == "fortran_order") {
        is_fortran = take("True");
        if (!is_fortran) expect("False");
      } else {
        fail_header();
      }
      take(",");
    }
    if (keys != 3 || !dtype) fail_header();
  }

  std::optional<DType> dtype;
  bool is_swapped = false;
  bool is_fortran = false;
  std::vector<int64_t> shape;

 private:
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail_header();
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) fail_header();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void read_type() {
    if (take("[")) throw Error("it holds records, not plain numbers");
    std::string_view code = quoted();
    if (code.find_first_of("<>|=") == 0) {
      is_swapped = (code[0] == '<' || code[0] == '>') && code[0] != kOwnOrder;
      code.remove_prefix(1);
    }
    if (code.starts_with('O')) throw Error("it holds pickled objects, not plain numbers");
    const auto found = std::ranges::find(kCodes, code, &Code::text);
    if (found == kCodes.end()) {
      throw Error("its dtype '" + std::string(code.substr(0, 16)) +
                  "' is not bool, an integer, a float or a complex number");
    }
    dtype = found->dtype;
  }

  void read_shape() {
    expect("(");
    while (!take(")")) {
      int64_t size = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size).ptr;
      if (size < 0) fail_header();
      rest_.remove_prefix(end - rest_.data());
      take("L");  // as Python 2 wrote
      take(",");
      shape.push_back(size);
    }
  }

  std::string_view rest_;
};

Header read_header(const Take& take) {
  if (as_text(take(kNpyMagic.size())) != kNpyMagic) throw Error("it is not a .npy file");
  const auto version = static_cast<int>(take(2)[0]);
  if (version < 1 || version > 3) {
    throw Error("it has the unknown .npy version " + std::to_string(version));
  }
  const uint64_t length = from_little_endian(take(version == 1 ? 2 : 4));
  if (length > kMaxHeaderBytes) fail_header();
  return Header(as_text(take(length)));
}

std::vector<std::byte> in_row_major_order(const Header& header, std::span<const std::byte> from) {
  const size_t width = dtype_bytes(header.dtype.value());
  std::vector<std::byte> data(from.size());
  for (size_t at = 0; at < data.size(); at += width) {
    size_t source = 0;
    size_t rest = at / width;
    for (auto size = header.shape.rbegin(); size != header.shape.rend(); rest /= *size++) {
      source = source * *size + rest % *size;
    }
    std::memcpy(&data[at], &from[source * width], width);
  }
  return data;
}

}  // namespace

Array read_npy(const Take& take) {
  const Header header = read_header(take);
  const std::optional<size_t> bytes = count_bytes(header.dtype.value(), header.shape);
  if (!bytes) fail_cut_short();
  Array array{header.dtype.value(), header.shape, take(*bytes)};
  if (header.is_fortran) array.data = in_row_major_order(header, array.data);
  const auto width = static_cast<ptrdiff_t>(dtype_bytes(part_of(array.dtype)));
  for (auto at = array.data.begin(); header.is_swapped && at != array.data.end(); at += width) {
    std::reverse(at, at + width);
  }
  return array;
}

void encode_npy(const Array& array, const NpyVisitor& visit) {
  if (array.dtype == DType::kBFloat16)
    return encode_npy(converted(array, DType::kFloat32).value(), visit);
  const auto code = std::ranges::find(kCodes, array.dtype, &Code::dtype);
  if (code == kCodes.end()) throw Error("NumPy has no "s + dtype_name(array.dtype));
  std::string header = "{'descr': '"s + (dtype_bytes(array.dtype) == 1 ? '|' : kOwnOrder) +
                       std::string(code->text) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : array.shape) header += std::to_string(size) + ", ";
  header += "), }";
  const size_t start = kNpyMagic.size() + 4;
  while ((start + header.size() + 1) % kDataAlignment != 0) header += ' ';
  header += '\n';
  visit(std::string(kNpyMagic) + '\1' + '\0' + little_endian(header.size(), 2) + header,
        as_text(array.data));
}

}  // namespace pumice::cli
