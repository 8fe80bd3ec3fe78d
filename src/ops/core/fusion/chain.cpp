#include "ops/core/fusion/chain.h"

#include <utility>

#include "ops/core/layout.h"

namespace pumice::ops {
namespace {

using Kind = Chain::Step::Kind;

// Up to here a dispatch costs more than scattered accesses do.
constexpr int64_t kMaxStrayElements = int64_t{1} << 17;

// Calls `visit` with the number of each step that a store needs.
template <class Store, class Visit>
void visit_steps(Store& store, Visit visit) {
  visit(store.step);
  for (auto& index : store.indices) visit(index.step);
  if (store.condition) visit(*store.condition);
}

}  // namespace

bool Chain::Step::is_expensive() const {
  return kind == Kind::kRowSum || (op != nullptr && (op->flags & ElementwiseOp::kCheap) == 0);
}

gpu::Array Chain::Store::array() const {
  View reach = view;
  for (const Index& index : indices) {
    reach.sizes.push_back(index.size);
    reach.strides.push_back(index.stride);
  }
  return reach;
}

std::vector<View> Chain::loads() const {
  std::vector<View> views;
  for (const Step& step : steps_) {
    if (step.kind == Kind::kLoad) views.push_back(step.view);
  }
  return views;
}

int Chain::count_views() const {
  return static_cast<int>(std::ranges::count_if(steps_, &Step::has_view) + std::ssize(stores_));
}

bool Chain::scatters() const {
  return std::ranges::any_of(stores_, [](const Store& store) { return !store.indices.empty(); });
}

bool Chain::uses_float64() const {
  return std::ranges::any_of(steps_, [](const Step& step) {
    return real_of(step.dtype) == DType::kFloat64 || real_of(step.compute) == DType::kFloat64;
  });
}

bool Chain::uses_complex() const {
  return std::ranges::any_of(
      steps_, [](const Step& step) { return is_complex(step.dtype) || is_complex(step.compute); });
}

const Chain::Step* Chain::find_row_sum() const {
  const auto found = std::ranges::find(steps_, Kind::kRowSum, &Step::kind);
  return found != steps_.end() ? &*found : nullptr;
}

bool Chain::fits_a_kernel() const {
  const Step* first = find_row_sum();
  if (first != nullptr && uses_float64()) return false;
  return count_views() <= kMaxViews && std::ranges::all_of(steps_, [&](const Step& step) {
           return step.kind != Kind::kRowSum ||
                  (step.view.is_same_as(first->view) && is_dense(step.view) &&
                   step.number.whole() == first->number.whole());
         });
}

View Chain::leader() const {
  if (const Step* sum = find_row_sum()) return sum->view;
  const View& stored = stores_[0].view;
  if (!stored.is_expanded()) return stored;
  const std::vector<View> loaded = loads();
  const auto whole = std::ranges::find_if_not(loaded, &View::is_expanded);
  const Dims order = whole != loaded.end() ? order_of(*whole) : row_major(stored.rank());
  return dense({}, stored.dtype, stored.sizes, order);
}

int Chain::add(Step step) {
  steps_.push_back(std::move(step));
  return static_cast<int>(steps_.size()) - 1;
}

// A number that varies may equal another in this plan only, so it keeps its own step.
int Chain::add_once(Step step) {
  const auto found = std::ranges::find_if(steps_, [&](const Step& other) {
    return other.kind == step.kind && other.dtype == step.dtype &&
           other.operands == step.operands && other.op == step.op &&
           other.compute == step.compute && !other.varies && !step.varies &&
           bits_as(step.dtype, other.number) == bits_as(step.dtype, step.number) &&
           (other.always_rounds == step.always_rounds || step.has_view()) &&
           other.view.is_same_as(step.view);
  });
  return found != steps_.end() ? static_cast<int>(found - steps_.begin()) : add(std::move(step));
}

int Chain::load(const View& view) {
  for (const Store& store : stores_) {
    if (store.is_plain() && store.view.is_same_as(view)) return store.step;
  }
  return add_once({.kind = Kind::kLoad, .dtype = view.dtype, .view = view});
}

// The value is the element's offset in a view of no memory, so reindexing keeps it right.
int Chain::position_in(const View& layout) {
  return add_once({.kind = Kind::kPosition,
                   .dtype = DType::kInt64,
                   .view = {{}, DType::kInt64, layout.sizes, layout.strides}});
}

int Chain::row_sum(int step, const View& layout, int64_t length) {
  return add({.kind = Kind::kRowSum,
              .dtype = DType::kFloat32,
              .operands = {step},
              .view = {{}, DType::kFloat32, layout.sizes, layout.strides},
              .number = length});
}

int Chain::number(Scalar value, DType dtype, bool varies) {
  if (is_complex(dtype)) {  // a step holds 8 bytes at most
    const DType part = real_of(computed_as(dtype));
    return apply(elementwise_op("complex"), dtype, dtype,
                 {number(value.real(), part, varies), number(value.imaginary(), part, varies)});
  }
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

void Chain::store(Store store) {
  store.step = cast(store.step, store.view.dtype);
  stores_.push_back(std::move(store));
}

void Chain::append(const Chain& later) {
  std::vector<int> numbers;
  for (Step step : later.steps_) {
    for (int& operand : step.operands) operand = numbers[operand];
    numbers.push_back(step.kind == Kind::kLoad ? load(step.view) : add_once(step));
  }
  for (const Store& store : later.stores_) {
    visit_steps(stores_.emplace_back(store), [&](int& step) { step = numbers[step]; });
  }
}

void Chain::round_every_step() {
  for (Step& step : steps_) step.always_rounds = true;
}

void Chain::drop_stores(const std::function<bool(const View&)>& is_dropped) {
  std::erase_if(stores_, [&](const Store& store) { return is_dropped(store.view); });
  std::vector<bool> is_needed(steps_.size());
  for (const Store& store : stores_) visit_steps(store, [&](int step) { is_needed[step] = true; });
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
  for (Store& store : stores_) visit_steps(store, [&](int& step) { step = numbers[step]; });
}

std::optional<Chain> Chain::reindexed(const View& from, const View& to) const {
  Chain chain = *this;
  const auto move = [&](View& view) {
    const std::optional<View> moved = ops::reindexed(view, from, to);
    if (moved) view = *moved;
    return moved.has_value();
  };
  for (Step& step : chain.steps_) {
    if (step.has_view() && !move(step.view)) return std::nullopt;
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
