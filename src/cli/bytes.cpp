#include "cli/bytes.h"

#include <algorithm>
#include <istream>
#include <optional>
#include <utility>

#include "pumice/types.h"

namespace pumice::cli {
namespace {

// Empty for a pipe.
std::optional<size_t> bytes_left(std::istream& stream) {
  const std::streampos here = stream.tellg();
  if (here < 0) return std::nullopt;
  const std::streampos end = stream.seekg(0, std::ios::end).tellg();
  stream.seekg(here);
  return end - here;
}

}  // namespace

void fail_cut_short() { throw Error("it is cut short"); }

// Memory is touched only as bytes arrive, since a header may claim anything.
void StreamReader::fill(size_t count) {
  constexpr size_t kPieceBytes = size_t{1} << 20;
  while (ahead_.size() < count && stream_.peek() != std::istream::traits_type::eof()) {
    const size_t start = ahead_.size();
    const size_t room = ahead_.capacity() > start ? ahead_.capacity() - start : kPieceBytes;
    ahead_.resize(start + std::min({count - start, room, kPieceBytes}));
    stream_.read(reinterpret_cast<char*>(&ahead_[start]), std::ssize(ahead_) - start);
    ahead_.resize(start + stream_.gcount());
  }
  if (stream_.bad()) throw Error("it could not be read");
}

std::string_view StreamReader::peek(size_t count) {
  fill(count);
  return as_text(ahead_).substr(0, count);
}

Bytes StreamReader::take(size_t count) {
  if (count > ahead_.size()) {
    if (count - ahead_.size() > bytes_left(stream_).value_or(count)) fail_cut_short();
    ahead_.reserve(count);
    fill(count);
    if (ahead_.size() < count) fail_cut_short();
  }
  Bytes rest(ahead_.begin() + count, ahead_.end());
  ahead_.resize(count);
  return std::exchange(ahead_, std::move(rest));
}

Bytes StreamReader::take_rest() {
  ahead_.reserve(ahead_.size() + bytes_left(stream_).value_or(0));
  fill(SIZE_MAX);
  return std::exchange(ahead_, {});
}

uint64_t from_little_endian(std::span<const std::byte> bytes) {
  uint64_t value = 0;
  int shift = 0;
  for (const std::byte byte : bytes) value |= static_cast<uint64_t>(byte) << 8 * shift++;
  return value;
}

std::string little_endian(uint64_t value, int bytes) {
  std::string text;
  for (; bytes > 0; --bytes, value >>= 8) text += static_cast<char>(value);
  return text;
}

}  // namespace pumice::cli
