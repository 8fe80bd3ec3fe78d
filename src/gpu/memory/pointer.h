// Handles to GPU memory: a Pointer names a byte, and a Range a span of them.
#pragma once

#include <compare>
#include <cstdint>

namespace pumice::gpu {

// A block number and an offset, unique in the process. It is not an address: used as one on the
// host it faults, where a software driver's real address would hide the mistake.
class Pointer {
 public:
  static constexpr int kOffsetBits = 39;
  static constexpr uint32_t kMaxBlocks = 1U << 16;
  static constexpr uint32_t kMaxSlots = 1U << 22;

  constexpr Pointer() = default;

  static constexpr Pointer to_block(uint32_t block) {
    return from_bits(kTag | (uint64_t{block} << kOffsetBits));
  }
  // A virtual buffer of a captured graph, which gets its address at each replay. See GraphCapture.
  static constexpr Pointer to_slot(uint64_t slot) { return from_bits((slot + 1) << kOffsetBits); }
  static constexpr Pointer from_bits(uint64_t bits) {
    Pointer pointer;
    pointer.bits_ = bits;
    return pointer;
  }

  constexpr uint64_t bits() const { return bits_; }
  constexpr uint32_t block() const { return (bits_ >> kOffsetBits) % kMaxBlocks; }
  constexpr uint64_t offset() const { return bits_ % (uint64_t{1} << kOffsetBits); }
  constexpr bool is_valid() const { return (bits_ & kTag) == kTag; }
  constexpr bool is_slot() const { return bits_ >> kOffsetBits != 0 && !is_valid(); }
  constexpr int slot() const { return static_cast<int>(bits_ >> kOffsetBits) - 1; }

  constexpr Pointer operator+(int64_t bytes) const { return from_bits(bits_ + bytes); }
  constexpr auto operator<=>(const Pointer&) const = default;

 private:
  // Bit 62 is outside user space on x86-64. Arm ignores the top byte, so bit 55 does the same
  // there.
  static constexpr uint64_t kTag = (uint64_t{1} << 62) | (uint64_t{1} << 55);

  uint64_t bits_ = 0;
};

struct Range {
  Pointer begin;
  int64_t bytes = 0;

  constexpr bool overlaps(Range other) const {
    return bytes > 0 && other.bytes > 0 && begin < other.begin + other.bytes &&
           other.begin < begin + bytes;
  }
  constexpr bool operator==(const Range&) const = default;
};

}  // namespace pumice::gpu
