// The table that follows a launch's other arguments, so that one dispatch can serve many tensors.
// Each cell is 8 bytes: an address, a length or a value. glsl/argument_table.glsl reads it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/stream/hazard_tracker.h"

namespace pumice::gpu {

class ArgumentTable {
 public:
  // Keeps a table well within the space that a submit has for arguments.
  static constexpr size_t kMaxRows = 128;

  explicit ArgumentTable(size_t rows = 0) : rows_(rows) {}

  size_t rows() const { return rows_; }

  // Cells are added a column at a time, from the first row to the last.
  void add_cell(uint64_t bits) { cells_.push_back(bits); }
  void add_address(uint64_t address, Access access);

  // One for each address.
  std::span<const Access> accesses() const { return accesses_; }

  // The whole block of arguments: `header`, and then the table row by row.
  std::vector<std::byte> pack_after(std::span<const std::byte> header) const;

  // Where that block has the address of one of accesses().
  size_t position_of_address(size_t access, size_t header_bytes) const {
    return position_of(address_cells_[access], header_bytes);
  }

 private:
  size_t position_of(size_t cell, size_t header_bytes) const;

  size_t rows_;
  std::vector<uint64_t> cells_;
  std::vector<Access> accesses_;
  std::vector<size_t> address_cells_;
};

}  // namespace pumice::gpu
