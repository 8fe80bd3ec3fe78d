// Fused scaled dot-product attention.
#include "ops/attention/attention.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/attention/key_spans.h"

namespace pumice::graph {
namespace {

std::optional<Objection> find_objection(const Arguments& arguments) {
  if (arguments.real("dropout_p") != 0) return Objection{"dropout"};
  const bool allows_gqa = !arguments.has("enable_gqa") || arguments.flag("enable_gqa");
  const bool is_fusable =
      ops::is_attention_dtype(arguments.dtype_of("query")) &&
      ops::are_attention_shapes(arguments.sizes_of("query"), arguments.sizes_of("key"),
                                arguments.sizes_of("value"), allows_gqa);
  if (is_fusable) return std::nullopt;
  return Objection{.reason = "heads that the fused kernel does not take", .decomposes = true};
}

View heads_of(const View& view) { return view.rank() == 3 ? view.unsqueezed(0) : view; }

// Positions go outside heads, so that joining the heads afterwards costs nothing.
View heads_result(Call& call, size_t result) {
  if (call.sizes(result).size() != 4) return heads_of(call.result(result));
  return call.result_in({0, 2, 1, 3}, result);
}

ops::Attention attention_of(Call& call) {
  ops::Attention attention{heads_of(call.tensor("query")), heads_of(call.tensor("key")),
                           heads_of(call.tensor("value"))};
  attention.scale = call.has("scale") ? call.real("scale") : attention.default_scale();
  attention.is_causal = call.flag("is_causal");
  for (const Call::Key key : {"attn_mask", "attn_bias"}) {
    if (call.has(key)) attention.set_mask(call.tensor(key));
  }
  return attention;
}

// The layers of a model share their mask, so it is searched once.
void find_key_spans(Call& call, ops::Attention& attention) {
  const std::optional<View> rows = ops::mask_to_search(attention);
  if (!rows) return;
  attention.key_spans = call.derived("key spans", *rows, [&] {
    const View spans =
        call.temporary(DType::kUInt32, ops::key_span_sizes(*rows), ops::row_major(4));
    ops::find_key_spans(call.device(), *rows, spans);
    return spans;
  });
}

void plan_forward(Call& call, ops::Attention attention) {
  find_key_spans(call, attention);
  const View out = heads_result(call, 0);
  const Dims sizes{attention.batches(), attention.heads(), attention.queries()};
  const View logsumexp = call.is_used(1)
                             ? call.result_as(sizes, 1)
                             : call.temporary(DType::kFloat32, sizes, ops::row_major(3));
  ops::attend(call.device(), attention, {out, logsumexp});
}

void plan_backward(Call& call, ops::Attention attention) {
  find_key_spans(call, attention);
  const View logsumexp = call.reshaped(
      call.tensor("logsumexp"), {attention.batches(), attention.heads(), attention.queries()});
  ops::attend_backward(call.device(), attention,
                       {heads_of(call.tensor("out")), call.in_order(logsumexp, ops::row_major(3))},
                       heads_of(call.first()),
                       {heads_result(call, 0), heads_result(call, 1), heads_result(call, 2)});
}

void attend(Call& call) { plan_forward(call, attention_of(call)); }

void attend_backward(Call& call) { plan_backward(call, attention_of(call)); }

// The backward pass is another plan, so the Philox state reaches it in a tensor.
void attend_with_dropout(Call& call) {
  ops::Attention attention = attention_of(call);
  attention.dropout = call.real("dropout_p");
  attention.philox_state = {0, call.next_philox_offset()};
  ops::store_philox_state(call.device(), attention.philox_state, call.result(2));
  plan_forward(call, attention);
}

void attend_with_dropout_backward(Call& call) {
  ops::Attention attention = attention_of(call);
  attention.dropout = call.real("dropout_p");
  attention.philox_on_device = call.in_order(call.tensor("philox_state"), ops::row_major(1));
  plan_backward(call, attention);
}

void add_operators(Registry& registry) {
  registry.add("scaled_dot_product_attention", {.plan = attend,
                                                .since = 1,
                                                .find_objection = find_objection,
                                                .keep_whole = true,
                                                .takes_grouped_queries = true});
  registry.add("_scaled_dot_product_fused_attention_overrideable",
               {.plan = attend, .find_objection = find_objection, .takes_grouped_queries = true});
  registry.add("_scaled_dot_product_fused_attention_overrideable_backward",
               {.plan = attend_backward, .find_objection = find_objection});
  registry.add("pumice::attention_with_dropout", {.plan = attend_with_dropout, .is_random = true});
  registry.add("pumice::attention_with_dropout_backward", {.plan = attend_with_dropout_backward});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
