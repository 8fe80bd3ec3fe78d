// Runs a shader on a table of arrays, so that one dispatch serves many more than a Launch can bind.
// Each array is still a hazard to the stream, and is checked under PUMICE_CHECK.
#pragma once

#include <span>
#include <vector>

#include "gpu/launch/launch.h"

namespace pumice::gpu {

// Everything that a shader is given at run time is a column; see glsl/table.glsl. A column of one
// entry repeats it in every row. The number of rows is no part of the variant.
class TableLaunch {
 public:
  // Keeps a table well within the space that a submit has for arguments.
  static constexpr size_t kMaxRows = 128;

  enum class Use : uint8_t { kRead, kWrite, kUpdate };

  // T is what `dtype` is computed as.
  TableLaunch(Device& device, Name shader, DType dtype, size_t rows);

  // As those of Launch.
  TableLaunch& label(Name name);
  TableLaunch& define(Name name, int64_t value);
  TableLaunch& define_text(Name name, Name text);
  int64_t threads() const { return options_.threads; }
  void run_groups(int64_t count);

  // The arrays of a column have one dtype.
  TableLaunch& bind(Name name, Use use, std::span<const Array> column);
  TableLaunch& bind(Name name, Use use, const Array& all) { return bind(name, use, {&all, 1}); }

  TableLaunch& set_indices(Name name, std::span<const int64_t> column);  // index_cell(name)
  TableLaunch& set_values(Name name, std::span<const Scalar> column);    // value_cell(name)
  TableLaunch& set_value(Name name, Scalar all) { return set_values(name, {&all, 1}); }

 private:
  template <class Entry, class ToBits>
  void add_column(std::span<const Entry> column, ToBits to_bits);
  std::vector<uint64_t> pack(const Kernel& kernel) const;

  Device& device_;
  VariantOptions options_;
  DType compute_type_;
  size_t rows_;
  int64_t largest_extent_ = 0;
  int64_t work_ = 0;
  std::vector<Declaration> declarations_;
  std::vector<uint64_t> cells_;  // column after column
  std::vector<Access> accesses_;
};

}  // namespace pumice::gpu
