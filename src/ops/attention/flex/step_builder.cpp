#include "ops/attention/flex/step_builder.h"

#include <cmath>
#include <limits>

namespace pumice::ops {
namespace {

using Step = Chain::Step;
using Kind = Step::Kind;

constexpr double kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr double kMaxInt64 = 0x1p63;

double bound_of(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return dtype == DType::kInt32 ? kMaxInt32
                                : std::ldexp(1.0, 8 * static_cast<int>(bytes_of(dtype)));
}

}  // namespace

int FlexStepBuilder::add(Step step) {
  if (step.kind == Kind::kCast && steps_[step.operands[0]].dtype == step.dtype) {
    return step.operands[0];
  }
  if (step.op == &elementwise_op("div")) multiply_by_reciprocal(step);
  const Facts facts = facts_of(step);
  if (step.kind == Kind::kOperator && step.compute == DType::kInt32) {
    const auto follows_position = [&](int operand) { return facts_[operand].follows_position; };
    const auto is_large = [&](int operand) { return facts_[operand].bound > kMaxInt32; };
    if (std::ranges::any_of(step.operands, follows_position) &&
        (facts.bound > kMaxInt32 || std::ranges::any_of(step.operands, is_large))) {
      widen(step);
    }
  }
  steps_.push_back(std::move(step));
  facts_.push_back(facts);
  return static_cast<int>(steps_.size()) - 1;
}

FlexStepBuilder::Facts FlexStepBuilder::facts_of(const Step& step) const {
  if (step.kind == Kind::kPosition) {
    return {is_float(step.dtype), !is_float(step.dtype), static_cast<double>(positions_)};
  }
  if (step.kind == Kind::kNumber) return {.bound = std::abs(step.number.real())};
  Facts facts{.bound = bound_of(step.dtype)};
  if (step.kind == Kind::kLoad) return facts;
  for (const int operand : step.operands) {
    facts.follows_score |= facts_[operand].follows_score && is_float(step.dtype);
    facts.follows_position |= facts_[operand].follows_position && step.kind == Kind::kOperator &&
                              step.dtype == DType::kInt32;
  }
  if (facts.follows_position) facts.bound = std::min(bound_of_operator(step), kMaxInt64);
  return facts;
}

double FlexStepBuilder::bound_of_operator(const Step& step) const {
  const auto bound = [&](size_t operand) { return facts_[step.operands[operand]].bound; };
  const std::string_view name = step.op->name.text();
  if (name == "add" || name == "sub") return bound(0) + bound(2) * bound(1);
  if (name == "mul") return bound(0) * bound(1);
  if (name == "square") return bound(0) * bound(0);
  if (name == "bitwise_left_shift") return bound(0) * std::exp2(std::min(bound(1), 64.0));
  if (name == "cube" || name == "pow" || name == "addcmul") return kMaxInt64;
  double largest = 0;
  for (size_t operand = 0; operand < step.operands.size(); ++operand) {
    largest = std::max(largest, bound(operand));
  }
  return name.starts_with("bitwise") ? 2 * largest : largest;
}

// Soft-capping divides each score by a number, and a product is far cheaper. A score is inexact
// anyway, but the quotient of a position may be rounded down to a bucket's number.
void FlexStepBuilder::multiply_by_reciprocal(Step& division) {
  Step divisor = steps_[division.operands[1]];
  if (!facts_[division.operands[0]].follows_score || divisor.kind != Kind::kNumber) return;
  divisor.number = 1 / divisor.number.real();
  if (divisor.dtype != DType::kFloat32 ||
      !std::isnormal(static_cast<float>(divisor.number.real()))) {
    return;
  }
  division.operands[1] = add(std::move(divisor));
  division.op = &elementwise_op("mul");
}

void FlexStepBuilder::widen(Step& step) {
  step.compute = DType::kInt64;
  if (step.dtype == DType::kInt32) step.dtype = DType::kInt64;
  for (int& operand : step.operands) {
    if (steps_[operand].kind != Kind::kNumber) continue;
    Step number = steps_[operand];
    number.dtype = DType::kInt64;
    operand = add(std::move(number));
  }
}

}  // namespace pumice::ops
