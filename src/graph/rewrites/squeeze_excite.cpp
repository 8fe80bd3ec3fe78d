// Tells a multiplication that it ends a squeeze-and-excitation block: an image, times
// gate(linear(activation(linear(its mean)))). Where the block's own kernels then suit the sizes,
// the mean and the layers are dead work.
#include "ops/squeeze_excite/squeeze_excite.h"

#include <numeric>

#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "graph/rewrites/rewrite.h"
#include "ops/core/view_transforms.h"

namespace pumice::graph {
namespace {

using Layer = ops::SqueezeExcite::Layer;
using NamedArguments = std::vector<std::pair<std::string, Argument>>;

constexpr int kNoValue = Node::kNoValue;

const Operator& multiplication() { return *operators().find("aten.mul.Tensor"); }

Layer layer_of(const Call& call, const std::string& name) {
  View weight = call.tensor(name + "_weight");
  if (call.flag(name + "_is_transposed")) weight = weight.transposed(0, 1);
  while (weight.rank() > 2) weight = weight.selected(2, 0);
  Layer layer{weight, std::nullopt, &ops::elementwise_op(call.text(name + "_activation"))};
  if (call.has(name + "_bias")) layer.bias = call.tensor(name + "_bias");
  return layer;
}

View with_vectors_along(Call& call, const View& matrix, int dim) {
  if (matrix.has_whole_vectors(dim, ops::max_vector_width(matrix.dtype))) return matrix;
  const View copied = call.temporary(matrix.dtype, matrix.sizes, {1 - dim, dim});
  call.copy(matrix, copied);
  return copied;
}

void plan_block(Call& call) {
  const View image = call.tensor("image");
  const int last = image.rank() - 1;
  const int channels = call.dim("channels", image.rank());
  const auto by_pixels = [&](const View& view) {
    return ops::folded(ops::moved(view, channels, last), 1, last - 1);
  };
  ops::SqueezeExcite block{by_pixels(image), layer_of(call, "squeeze"), layer_of(call, "excite")};
  if (call.sizes() != image.sizes || call.dtype() != image.dtype ||
      !ops::squeeze_excite_pays(call.device(), block)) {
    return multiplication().plan(call);
  }
  block.squeeze.weight = with_vectors_along(call, block.squeeze.weight, 1);
  block.excite.weight = with_vectors_along(call, block.excite.weight, 0);
  Dims order = ops::row_major(image.rank());
  order.erase(channels);
  order.push_back(channels);
  ops::squeeze_excite(call.device(), block, by_pixels(call.result_in(order)));
}

const Operator& block_operator() {
  static const Operator& made = *new Operator{.plan = plan_block, .name = multiplication().name};
  return made;
}

// Whether the argument is that number, or a list of nothing else.
bool is_all(const Argument* argument, int number) {
  if (argument == nullptr) return false;
  if (const auto* list = std::get_if<Argument::List>(&argument->content)) {
    return std::ranges::all_of(*list, [&](const Argument& item) { return is_all(&item, number); });
  }
  const auto* given = std::get_if<Expression>(&argument->content);
  return given != nullptr && given->symbols().empty() && given->evaluate({}).real() == number;
}

// Walks from a multiplication back to the mean, through values that nothing else reads.
class Matcher {
 public:
  explicit Matcher(const Graph& graph)
      : graph_(graph), makers_(graph.find_makers()), uses_(graph.values.size()) {
    for (const Output& output : graph.outputs) ++uses_[output.value];
    for (const Node& node : graph.nodes) {
      for (const int value : node.operands()) ++uses_[value];
    }
  }

  // What plan_block() needs, or nothing.
  NamedArguments match(int image, int gate) const {
    if (image == kNoValue || gate == kNoValue) return {};
    const Value& whole = graph_.values[image];
    if (const Node* maker = sole_maker(gate, whole); calls(maker, {"expand"})) {
      gate = maker->tensor("self");
    }
    NamedArguments found{{"image", {Argument::Tensor{image}}}};
    const int hidden = match_layer(gate, whole, "excite", found);
    const int means = match_layer(hidden, whole, "squeeze", found);
    const Node* mean = maker_before_reshapes(means, whole);
    if (!calls(mean, {"mean"}) || mean->tensor("self") != image) return {};
    const std::optional<int> channels = find_channels(*mean, whole);
    if (!channels) return {};
    std::vector<Expression> gate_sizes(whole.sizes.size(), Expression(1));
    for (const int dim : {0, *channels}) gate_sizes[dim] = whole.sizes[dim];
    if (graph_.values[gate].sizes != gate_sizes) return {};
    found.push_back({"channels", {Expression(*channels)}});
    return found;
  }

 private:
  const Node* sole_maker(int value, const Value& image) const {
    const bool fits =
        value != kNoValue && uses_[value] == 1 && graph_.values[value].dtype == image.dtype;
    return fits ? makers_[value] : nullptr;
  }

  const Node* maker_before_reshapes(int value, const Value& image) const {
    const Node* maker = sole_maker(value, image);
    while (calls(maker, {"view", "_unsafe_view", "squeeze", "unsqueeze", "alias", "clone"})) {
      maker = sole_maker(maker->tensor("self"), image);
    }
    return maker;
  }

  // Whether all its sizes after the first two are 1.
  bool is_matrix(int value) const {
    if (value == kNoValue) return false;
    const std::vector<Expression>& sizes = graph_.values[value].sizes;
    const auto is_one = [](const Expression& size) { return size == Expression(1); };
    return sizes.size() >= 2 && std::all_of(sizes.begin() + 2, sizes.end(), is_one);
  }

  // Returns the input of the layer and activation that make `result`, or kNoValue.
  int match_layer(int result, const Value& image, const std::string& name,
                  NamedArguments& found) const {
    const Node* activation = maker_before_reshapes(result, image);
    const std::string row = find_row(activation);
    if (row.empty()) return kNoValue;
    const Node* layer = maker_before_reshapes(activation->tensor("self"), image);
    int input = kNoValue;
    int weight = kNoValue;
    int bias = kNoValue;
    const bool is_convolution = calls(layer, {"convolution"});
    if (is_convolution && is_all(layer->find("padding"), 0) && is_all(layer->find("groups"), 1) &&
        is_all(layer->find("transposed"), 0)) {
      input = layer->tensor("input");
      weight = layer->tensor("weight");
      bias = layer->tensor("bias");
    } else if (calls(layer, {"addmm"}) && is_all(layer->find("alpha"), 1) &&
               is_all(layer->find("beta"), 1)) {
      input = layer->tensor("mat1");
      weight = layer->tensor("mat2");
      bias = layer->tensor("self");
    } else if (calls(layer, {"mm"})) {
      input = layer->tensor("self");
      weight = layer->tensor("mat2");
    }
    if (!is_matrix(input) || !is_matrix(weight) || image.sizes.empty() ||
        graph_.values[input].sizes[0] != image.sizes[0]) {
      return kNoValue;
    }
    found.push_back({name + "_weight", {Argument::Tensor{weight}}});
    found.push_back({name + "_is_transposed", {Expression(is_convolution ? 0 : 1)}});
    found.push_back({name + "_activation", {row}});
    if (bias != kNoValue) found.push_back({name + "_bias", {Argument::Tensor{bias}}});
    return input;
  }

  // An activation's row of the elementwise table, or "".
  static std::string find_row(const Node* node) {
    if (calls(node, {"gelu"})) {
      const Argument* approximate = node->find("approximate");
      return approximate != nullptr && *approximate == Argument{"tanh"} ? "gelu_tanh" : "gelu";
    }
    for (const char* row :
         {"relu", "silu", "sigmoid", "hardsigmoid", "hardswish", "mish", "tanh"}) {
      if (calls(node, {row})) return row;
    }
    return "";
  }

  // The one dimension besides the first that the mean leaves.
  std::optional<int> find_channels(const Node& mean, const Value& image) const {
    const int rank = static_cast<int>(image.sizes.size());
    const Arguments arguments(graph_, mean, {});
    if (rank < 3 || !arguments.has("dim") || arguments.varies("dim")) return std::nullopt;
    std::vector<int> kept(rank);
    std::iota(kept.begin(), kept.end(), 0);
    for (const int64_t dim : arguments.integers("dim")) {
      std::erase(kept, dim < 0 ? dim + rank : dim);
    }
    return kept.size() == 2 && kept[0] == 0 ? std::optional(kept[1]) : std::nullopt;
  }

  const Graph& graph_;
  const std::vector<const Node*> makers_;
  std::vector<int> uses_;
};

}  // namespace

void find_squeeze_excite(Graph& graph) {
  const Matcher matcher(graph);
  const Operator& plain = multiplication();
  for (Node& node : graph.nodes) {
    if (!node.op->mutates.empty()) return;  // a weight may then no longer be what its layer read
    if (node.op != &plain) continue;
    const int self = node.tensor("self");
    const int other = node.tensor("other");
    NamedArguments found = matcher.match(self, other);
    if (found.empty()) found = matcher.match(other, self);
    if (found.empty()) continue;
    node.op = &block_operator();
    for (auto& [name, argument] : found) node.set(name, std::move(argument));
  }
}

}  // namespace pumice::graph
