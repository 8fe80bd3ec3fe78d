// A symbolic expression: a number that may depend on the dynamic sizes of a graph's inputs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/base/dtype.h"

namespace pumice::graph {

class Expression {
 public:
  explicit Expression(Scalar value = 0) : value_(value) {}

  // Reads what SymPy's srepr() writes. A symbol is numbered by its place in `symbols`, to which
  // new ones are added.
  static Expression parse(std::string_view text, std::vector<std::string>& symbols);

  // Throws where the arithmetic overflows or is undefined. A boolean is 0 or 1.
  Scalar evaluate(std::span<const int64_t> symbols) const;

  // The same, where the result must be whole.
  int64_t evaluate_whole(std::span<const int64_t> symbols) const;

  // The symbols that it uses, in ascending order, each once.
  std::vector<int> symbols() const;

  // Whether the two are written alike.
  bool operator==(const Expression& other) const;

  std::string text(std::span<const std::string> symbols) const;

 private:
  struct Function;
  class Parser;

  Scalar value_;
  int symbol_ = -1;
  const Function* function_ = nullptr;
  std::vector<Expression> operands_;
};

}  // namespace pumice::graph
