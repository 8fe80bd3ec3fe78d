// The bytes of a file, which may be a pipe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pumice::cli {

using Bytes = std::vector<std::byte>;

// Gives the next `count` bytes, or throws.
using Take = std::function<Bytes(size_t count)>;

[[noreturn]] void fail_cut_short();

// It reads no further than it is asked to, so another file may follow in the stream.
class StreamReader {
 public:
  explicit StreamReader(std::istream& stream) : stream_(stream) {}

  // The next `count` bytes, or as many as there are. They are still to be taken.
  std::string_view peek(size_t count);

  Bytes take(size_t count);
  Bytes take_rest();

 private:
  void fill(size_t count);

  std::istream& stream_;
  Bytes ahead_;
};

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

uint64_t from_little_endian(std::span<const std::byte> bytes);
std::string little_endian(uint64_t value, int bytes);

}  // namespace pumice::cli
