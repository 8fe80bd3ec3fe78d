// Multi-tensor apply, as in Apex and PyTorch's CUDA back end: one dispatch processes many tensors,
// cut into chunks of equal size. The _foreach_ operators and the fused optimizers share it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gpu/launch/launch.h"
#include "ops/core/view.h"

namespace pumice::ops {

using gpu::Array;
using Use = Launch::Use;

// A list of dense tensors, each as its elements in memory order. The tensors at the same index in
// all the lists of a call form a row, such as a parameter and its gradient. They have the same
// length, and are either the same memory or disjoint.
using List = std::vector<Array>;

struct UsedList {
  const List* list;
  Use use;
};

constexpr size_t kMaxLists = 5;

// The rows that one dispatch takes. Its shader includes multi_tensor_apply.glsl, and computes in
// the type that suits the first list's dtype.
class Batch {
 public:
  Batch(Device& device, gpu::Name shader, std::span<const UsedList> lists, size_t first,
        size_t rows);

  // This batch's entries of `column`, which has either an entry for each row or one for all rows.
  template <class Entry>
  std::span<const Entry> slice_of(const std::vector<Entry>& column) const {
    return column.size() == 1 ? std::span(column) : std::span(column).subspan(first_, rows_);
  }

  // A workgroup takes one chunk of a row. Chunks are numbered through the batch.
  std::span<const int64_t> first_chunks() const { return std::span(chunks_).first(rows_); }
  std::span<const int64_t> end_chunks() const { return std::span(chunks_).subspan(1); }
  int64_t chunks() const { return chunks_.back(); }

  size_t rows() const { return rows_; }
  Launch& launch() { return launch_; }
  void run() { launch_.run_groups(chunks()); }

 private:
  size_t first_;
  size_t rows_;
  std::vector<int64_t> chunks_;
  Launch launch_;
};

// Cuts the rows into batches, and calls `run` to bind each one's other arguments and run it. A
// batch ends where a dtype changes or a row depends on an earlier one, so the result is the same as
// if rows were processed one at a time.
void for_each_batch(Device& device, gpu::Name shader, std::span<const UsedList> lists,
                    const std::function<void(Batch&)>& run);

}  // namespace pumice::ops
