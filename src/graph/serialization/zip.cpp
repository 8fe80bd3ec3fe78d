#include "graph/serialization/zip.h"

#include <array>
#include <deque>
#include <future>
#include <vector>

#include "gpu/base/error.h"
#include "graph/ir/limits.h"

namespace pumice::graph {
namespace {

using namespace std::string_view_literals;

constexpr auto kLocalHeader = "PK\3\4"sv;
constexpr auto kDirectoryHeader = "PK\1\2"sv;
constexpr auto kEnd = "PK\5\6"sv;
constexpr auto kWideEnd = "PK\6\6"sv;
constexpr auto kWideEndLocator = "PK\6\7"sv;

constexpr uint64_t kLocalHeaderBytes = 30;
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kWideEndBytes = 56;
constexpr uint64_t kLocatorBytes = 20;
constexpr uint64_t kMaxCommentBytes = 0xFFFF;

// One core's checksum is slower than a disk, so several threads read and sum pieces ahead.
constexpr uint64_t kPieceBytes = uint64_t{1} << 20;
constexpr uint64_t kPiecesAhead = 8;

// A field with this value is in the entry's ZIP64 record instead.
constexpr uint64_t kOverflowed = 0xFFFFFFFF;
constexpr uint64_t kWideRecord = 1;

[[noreturn]] void fail_damaged() { fail("it is cut short or damaged"); }

// Little-endian fields, one after another.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  bool is_empty() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail_damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(int bytes) {
    uint64_t value = 0;
    int shift = 0;
    for (const unsigned char byte : take(bytes)) value |= uint64_t{byte} << 8 * shift++;
    return value;
  }

  Fields& skip(uint64_t count) {
    take(count);
    return *this;
  }

  Fields& expect(std::string_view signature) {
    if (take(signature.size()) != signature) fail_damaged();
    return *this;
  }

 private:
  std::string_view rest_;
};

// Polynomials over GF(2) are reflected: the top bit is the coefficient of x^0.
constexpr uint32_t kOne = 0x80000000;

// Modulo the generator of CRC-32.
constexpr uint32_t times_x(uint32_t polynomial) {
  return polynomial >> 1 ^ (polynomial % 2 != 0 ? 0xEDB88320 : 0);
}

uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) product ^= (a & kOne) != 0 ? b : 0;
  return product;
}

// CRC-32 by slicing-by-8: table k gives the effect of a byte that k more follow.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = times_x(crc);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32_of(std::string_view bytes, uint32_t earlier) {
  uint32_t crc = ~earlier;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint32_t next = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      next ^= kCrcTables[7 - i][static_cast<uint8_t>(bytes[i] ^ (i < 4 ? crc >> 8 * i : 0))];
    }
    crc = next;
  }
  for (const char byte : bytes) crc = crc >> 8 ^ kCrcTables[0][static_cast<uint8_t>(byte ^ crc)];
  return ~crc;
}

// Each byte that follows multiplies the first checksum by x^8.
uint32_t crc32_combine(uint32_t first, uint32_t second, uint64_t second_bytes) {
  for (uint32_t power = kOne >> 8; second_bytes != 0; second_bytes /= 2) {
    if (second_bytes % 2 != 0) first = multiply(first, power);
    power = multiply(power, power);
  }
  return first ^ second;
}

Zip::Zip(Source source) : source_(std::move(source)) {
  if (source_.size < kLocalHeader.size() || bytes_at(0, kLocalHeader.size()) != kLocalHeader) {
    fail("it is not a .pt2 archive");
  }
  const uint64_t tail_bytes = std::min(source_.size, kLocatorBytes + kEndBytes + kMaxCommentBytes);
  const std::string tail = bytes_at(source_.size - tail_bytes, tail_bytes);
  const size_t end = tail.rfind(kEnd);
  if (end == std::string::npos) fail_damaged();

  std::string record = tail.substr(end);
  const bool is_wide =
      end >= kLocatorBytes && tail.substr(end - kLocatorBytes).starts_with(kWideEndLocator);
  if (is_wide) {
    record = bytes_at(Fields(tail).skip(end - kLocatorBytes + 8).number(8), kWideEndBytes);
  }
  Fields fields(record);
  const uint64_t count =
      is_wide ? fields.expect(kWideEnd).skip(28).number(8) : fields.skip(10).number(2);
  const uint64_t bytes = fields.number(is_wide ? 8 : 4);
  const uint64_t offset = fields.number(is_wide ? 8 : 4);
  if (count > kMaxArchiveEntries) fail("it has more than ", kMaxArchiveEntries, " entries");
  read_directory(bytes_at(offset, bytes), count);
}

void Zip::read_directory(std::string_view directory, uint64_t count) {
  Fields fields(directory);
  for (uint64_t i = 0; i < count; ++i) {
    Entry entry{};
    entry.is_compressed = fields.expect(kDirectoryHeader).skip(6).number(2) != 0;
    entry.checksum = fields.skip(4).number(4);
    uint64_t stored_size = fields.number(4);
    entry.size = fields.number(4);
    const uint64_t name_bytes = fields.number(2);
    const uint64_t extra_bytes = fields.number(2);
    const uint64_t comment_bytes = fields.number(2);
    entry.header_offset = fields.skip(8).number(4);
    const std::string_view name = fields.take(name_bytes);
    for (Fields extra(fields.take(extra_bytes)); !extra.is_empty();) {
      const uint64_t kind = extra.number(2);
      Fields record(extra.take(extra.number(2)));
      for (uint64_t* field : {&entry.size, &stored_size, &entry.header_offset}) {
        if (kind == kWideRecord && *field == kOverflowed) *field = record.number(8);
      }
    }
    fields.skip(comment_bytes);
    entries_.emplace(name, entry);
  }
}

std::string Zip::bytes_at(uint64_t offset, uint64_t count) const {
  if (offset > source_.size || count > source_.size - offset) fail_damaged();
  std::string bytes(count, '\0');
  source_.read(offset, bytes);
  return bytes;
}

const Zip::Entry& Zip::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("it lacks ", name);
  if (found->second.is_compressed) fail(name, " is compressed, which PyTorch never does");
  if (found->second.size > source_.size) fail_damaged();
  return found->second;
}

std::string Zip::read(std::string_view name) const {
  std::string bytes;
  bytes.reserve(entry(name).size);
  read_in_pieces(name, [&](uint64_t /*offset*/, std::string_view piece) { bytes += piece; });
  return bytes;
}

void Zip::read_in_pieces(std::string_view name, const PieceVisitor& visit) const {
  const Entry& found = entry(name);
  const std::string header = bytes_at(found.header_offset, kLocalHeaderBytes);
  Fields fields(header);
  const uint64_t name_bytes = fields.expect(kLocalHeader).skip(22).number(2);
  const uint64_t start = found.header_offset + kLocalHeaderBytes + name_bytes + fields.number(2);
  if (start > source_.size || found.size > source_.size - start) fail_damaged();

  std::vector<char> ring(std::min(found.size, kPiecesAhead * kPieceBytes));
  const auto piece_at = [&](uint64_t offset) {
    return std::span(ring).subspan(offset % ring.size(),
                                   std::min(kPieceBytes, found.size - offset));
  };
  const auto read_and_sum = [&](uint64_t offset) {
    const std::span piece = piece_at(offset);
    source_.read(start + offset, piece);
    return crc32_of({piece.data(), piece.size()});
  };
  // A piece is deferred to this thread if it is the only one, or if no thread can be started.
  const std::launch policy =
      found.size > kPieceBytes ? std::launch::async | std::launch::deferred : std::launch::deferred;
  std::deque<std::future<uint32_t>> sums;
  uint32_t checksum = 0;
  for (uint64_t offset = 0, next = 0; offset < found.size; offset += kPieceBytes) {
    for (; next < found.size && sums.size() < kPiecesAhead; next += kPieceBytes) {
      sums.push_back(std::async(policy, read_and_sum, next));
    }
    const std::span piece = piece_at(offset);
    checksum = crc32_combine(checksum, sums.front().get(), piece.size());
    sums.pop_front();
    visit(offset, {piece.data(), piece.size()});
  }
  if (checksum != found.checksum) fail(name, " is damaged: its checksum is wrong");
}

}  // namespace pumice::graph
