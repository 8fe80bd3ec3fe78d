// The autotuner's testbed: checks and times configs on a copy of a GEMM that has memory of its own.
#pragma once

#include <deque>

#include "ops/gemm/config.h"

namespace pumice::ops {

// The copy has the original's layout and alignment. It is filled with small integers, so that every
// order of accumulation gives the same result.
class GemmTestbed {
 public:
  GemmTestbed(Device& device, const Gemm& original);

  const Gemm& gemm() const { return gemm_; }

  // Whether `config` gives the same result as the FMA kernel.
  bool is_correct(const GemmConfig& config) const;

  // Returns the mean GPU time over `runs` runs.
  double microseconds(const GemmConfig& config, int runs) const;

 private:
  void replace_weights(Quantization& quantization);
  void replace_memory(View& view, int64_t lowest, int64_t highest);

  Device& device_;
  Gemm gemm_;
  std::deque<Scratch> memory_;
  View expected_;
};

}  // namespace pumice::ops
