#include "graph/ir/expression.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <functional>
#include <set>

#include "gpu/base/error.h"
#include "graph/ir/limits.h"

namespace pumice::graph {
namespace {

// Whole numbers stay within this, so that a sum of two cannot overflow.
constexpr double kLargest = 0x1p61;

int64_t whole(Scalar x) {
  if (!(std::abs(x.real()) <= kLargest)) fail("a size expression overflows");
  if (x.real() != std::floor(x.real())) fail("a size expression is not whole: ", x.real());
  return x.whole();
}

// Exact if both operands are integers. It is first done in floating point, to catch an overflow.
template <class Operation>
Scalar arithmetic(Scalar a, Scalar b, Operation operation) {
  const double rough = operation(a.real(), b.real());
  if (a.is_real() || b.is_real()) return rough;
  whole(rough);
  return operation(a.whole(), b.whole());
}

Scalar add(Scalar a, Scalar b) { return arithmetic(a, b, std::plus()); }
Scalar multiply(Scalar a, Scalar b) { return arithmetic(a, b, std::multiplies()); }

Scalar divide(Scalar a, Scalar b) {
  if (b.real() == 0) fail("a size expression divides by zero");
  return a.real() / b.real();
}

Scalar floor_divide(Scalar a, Scalar b) {
  divide(a, b);
  const int64_t x = whole(a);
  const int64_t y = whole(b);
  return x / y - static_cast<int64_t>(x % y != 0 && (x < 0) != (y < 0));
}

Scalar modulo(Scalar a, Scalar b) { return whole(a) - floor_divide(a, b).whole() * whole(b); }

Scalar power(Scalar a, Scalar b) {
  if (a.is_real() || b.is_real() || b.whole() < 0) return std::pow(a.real(), b.real());
  whole(std::pow(a.real(), b.real()));
  Scalar result = 1;
  // Only the powers of 0, 1 and -1 get this far with a long exponent, and those repeat.
  const int64_t count = b.whole() < 64 ? b.whole() : 64 + b.whole() % 2;
  for (int64_t i = 0; i < count; ++i) result = multiply(result, a);
  return result;
}

template <class Comparison>
Scalar compare(Scalar a, Scalar b) {
  return a.is_real() || b.is_real() ? Comparison()(a.real(), b.real())
                                    : Comparison()(a.whole(), b.whole());
}

Scalar larger(Scalar a, Scalar b) { return compare<std::less<>>(a, b).whole() != 0 ? b : a; }
Scalar smaller(Scalar a, Scalar b) { return compare<std::less<>>(b, a).whole() != 0 ? b : a; }

// Each arm of a Piecewise is NaN unless its condition holds, and the first that is not is taken.
Scalar arm(Scalar value, Scalar condition) { return condition.real() != 0 ? value : Scalar(NAN); }
Scalar first_arm(Scalar a, Scalar b) { return std::isnan(a.real()) ? b : a; }

Scalar round_down(Scalar a) { return whole(std::floor(a.real())); }
Scalar round_up(Scalar a) { return whole(std::ceil(a.real())); }

}  // namespace

// A binary function is folded over any number of operands.
struct Expression::Function {
  std::string_view name;
  Scalar (*of_two)(Scalar, Scalar);
  std::string_view sign = {};
  Scalar (*of_one)(Scalar) = nullptr;
};

class Expression::Parser {
 public:
  Parser(std::string_view text, std::vector<std::string>& symbols)
      : text_(text), rest_(text), symbols_(symbols) {}

  Expression parse_all() {
    if (std::ssize(text_) > kMaxExpressionBytes) refuse("is too long");
    Expression expression = parse(0);
    if (!rest_.empty()) refuse("goes on after its end");
    return expression;
  }

 private:
  static constexpr auto kFunctions = std::to_array<Function>({
      {"Add", add, "+"},
      {"Mul", multiply, "*"},
      {"FloorDiv", floor_divide, "//"},
      {"CleanDiv", floor_divide, "//"},
      {"Mod", modulo, "%"},
      {"PythonMod", modulo, "%"},
      {"Rational", divide, "/"},
      {"IntTrueDiv", divide, "/"},
      {"FloatTrueDiv", divide, "/"},
      {"Pow", power, "**"},
      {"PowByNatural", power, "**"},
      {"FloatPow", power, "**"},
      {"Max", larger},
      {"Min", smaller},
      {"Piecewise", first_arm},
      {"ExprCondPair", arm, "if"},
      {"Equality", compare<std::equal_to<>>, "=="},
      {"Unequality", compare<std::not_equal_to<>>, "!="},
      {"StrictLessThan", compare<std::less<>>, "<"},
      {"LessThan", compare<std::less_equal<>>, "<="},
      {"StrictGreaterThan", compare<std::greater<>>, ">"},
      {"GreaterThan", compare<std::greater_equal<>>, ">="},
      {"And", compare<std::logical_and<>>, "and"},
      {"Or", compare<std::logical_or<>>, "or"},
      {"floor", nullptr, {}, round_down},
      {"FloorToInt", nullptr, {}, round_down},
      {"ceiling", nullptr, {}, round_up},
      {"CeilToInt", nullptr, {}, round_up},
      {"TruncToInt", nullptr, {}, [](Scalar a) -> Scalar { return whole(std::trunc(a.real())); }},
      {"RoundToInt", nullptr, {}, [](Scalar a) -> Scalar { return whole(std::rint(a.real())); }},
      {"ToFloat", nullptr, {}, [](Scalar a) -> Scalar { return a.real(); }},
      {"OpaqueUnaryFn_sqrt", nullptr, {}, [](Scalar a) -> Scalar { return std::sqrt(a.real()); }},
      {"Abs", nullptr, {}, [](Scalar a) { return larger(a, multiply(a, -1)); }},
      {"Not", nullptr, {}, [](Scalar a) -> Scalar { return a.real() == 0; }},
      {"Identity", nullptr, {}, [](Scalar a) { return a; }},
  });

  template <class Exception = Error, class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    constexpr size_t kShown = 80;
    fail<Exception>("the size expression '", text_.substr(0, kShown), "' ", parts...);
  }

  bool take(char wanted) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char wanted) {
    if (!take(wanted)) refuse("lacks a '", wanted, "'");
  }

  // A name or a number, in quotes or not.
  std::string_view word() {
    const bool is_quoted = take('\'');
    const auto end = std::ranges::find_if_not(rest_, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
    });
    const std::string_view found = rest_.substr(0, end - rest_.begin());
    rest_.remove_prefix(found.size());
    if (found.empty()) refuse("lacks a name or a number");
    if (is_quoted) expect('\'');
    return found;
  }

  // Apple's library has no from_chars for reals.
  template <class Number>
  Expression number(std::string_view digits) const {
    std::istringstream text{std::string(digits)};
    text.imbue(std::locale::classic());
    Number value = 0;
    if (!(text >> value) || !text.eof()) refuse("has a bad number");
    if constexpr (std::is_integral_v<Number>) whole(value);
    return Expression(value);
  }

  Expression symbol(std::string_view name) {
    Expression expression;
    expression.symbol_ = static_cast<int>(std::ranges::find(symbols_, name) - symbols_.begin());
    if (expression.symbol_ == std::ssize(symbols_)) symbols_.emplace_back(name);
    return expression;
  }

  // What follows the first argument, such as positive=True, changes no value.
  Expression parse_atom(std::string_view kind) {
    const std::string_view first = word();
    while (take(',')) {
      word();
      expect('=');
      word();
    }
    expect(')');
    if (kind == "Symbol") return symbol(first);
    return kind == "Float" ? number<double>(first) : number<int64_t>(first);
  }

  Expression parse(int depth) {
    if (depth > kMaxNesting) refuse("is nested more than ", kMaxNesting, " deep");
    const std::string_view name = word();
    if (name == "true" || name == "false") return Expression(name == "true");
    if (!take('(')) return number<int64_t>(name);
    if (name == "Symbol" || name == "Integer" || name == "Float") return parse_atom(name);

    const auto function = std::ranges::find(kFunctions, name, &Function::name);
    if (function == kFunctions.end()) refuse<Unsupported>("has the unknown function ", name);
    Expression call;
    call.function_ = &*function;
    do {
      call.operands_.push_back(parse(depth + 1));
    } while (take(','));
    expect(')');
    if ((call.operands_.size() == 1) != (function->of_one != nullptr)) {
      refuse("gives ", name, " the wrong number of operands");
    }
    if (name == "Mul") return dividing_last(std::move(call));
    return call;
  }

  // SymPy writes n / 49 as 1/49 * n, which floating point would leave just short of whole.
  static Expression dividing_last(Expression product) {
    Expression& first = product.operands_[0];
    if (first.function_ == nullptr || first.function_->name != "Rational") return product;
    Expression quotient = std::move(first);
    first = std::move(quotient.operands_[0]);
    quotient.operands_[0] = std::move(product);
    return quotient;
  }

  std::string_view text_;
  std::string_view rest_;
  std::vector<std::string>& symbols_;
};

Expression Expression::parse(std::string_view text, std::vector<std::string>& symbols) {
  return Parser(text, symbols).parse_all();
}

Scalar Expression::evaluate(std::span<const int64_t> symbols) const {
  if (symbol_ >= 0) return whole(symbols[symbol_]);
  if (function_ == nullptr) return value_;
  Scalar result = operands_[0].evaluate(symbols);
  if (function_->of_one != nullptr) return function_->of_one(result);
  for (const Expression& operand : std::span(operands_).subspan(1)) {
    result = function_->of_two(result, operand.evaluate(symbols));
  }
  return result;
}

int64_t Expression::evaluate_whole(std::span<const int64_t> symbols) const {
  const Scalar value = evaluate(symbols);
  return value.is_real() ? whole(value) : value.whole();
}

std::vector<int> Expression::symbols() const {
  if (symbol_ >= 0) return {symbol_};
  std::set<int> found;
  for (const Expression& operand : operands_) {
    for (const int symbol : operand.symbols()) found.insert(symbol);
  }
  return {found.begin(), found.end()};
}

bool Expression::operator==(const Expression& other) const {
  const auto bits = [](Scalar value) {
    return std::pair(value.is_real(),
                     bits_as(value.is_real() ? DType::kFloat64 : DType::kInt64, value));
  };
  return bits(value_) == bits(other.value_) && symbol_ == other.symbol_ &&
         function_ == other.function_ && operands_ == other.operands_;
}

std::string Expression::text(std::span<const std::string> symbols) const {
  if (symbol_ >= 0) return symbols[symbol_];
  if (function_ == nullptr)
    return value_.is_real() ? concat(value_.real()) : concat(value_.whole());
  const bool is_infix = !function_->sign.empty();
  std::string text;
  for (const Expression& operand : operands_) {
    if (!text.empty()) text += is_infix ? concat(' ', function_->sign, ' ') : ", ";
    const bool needs_brackets = is_infix && operand.function_ != nullptr;
    text += needs_brackets ? concat('(', operand.text(symbols), ')') : operand.text(symbols);
  }
  return is_infix ? text : concat(function_->name, '(', text, ')');
}

}  // namespace pumice::graph
