#include "gpu/launch/table_launch.h"

#include <algorithm>
#include <bit>

#include "gpu/base/error.h"
#include "gpu/base/settings.h"
#include "gpu/launch/launch_support.h"
#include "gpu/vulkan/block.h"

namespace pumice::gpu {
namespace {

using Kind = Declaration::Kind;

}  // namespace

TableLaunch::TableLaunch(Device& device, Name shader, DType dtype, size_t rows)
    : device_(device),
      options_(default_options(device, shader)),
      compute_type_(computed_as(dtype)),
      rows_(rows),
      declarations_{kTableTerm, {"T", static_cast<int64_t>(dtype), Kind::kComputeType}} {
  if (rows > kMaxRows) fail("the table of ", shader.text(), " has too many rows");
  require_dtype(device, dtype);
}

TableLaunch& TableLaunch::label(Name name) {
  options_.label = name.text();
  return *this;
}

TableLaunch& TableLaunch::define(Name name, int64_t value) {
  declarations_.push_back({name.text(), value, Kind::kConstant});
  return *this;
}

TableLaunch& TableLaunch::define_text(Name name, Name text) {
  declarations_.push_back({name.text(), reinterpret_cast<intptr_t>(text.text()), Kind::kText});
  return *this;
}

template <class Entry, class ToBits>
void TableLaunch::add_column(std::span<const Entry> column, ToBits to_bits) {
  if (column.size() == rows_) {
    for (const Entry& entry : column) cells_.push_back(to_bits(entry));
  } else if (column.size() == 1) {
    cells_.insert(cells_.end(), rows_, to_bits(column[0]));
  } else {
    fail("a column of ", options_.shader, " has ", column.size(), " rows instead of ", rows_);
  }
}

TableLaunch& TableLaunch::bind(Name name, Use use, std::span<const Array> column) {
  add_column(column, [&](const Array& array) {
    if (array.dtype != column[0].dtype) fail("'", name.text(), "' mixes dtypes");
    accesses_.push_back({array.range, use != Use::kRead});
    largest_extent_ = std::max(largest_extent_, array.range.bytes);
    work_ += array.range.bytes;
    return vulkan::Block::address_of(array.range, device_.context());
  });
  if (settings().check) add_column(column, [](const Array& array) { return array.range.bytes; });
  require_dtype(device_, column[0].dtype);
  const Kind kind = use == Use::kRead    ? Kind::kRead
                    : use == Use::kWrite ? Kind::kWrite
                                         : Kind::kUpdate;
  declarations_.push_back({name.text(), static_cast<int64_t>(column[0].dtype), kind});
  return *this;
}

TableLaunch& TableLaunch::set_indices(Name name, std::span<const int64_t> column) {
  add_column(column, [&](int64_t index) {
    largest_extent_ = std::max(largest_extent_, index);
    return index;
  });
  declarations_.push_back({name.text(), 0, Kind::kIndex});
  return *this;
}

TableLaunch& TableLaunch::set_values(Name name, std::span<const Scalar> column) {
  add_column(column, [&](Scalar value) { return bits_as(compute_type_, value); });
  declarations_.push_back({name.text(), 0, Kind::kValue});
  return *this;
}

// Lays out the block that preamble.cpp declares, with each row's cells together.
std::vector<uint64_t> TableLaunch::pack(const Kernel& kernel) const {
  const size_t columns = cells_.size() / rows_;
  std::vector<uint64_t> words{device_.stream().faults().address(),
                              kernel.first_fault_site | uint64_t{rows_} << 32};
  const size_t header = words.size();
  // A block too long for push constants is passed by address, which an open-ended one must be.
  words.resize(std::max<size_t>(header + cells_.size(), kMaxPushBytes / sizeof(uint64_t)));
  for (size_t column = 0; column < columns; ++column) {
    for (size_t row = 0; row < rows_; ++row) {
      words[header + row * columns + column] = cells_[column * rows_ + row];
    }
  }
  return words;
}

void TableLaunch::run_groups(int64_t count) {
  if (count == 0) return;
  const int64_t extent = std::max(largest_extent_, count * options_.threads);
  options_.wide_index = extent >= device_.capabilities().narrow_bytes;
  const Variant variant{options_, declarations_};
  const Kernel& kernel = kernel_for(device_, variant);
  const std::vector<uint64_t> words = pack(kernel);
  device_.stream().dispatch({.pipeline = kernel.pipeline.get(),
                             .name = kernel.name.c_str(),
                             .groups = count,
                             .work = work_,
                             .arguments = std::as_bytes(std::span(words)),
                             .accesses = accesses_});
}

}  // namespace pumice::gpu
