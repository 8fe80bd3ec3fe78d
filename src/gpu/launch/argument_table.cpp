#include "gpu/launch/argument_table.h"

#include <algorithm>
#include <cstring>

#include "gpu/base/arithmetic.h"
#include "gpu/stream/command.h"

namespace pumice::gpu {
namespace {

constexpr size_t kCellBytes = sizeof(uint64_t);

}  // namespace

void ArgumentTable::add_address(uint64_t address, Access access) {
  address_cells_.push_back(cells_.size());
  accesses_.push_back(access);
  add_cell(address);
}

size_t ArgumentTable::position_of(size_t cell, size_t header_bytes) const {
  const size_t columns = cells_.size() / rows_;
  return round_up(header_bytes, kCellBytes) + (cell % rows_ * columns + cell / rows_) * kCellBytes;
}

std::vector<std::byte> ArgumentTable::pack_after(std::span<const std::byte> header) const {
  const size_t start = position_of(0, header.size());
  // The shader takes an open-ended block by address, and the stream passes only long ones that way.
  std::vector<std::byte> block(std::max<size_t>(start + cells_.size() * kCellBytes, kMaxPushBytes));
  std::ranges::copy(header, block.begin());
  const size_t columns = cells_.size() / rows_;
  std::byte* next = &block[start];
  for (size_t row = 0; row < rows_; ++row) {
    for (size_t column = 0; column < columns; ++column, next += kCellBytes) {
      std::memcpy(next, &cells_[column * rows_ + row], kCellBytes);
    }
  }
  return block;
}

}  // namespace pumice::gpu
