#include "graph/serialization/zip.h"

#include <array>
#include <deque>
#include <future>
#include <vector>

#include "gpu/base/error.h"
#include "graph/ir/limits.h"

namespace pumice::graph {
namespace {

// One core's checksum is slower than a disk, so several threads read and sum pieces ahead.
constexpr uint64_t kPieceBytes = uint64_t{1} << 20;
constexpr uint64_t kPiecesAhead = 8;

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

Zip::Zip(Source source) : file_{source.size, std::move(source.read)} {
  if (file_.bytes_at(0, std::min<uint64_t>(file_.size, 4)) != zip::kLocalHeader) {
    fail("it is not a .pt2 archive");
  }
  for (auto& listed : zip::read_directory(file_, kMaxArchiveEntries))
    entries_.insert(std::move(listed));
}

const Zip::Entry& Zip::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("it lacks ", name);
  if (found->second.method != zip::kStored) fail(name, " is compressed, which PyTorch never does");
  if (found->second.size > file_.size) zip::fail_damaged();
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
  const uint64_t start = file_.start_of(found);

  std::vector<char> ring(std::min(found.size, kPiecesAhead * kPieceBytes));
  const auto piece_at = [&](uint64_t offset) {
    return std::span(ring).subspan(offset % ring.size(),
                                   std::min(kPieceBytes, found.size - offset));
  };
  const auto read_and_sum = [&](uint64_t offset) {
    const std::span piece = piece_at(offset);
    file_.read(start + offset, piece);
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
