// FlexAttention and its gradient. python/pumice/_graph/flex defines the operators.
#include "graph/ir/operator.h"
#include "graph/operators/flex_function.h"
#include "graph/planner/call.h"
#include "ops/attention/flex/blocks.h"

namespace pumice::graph {
namespace {

// The gradients of the query, the key and the value come before those of captured tensors.
constexpr size_t kFirstCapturedResult = 3;

std::optional<Objection> find_objection(const Arguments& arguments) {
  const DType dtype = arguments.dtype_of("query");
  if (!ops::is_attention_dtype(dtype)) return Objection{concat("queries of ", name_of(dtype))};
  if (arguments.dtype_of("key") != dtype || arguments.dtype_of("value") != dtype) {
    return Objection{"keys or values of another dtype than the queries'"};
  }
  const Dims query = arguments.sizes_of("query");
  const bool is_fusable =
      query.product() > 0 && ops::are_attention_shapes(query, arguments.sizes_of("key"),
                                                       arguments.sizes_of("value"), true);
  return is_fusable ? std::nullopt : std::optional(Objection{"empty or unequal heads"});
}

// In the order of an operand, which is the one that PyTorch traces, but with each head's elements
// together.
View heads_result(Call& call, const View& operand, size_t result) {
  Dims order = ops::order_of(operand);
  order.erase(static_cast<int>(std::ranges::find(order, 3) - order.begin()));
  order.push_back(3);
  return call.result_in(order, result);
}

ops::FlexFunction function_of(Call& call, const std::string& name,
                              std::span<const View> sums = {}) {
  std::vector<View> tensors;
  for (const std::optional<View>& tensor : call.optional_tensors(name + "_tensors")) {
    tensors.push_back(tensor.value());
  }
  const int64_t positions =
      std::max(std::ranges::max(call.tensor("query").sizes), call.tensor("key").sizes[2]);
  return read_flex_function(call.device(), call.text(name + "_function"), tensors,
                            call.integers("symbols"), positions, sums);
}

// The layers of a model share their block mask, so its blocks are marked once.
View block_states_of(Call& call, const ops::Attention& attention) {
  ops::BlockMask mask{{call.tensor("partial_counts"), call.tensor("partial_indices")}, {}};
  if (call.has("full_counts")) {
    mask.full = {call.tensor("full_counts"), call.tensor("full_indices")};
  }
  const Dims sizes = ops::block_state_sizes(attention, mask, call.integers("block_size"));
  const auto make = [&] {
    const View states = call.temporary(DType::kUInt8, sizes, ops::row_major(4));
    ops::mark_blocks(call.device(), mask, states);
    return states;
  };
  std::string recipe = describe(DType::kUInt8, sizes);
  for (const Call::Key key : {"partial_indices", "full_counts", "full_indices"}) {
    if (!call.has(key)) continue;
    if (call.is_mutated(call.tensor(key))) return make();
    recipe += concat(" of blocks ", call.value_of(key));
  }
  return call.derived(recipe, mask.partial.counts, make);
}

ops::Attention attention_of(Call& call) {
  return {.query = call.tensor("query"),
          .key = call.tensor("key"),
          .value = call.tensor("value"),
          .scale = call.real("scale")};
}

ops::Flex flex_of(Call& call, const ops::Attention& attention) {
  const View states = block_states_of(call, attention);
  const Dims block_size = call.integers("block_size");
  ops::Flex flex{states, block_size[0], block_size[1], function_of(call, "mask")};
  ops::FlexFunction score = function_of(call, "score");
  if (score.result != 0) flex.score = std::move(score);  // step 0 is the score itself
  return flex;
}

void attend(Call& call) {
  ops::Attention attention = attention_of(call);
  ops::Flex flex = flex_of(call, attention);
  attention.flex = &flex;
  if (call.is_used(2)) flex.max_scores = call.result(2);
  ops::attend(call.device(), attention, {heads_result(call, attention.query, 0), call.result(1)});
}

void attend_backward(Call& call) {
  ops::Attention attention = attention_of(call);
  ops::Flex flex = flex_of(call, attention);
  attention.flex = &flex;
  if (call.has("logsumexp_grad")) {
    flex.logsumexp_grad = call.in_order(call.tensor("logsumexp_grad"), ops::row_major(3));
  }
  std::vector<View> sums;
  for (size_t i = 0; i < static_cast<size_t>(call.integer("scatters")); ++i) {
    const Dims sizes = call.sizes(kFirstCapturedResult + i);
    sums.push_back(call.temporary(DType::kFloat32, sizes, ops::row_major(sizes.size())));
    call.fill(sums.back(), 0);
  }
  flex.gradient = function_of(call, "gradient", sums);
  const View logsumexp = call.in_order(call.tensor("logsumexp"), ops::row_major(3));
  ops::attend_backward(
      call.device(), attention, {call.tensor("out"), logsumexp}, call.tensor("grad"),
      {heads_result(call, attention.query, 0), heads_result(call, attention.key, 1),
       heads_result(call, attention.value, 2)});
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t result = kFirstCapturedResult + i;
    if (call.dtype(result) == DType::kFloat32) {
      call.set_result(sums[i], result);
    } else {
      call.copy(sums[i], call.result(result));
    }
  }
}

void add_operators(Registry& registry) {
  registry.add("pumice::flex_attention", {.plan = attend, .find_objection = find_objection});
  registry.add("pumice::flex_attention_backward",
               {.plan = attend_backward, .find_objection = find_objection});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
