// Collects the steps of a FlexFunction, each in the cheapest form that is still right.
#pragma once

#include "ops/attention/flex/flex.h"

namespace pumice::ops {

// PyTorch traces positions as int32, though they are int64 in its own unfused math. Arithmetic on
// them stays in 32 bits only where it cannot overflow.
class FlexStepBuilder {
 public:
  // No integer parameter reaches `positions`.
  explicit FlexStepBuilder(int64_t positions) : positions_(positions) {}

  // Returns the number of the step that has its value.
  int add(Chain::Step step);

  const std::vector<Chain::Step>& steps() const { return steps_; }

 private:
  struct Facts {
    bool follows_score = false;     // or the gradient
    bool follows_position = false;  // by integer arithmetic alone
    double bound = 0;               // on an integer's magnitude
  };

  Facts facts_of(const Chain::Step& step) const;
  double bound_of_operator(const Chain::Step& step) const;
  void multiply_by_reciprocal(Chain::Step& division);
  void widen(Chain::Step& step);

  int64_t positions_;
  std::vector<Chain::Step> steps_;
  std::vector<Facts> facts_;
};

}  // namespace pumice::ops
