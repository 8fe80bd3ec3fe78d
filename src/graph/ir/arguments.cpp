#include "graph/ir/arguments.h"

#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

// The largest window, stride or padding. Kernels hold these in 32 bits, and multiply them.
constexpr int64_t kMaxPerAxis = 1 << 20;

template <class Content>
const Content& get(const Argument& argument, Arguments::Key key) {
  const Content* content = std::get_if<Content>(&argument.content);
  if (content == nullptr) fail("its argument '", key, "' is of the wrong kind");
  return *content;
}

}  // namespace

const Argument& Arguments::argument(Key key) const {
  const Argument* found = node_.find(key);
  if (found == nullptr) fail("it lacks the argument '", key, "'");
  return *found;
}

std::span<const Argument> Arguments::items(Key key) const {
  const Argument& whole = argument(key);
  if (const auto* list = std::get_if<Argument::List>(&whole.content)) return *list;
  return {&whole, 1};
}

int Arguments::value_of(const Argument& argument, Key key) {
  return get<Argument::Tensor>(argument, key).value;
}

std::vector<std::optional<int>> Arguments::values_of(Key key) const {
  std::vector<std::optional<int>> values;
  for (const Argument& item : items(key)) {
    const bool is_none = std::holds_alternative<std::monostate>(item.content);
    values.push_back(is_none ? std::nullopt : std::optional(value_of(item, key)));
  }
  return values;
}

bool Arguments::has(Key key) const {
  const Argument* found = node_.find(key);
  return found != nullptr && !std::holds_alternative<std::monostate>(found->content);
}

bool Arguments::is_tensor(Key key) const {
  return std::holds_alternative<Argument::Tensor>(argument(key).content);
}

bool Arguments::varies(Key key) const {
  return std::ranges::any_of(items(key), [&](const Argument& item) {
    return !get<Expression>(item, key).symbols().empty();
  });
}

// A complex number is kept as a list of its two parts.
Scalar Arguments::scalar(Key key) const {
  if (node_.op->takes_complex && items(key).size() == 2) {
    const std::vector<Scalar> parts = scalars(key);
    return Scalar::complex(parts[0].real(), parts[1].real());
  }
  return get<Expression>(argument(key), key).evaluate(symbols_);
}

std::vector<Scalar> Arguments::scalars(Key key) const {
  std::vector<Scalar> values;
  for (const Argument& item : items(key)) {
    values.push_back(get<Expression>(item, key).evaluate(symbols_));
  }
  return values;
}

int64_t Arguments::integer(Key key) const {
  return get<Expression>(argument(key), key).evaluate_whole(symbols_);
}

Dims Arguments::integers(Key key) const {
  Dims values;
  for (const Argument& item : items(key)) {
    values.push_back(get<Expression>(item, key).evaluate_whole(symbols_));
  }
  return values;
}

const std::string& Arguments::text(Key key) const { return get<std::string>(argument(key), key); }

Dims Arguments::per_axis(Key key, int count, int64_t least) const {
  const Dims given = integers(key);
  const Dims values = given.size() == 1 ? Dims::filled(count, given[0]) : given;
  const auto fits = [&](int64_t value) { return value >= least && value <= kMaxPerAxis; };
  if (values.size() != count || !std::ranges::all_of(values, fits)) {
    fail("its argument '", key, "' is out of range");
  }
  return values;
}

int Arguments::wrapped(int64_t dim, int rank) {
  if (dim < -rank || dim >= rank) fail("it has no dimension ", dim);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

}  // namespace pumice::graph
