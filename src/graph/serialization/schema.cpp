#include "graph/serialization/schema.h"

#include <cmath>

#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/serialization/dtype_numbers.h"
#include "text/printable.h"

namespace pumice::graph {
namespace {

constexpr std::string_view kOperatorPrefix = "torch.ops.";
constexpr std::string_view kItem = "torch.ops.aten._local_scalar_dense.default";
constexpr int kFirstSetWithItem = 2;

void check_nesting(std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      i += static_cast<size_t>(c == '\\');
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxNesting) fail("its JSON is nested more than ", kMaxNesting, " deep");
    } else if (c == ']' || c == '}') {
      depth = std::max(depth - 1, 0);
    }
  }
}

// The schema writes a choice as an object with one key.
std::pair<std::string_view, const Json&> choice_in(const Json& object) {
  if (!object.is_object() || object.size() != 1) fail("its graph has a malformed argument");
  return {object.begin().key(), object.begin().value()};
}

Expression read_number(const Json& number) {
  if (number.is_boolean()) return Expression(number.get<bool>());
  if (number.is_number_integer()) return Expression(number.get<int64_t>());
  if (!number.is_string()) return Expression(number.get<double>());
  if (number == "Infinity") return Expression(INFINITY);
  if (number == "-Infinity") return Expression(-INFINITY);
  if (number == "NaN") return Expression(NAN);
  fail("its graph has a malformed number");
}

// Arithmetic on sizes needs no node, because each result's expression is stated.
bool makes_only_sizes(const Json& node) {
  const Json& outputs = node.at("outputs");
  return !outputs.empty() && std::ranges::all_of(outputs, [](const Json& output) {
    return choice_in(output).first.starts_with("as_sym_");
  });
}

// A number or an expression.
Expression read_size(const Json& size, std::vector<std::string>& symbols) {
  const auto [kind, content] = choice_in(size);
  if (kind != "as_expr") return read_number(content);
  return Expression::parse(content.at("expr_str").get_ref<const std::string&>(), symbols);
}

}  // namespace

Json parse_json(std::string_view text) {
  if (std::ssize(text) > kMaxJsonBytes) fail("its JSON is longer than ", kMaxJsonBytes, " bytes");
  check_nesting(text);
  return Json::parse(text);
}

DType read_dtype(const Json& number) {
  for (const DTypeNumber& known : kDTypeNumbers) {
    if (number.is_number_integer() && number == known.number) return known.dtype;
  }
  fail<Unsupported>("it has a tensor of an unknown dtype");
}

GraphReader::GraphReader(const Json& graph, std::optional<int> operator_set,
                         std::vector<std::string> symbols)
    : json_(graph), operator_set_(operator_set), graph_{.symbols = std::move(symbols)} {}

int GraphReader::define(const std::string& name) {
  const Json& described = json_.at("tensor_values").at(name);
  Value value{text::printable(name), read_dtype(described.at("dtype")), {}};
  if (described.at("sizes").size() > kMaxRank) {
    fail<Unsupported>(name, " has more than ", kMaxRank, " dimensions");
  }
  for (const Json& size : described.at("sizes"))
    value.sizes.push_back(read_size(size, graph_.symbols));
  const int number = graph_.add_value(std::move(value));
  if (!values_.emplace(name, number).second) fail("its graph defines ", name, " twice");
  return number;
}

int GraphReader::find(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) fail("its graph uses ", name, " before defining it");
  return found->second;
}

const Operator& GraphReader::find_operator(const std::string& target) const {
  const Operator* op =
      target.starts_with(kOperatorPrefix)
          ? operators().find(std::string_view(target).substr(kOperatorPrefix.size()))
          : nullptr;
  if (op == nullptr ||
      (operator_set_ && (op->since == kNotExported || op->since > *operator_set_))) {
    fail<Unsupported>("it has the unknown operator ", target);
  }
  return *op;
}

Argument GraphReader::read_item(std::string_view kind, const Json& content) {
  if (kind == "as_tensor") return {Argument::Tensor{find(content.at("name"))}};
  if (kind == "as_optional_tensor") return read_argument(content);
  if (kind == "as_int" || kind == "as_float" || kind == "as_bool") return {read_number(content)};
  if (kind == "as_complex") {
    return {Argument::List{{read_number(content.at("real"))}, {read_number(content.at("imag"))}}};
  }
  if (kind == "as_string") return {content.get<std::string>()};
  if (!kind.starts_with("as_sym_")) return {};
  const auto [form, value] = choice_in(content);
  if (form != "as_name") return {read_number(value)};
  const Json& stated = json_.at(concat(kind.substr(3), "_values")).at(value.get<std::string>());
  return {read_size(stated, graph_.symbols)};
}

// The kind of a list is that of its items, with an "s".
Argument GraphReader::read_argument(const Json& argument) {
  const auto [kind, content] = choice_in(argument);
  if (!content.is_array()) return read_item(kind, content);
  if (!kind.ends_with('s')) fail("its graph has a malformed list");
  Argument::List list;
  for (const Json& item : content) list.push_back(read_item(kind.substr(0, kind.size() - 1), item));
  return {std::move(list)};
}

void GraphReader::add_input(const std::string& name) { graph_.inputs.push_back(define(name)); }

void GraphReader::add_nodes() {
  for (const Json& described : json_.at("nodes")) {
    const bool is_item = operator_set_.value_or(0) >= kFirstSetWithItem &&
                         described.at("target").get_ref<const std::string&>() == kItem;
    if (!is_item && makes_only_sizes(described)) continue;
    Node node{.op = &find_operator(described.at("target"))};
    for (const Json& input : described.at("inputs")) {
      node.arguments.emplace_back(input.at("name"), read_argument(input.at("arg")));
    }
    if (is_item) {
      define_number(node, described.at("outputs").at(0));
    } else {
      define_results(node, described.at("outputs"));
    }
    if (node.op->split) {
      naming_errors([&] { return node.op->name; }, [&] { node.op->split(graph_, node); });
    } else {
      graph_.nodes.push_back(std::move(node));
    }
  }
}

void GraphReader::define_results(Node& node, const Json& outputs) {
  for (const Json& output : outputs) {
    const auto [kind, content] = choice_in(output);
    if (kind == "as_tensors") {
      for (const Json& item : content) node.results.push_back(define(item.at("name")));
      continue;
    }
    node.results.push_back(kind == "as_tensor" ? define(content.at("name")) : Node::kNoValue);
  }
}

void GraphReader::define_number(Node& node, const Json& output) {
  const Argument stated = read_argument(output);
  const auto* number = std::get_if<Expression>(&stated.content);
  if (number == nullptr) fail("its graph has an item() that gives no number");
  node.read_back = *number;
  node.results = {graph_.add_value({"item", DType::kInt64, {}})};
}

void GraphReader::add_output(const std::string& name, const std::optional<Dims>& order) {
  graph_.outputs.push_back({find(name), order});
}

}  // namespace pumice::graph
