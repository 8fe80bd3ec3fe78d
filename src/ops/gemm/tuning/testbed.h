// A stand-in for a product, on which tilings can be checked and timed without touching its memory.
#pragma once

#include <deque>

#include "ops/gemm/config.h"

namespace pumice::ops {

// It has the layout of the original. Its numbers are small and whole, so that every order of
// summing them gives the same result.
class GemmTestbed {
 public:
  GemmTestbed(Device& device, const Gemm& original);

  const Gemm& gemm() const { return gemm_; }

  // Whether it gives what the general kernel does.
  bool is_correct(const GemmConfig& config) const;

  // The GPU's time for one of so many runs.
  double microseconds(const GemmConfig& config, int runs) const;

 private:
  void replace_memory(View& view, int64_t lowest, int64_t highest);

  Device& device_;
  Gemm gemm_;
  std::deque<Scratch> memory_;
  View expected_;
};

}  // namespace pumice::ops
