#include "ops/core/fusion/chain.h"

#include <utility>

#include "ops/core/layout.h"

namespace pumice::ops {
namespace {

using Kind = Chain::Step::Kind;

// Up to here a dispatch costs more than scattered accesses do.
constexpr int64_t kMaxStrayElements = int64_t{1} << 17;

}  // namespace

bool Chain::Step::is_expensive() const {
  return op != nullptr && (op->flags & ElementwiseOp::kCheap) == 0;
}

std::vector<View> Chain::loads() const {
  std::vector<View> views;
  for (const Step& step : steps_) {
    if (step.kind == Kind::kLoad) views.push_back(step.view);
  }
  return views;
}

int Chain::add(Step step) {
  steps_.push_back(std::move(step));
  return static_cast<int>(steps_.size()) - 1;
}

int Chain::load(const View& view) {
  for (const Store& store : stores_) {
    if (store.view.is_same_as(view)) return store.step;
  }
  for (int i = 0; i < std::ssize(steps_); ++i) {
    if (steps_[i].kind == Kind::kLoad && steps_[i].view.is_same_as(view)) return i;
  }
  return add({.kind = Kind::kLoad, .dtype = view.dtype, .view = view});
}

int Chain::number(Scalar value, DType dtype, bool varies) {
  if (dtype == DType::kBool) value = value.real() != 0;
  return add(
      {.kind = Kind::kNumber, .dtype = computed_as(dtype), .number = value, .varies = varies});
}

int Chain::cast(int step, DType dtype) {
  if (steps_[step].dtype == dtype) return step;
  return add({.kind = Kind::kCast, .dtype = dtype, .operands = {step}});
}

int Chain::apply(const ElementwiseOp& op, DType compute, DType result, std::vector<int> operands) {
  if (!op.accepts(compute)) {
    fail<Unsupported>(op.name.text(), " has no kernel for ", name_of(compute));
  }
  if (std::ssize(operands) != op.operands) fail(op.name.text(), " has the wrong operands");
  return add({.kind = Kind::kOperator,
              .dtype = result,
              .operands = std::move(operands),
              .op = &op,
              .compute = compute});
}

void Chain::store(int step, const View& view) { stores_.push_back({cast(step, view.dtype), view}); }

void Chain::append(const Chain& later) {
  std::vector<int> numbers;
  for (Step step : later.steps_) {
    for (int& operand : step.operands) operand = numbers[operand];
    numbers.push_back(step.kind == Kind::kLoad ? load(step.view) : add(step));
  }
  for (const Store& store : later.stores_) stores_.push_back({numbers[store.step], store.view});
}

void Chain::round_every_step() {
  for (Step& step : steps_) step.always_rounds = true;
}

void Chain::drop_stores(const std::function<bool(const View&)>& is_dropped) {
  std::erase_if(stores_, [&](const Store& store) { return is_dropped(store.view); });
  std::vector<bool> is_needed(steps_.size());
  for (const Store& store : stores_) is_needed[store.step] = true;
  for (size_t i = steps_.size(); i-- > 0;) {
    if (!is_needed[i]) continue;
    for (const int operand : steps_[i].operands) is_needed[operand] = true;
  }
  std::vector<Step> all = std::exchange(steps_, {});
  std::vector<int> numbers(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (!is_needed[i]) continue;
    for (int& operand : all[i].operands) operand = numbers[operand];
    numbers[i] = add(std::move(all[i]));
  }
  for (Store& store : stores_) store.step = numbers[store.step];
}

std::optional<Chain> Chain::reindexed(const View& from, const View& to) const {
  Chain chain = *this;
  const auto move = [&](View& view) {
    const std::optional<View> moved = ops::reindexed(view, from, to);
    if (moved) view = *moved;
    return moved.has_value();
  };
  for (Step& step : chain.steps_) {
    if (step.kind == Kind::kLoad && !move(step.view)) return std::nullopt;
  }
  for (Store& store : chain.stores_) {
    if (!move(store.view)) return std::nullopt;
  }
  return chain;
}

bool is_uncoalesced(const View& leader, const View& view) {
  return view.count() > kMaxStrayElements && LoopNest(std::array{leader, view}).strides(1)[0] > 1;
}

}  // namespace pumice::ops
