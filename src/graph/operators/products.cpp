// Matrix products and attention.
#include <cmath>

#include "graph/operators/call.h"
#include "graph/operators/table.h"
#include "ops/attention/attention.h"
#include "ops/gemm/matmul.h"
#include "ops/gemm/quantized.h"

namespace pumice::graph {
namespace {

void multiply(Call& call, Call::Key left, Call::Key right, const ops::Epilogue& epilogue = {}) {
  const View a = call.tensor(left);
  const View b = call.tensor(right);
  const View out = call.result();
  const int rank = out.rank();
  call.expect((rank == 2 || rank == 3) && a.rank() == rank && b.rank() == rank &&
                  a.sizes.back() == b.sizes[rank - 2] && out.sizes[rank - 2] == a.sizes[rank - 2] &&
                  out.sizes.back() == b.sizes.back() &&
                  (rank == 2 || (a.sizes[0] == out.sizes[0] && b.sizes[0] == out.sizes[0])),
              "its factors' sizes do not match");
  call.expect(a.dtype == out.dtype && b.dtype == out.dtype, "its factors' dtypes differ");
  ops::matmul(call.device(), a, b, out, epilogue);
}

ops::Epilogue addend_of(const Call& call) {
  return {call.first(), call.scalar("alpha"), call.scalar("beta")};
}

void linear_int8(Call& call) {
  ops::linear_int8(call.device(), call.first(), call.tensor("mat2"), call.tensor("scales"),
                   call.result());
}

void pack_int4(Call& call) {
  const View packed = call.result();
  call.expect(packed.dtype == DType::kInt32 &&
                  packed.sizes == ops::int4_packed_sizes(call.first(), call.integer("innerKTiles")),
              "its result does not fit");
  ops::pack_int4(call.device(), call.first(), packed);
}

void linear_int4(Call& call) {
  ops::linear_int4(call.device(), call.first(), call.tensor("mat2"), call.integer("qGroupSize"),
                   call.tensor("qScaleAndZeros"), call.result());
}

View heads_of(const View& view) { return view.rank() == 3 ? view.unsqueezed(0) : view; }

// Positions go outside heads, so that joining the heads afterwards costs nothing.
View heads_result(Call& call, size_t result) {
  if (call.sizes(result).size() != 4) return heads_of(call.result(result));
  return call.result_in({0, 2, 1, 3}, result);
}

ops::Attention attention_of(Call& call) {
  if (call.real("dropout_p") != 0) fail<Unsupported>("it has dropout");
  ops::Attention attention{heads_of(call.tensor("query")), heads_of(call.tensor("key")),
                           heads_of(call.tensor("value"))};
  const auto& [q, k, v] =
      std::tie(attention.query.sizes, attention.key.sizes, attention.value.sizes);
  call.expect(q.size() == 4 && k.size() == 4 && v.size() == 4 && k[0] == q[0] && v[0] == q[0] &&
                  k[1] > 0 && q[1] % k[1] == 0 && v[1] == k[1] && k[2] > 0 && v[2] == k[2] &&
                  k[3] == q[3] && std::min(k[3], v[3]) > 0 &&
                  std::max(k[3], v[3]) <= ops::kMaxHeadDim,
              "its queries, keys and values do not match");
  const DType dtype = attention.query.dtype;
  call.expect(attention.key.dtype == dtype && attention.value.dtype == dtype,
              "its queries, keys and values differ in dtype");
  attention.scale =
      call.has("scale") ? call.real("scale") : 1 / std::sqrt(static_cast<double>(q[3]));
  attention.is_causal = call.flag("is_causal");
  for (const Call::Key key : {"attn_mask", "attn_bias"}) {
    if (!call.has(key)) continue;
    attention.mask = call.tensor(key).broadcast_to({q[0], q[1], q[2], k[2]});
    call.expect(computed_as(attention.mask->dtype) == DType::kFloat32, "its mask is not a float");
  }
  return attention;
}

void attend(Call& call) {
  const ops::Attention attention = attention_of(call);
  const View out = heads_result(call, 0);
  Dims sizes{attention.batches(), attention.heads(), attention.queries()};
  const View logsumexp = call.is_used(1)
                             ? call.result_as(sizes, 1)
                             : call.temporary(DType::kFloat32, sizes, ops::row_major(3));
  sizes.push_back(attention.value.sizes[3]);
  call.expect(out.sizes == sizes && out.dtype == attention.query.dtype, "its result does not fit");
  ops::attend(call.device(), attention, {out, logsumexp});
}

void attend_backward(Call& call) {
  const ops::Attention attention = attention_of(call);
  const View logsumexp = call.reshaped(
      call.tensor("logsumexp"), {attention.batches(), attention.heads(), attention.queries()});
  ops::attend_backward(call.device(), attention,
                       {heads_of(call.tensor("out")), call.in_order(logsumexp, ops::row_major(3))},
                       heads_of(call.first()),
                       {heads_result(call, 0), heads_result(call, 1), heads_result(call, 2)});
}

}  // namespace

void add_products(Operators& table) {
  table.add("mm bmm", [](Call& call) { multiply(call, "self", "mat2"); });
  table.add("addmm", [](Call& call) { multiply(call, "mat1", "mat2", addend_of(call)); });
  table.add("baddbmm", [](Call& call) { multiply(call, "batch1", "batch2", addend_of(call)); });
  table.add("_weight_int8pack_mm", linear_int8);
  table.add("_convert_weight_to_int4pack", pack_int4);
  table.add("_weight_int4pack_mm", linear_int4);
  table.add("scaled_dot_product_attention", attend);
  table.add("_scaled_dot_product_fused_attention_overrideable", attend, kNotExported);
  table.add("_scaled_dot_product_fused_attention_overrideable_backward", attend_backward,
            kNotExported);
}

}  // namespace pumice::graph
