// Split-K: several workgroups each accumulate one range of K, and a second dispatch adds up their
// partial results. It adds in a fixed order, without atomics, so results are deterministic.
#pragma once

#include <optional>

#include "ops/gemm/epilogue/output.h"

namespace pumice::ops {

// Owns the scratch for the partial results of a split-K launch, and reduces them into the output.
class SplitKReduction {
 public:
  // `out` must outlive this.
  SplitKReduction(Device& device, const Output& out, int64_t split_k);

  // Where the kernel must write. It has a batch for each split of each batch. Without split-K, it
  // is the output itself.
  const Output& partials() const { return partials_ ? *partials_ : out_; }

  // Queues the reduction, which also applies the epilogue. Does nothing without split-K.
  void reduce() const;

 private:
  Device& device_;
  const Output& out_;
  int64_t split_k_;
  std::optional<Scratch> scratch_;
  std::optional<Output> partials_;
};

}  // namespace pumice::ops
