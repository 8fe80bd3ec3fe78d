#include "ops/attention/chunked.h"

#include <algorithm>

#include "ops/attention/flex/blocks.h"
#include "ops/attention/flex/function_source.h"
#include "ops/attention/operands.h"
#include "ops/core/row_mapping/rows.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/gemm.h"

namespace pumice::ops {
namespace {

constexpr int64_t kBlock = 8;  // BLOCK of chunked_softmax.comp

// A chunk has enough scores to keep the device busy, and takes a small share of its memory.
constexpr int64_t kScoresPerUnit = int64_t{1} << 18;
constexpr int64_t kMemoryBytesPerScore = 512;
constexpr int64_t kQueryMultiple = 128;  // a GEMM's tile

// Keeps the probabilities of a long row out of float16's denormals.
constexpr double kProbabilityScale = 0x1p14;

// Some queries of some heads, which each have a key head of their own. The GEMMs' batch is those
// heads: one for each of several key heads, or one for each of several batches.
struct Chunk {
  int outer_dim;  // 0 or 1: the one of batch and key head that is fixed
  int64_t outer;
  int64_t first_head;
  int64_t heads;
  int64_t gqa_group_size;
  int64_t gqa_member = 0;
  int64_t first_query = 0;
  int64_t queries = 0;
  int64_t keys = 0;  // that any of the queries sees

  // (head, position, dim) of a view shaped like the keys.
  View of_all_keys(const View& view) const {
    return view.selected(outer_dim, outer).narrowed(0, first_head, heads);
  }

  View of_keys(const View& view) const { return of_all_keys(view).narrowed(1, 0, keys); }

  View of_queries(const View& view) const {
    return of_all_keys(stepped(view, 1, gqa_member, gqa_group_size))
        .narrowed(1, first_query, queries);
  }

  // Rows are padded to whole blocks.
  View in(const Scratch& scratch) const {
    const View& memory = scratch.view();
    return View::contiguous(memory.data, memory.dtype, {heads, queries, round_up(keys, kBlock)});
  }

  View unpadded_in(const Scratch& scratch) const { return in(scratch).narrowed(2, 0, keys); }
};

class Chunking {
 public:
  Chunking(const Device& device, const Attention& attention)
      : attention_(attention), outer_dim_(attention.key.sizes[0] > attention.key.sizes[1] ? 1 : 0) {
    const gpu::Capabilities& capabilities = device.capabilities();
    const int64_t scores = std::min(capabilities.compute_units * kScoresPerUnit,
                                    capabilities.memory_bytes / kMemoryBytesPerScore);
    const int64_t rows = std::max(scores / attention.keys(), kQueryMultiple);
    queries_ =
        std::min(round_up(evenly(attention.queries(), rows), kQueryMultiple), attention.queries());
    heads_ = evenly(all_heads(), std::max<int64_t>(rows / std::max<int64_t>(queries_, 1), 1));
  }

  int64_t heads() const { return heads_; }

  Scratch scratch(Device& device, DType dtype) const {
    return {device, dtype, {heads_, queries_, round_up(attention_.keys(), kBlock)}};
  }

  // Calls `visit` with a Chunk that has no queries yet.
  template <class Visit>
  void for_key_heads(Visit visit) const {
    const int64_t gqa_group_size = attention_.heads() / attention_.key.sizes[1];
    for (int64_t outer = 0; outer < attention_.key.sizes[outer_dim_]; ++outer) {
      for (int64_t first = 0; first < all_heads(); first += heads_) {
        visit(
            Chunk{outer_dim_, outer, first, std::min(heads_, all_heads() - first), gqa_group_size});
      }
    }
  }

  template <class Visit>
  void for_queries(Chunk chunk, Visit visit) const {
    for (; chunk.gqa_member < chunk.gqa_group_size; ++chunk.gqa_member) {
      for (chunk.first_query = 0; chunk.first_query < attention_.queries();
           chunk.first_query += queries_) {
        chunk.queries = std::min(queries_, attention_.queries() - chunk.first_query);
        chunk.keys = attention_.keys();
        if (attention_.is_causal)
          chunk.keys = std::min(chunk.keys, chunk.first_query + chunk.queries);
        visit(chunk);
      }
    }
  }

 private:
  // The size of the fewest equal parts of at most `most`.
  static int64_t evenly(int64_t count, int64_t most) {
    return divide_up(count, std::max<int64_t>(divide_up(count, most), 1));
  }

  int64_t all_heads() const { return attention_.key.sizes[1 - outer_dim_]; }

  const Attention& attention_;
  int outer_dim_;
  int64_t queries_;
  int64_t heads_;
};

// out = alpha * a b^T, for (head, row, k) operands. Not matmul(), whose precision has settings.
void multiply(Device& device, const View& a, const View& b, const View& out, double alpha = 1) {
  run_gemm(device, {{a}, {b}, a.sizes[2], {out, {.alpha = alpha}}});
}

// sums += alpha * a^T b.
void accumulate(Device& device, const View& a, const View& b, const View& sums, double alpha) {
  run_gemm(device, {{a.transposed(1, 2)},
                    {b.transposed(1, 2)},
                    a.sizes[1],
                    {sums, {.addend = sums, .alpha = alpha}}});
}

// The caller has bound its pass's own buffers.
void run_softmax(Device& device, Launch& launch, const Attention& attention, const Chunk& chunk,
                 const Scratch& scores, const Scratch& probabilities, AttentionPass pass) {
  const int64_t query_heads_apart = chunk.outer_dim == 0 ? chunk.gqa_group_size : attention.heads();
  const int64_t outer_heads_apart = chunk.outer_dim == 0 ? attention.heads() : chunk.gqa_group_size;
  const int64_t first_head =
      chunk.outer * outer_heads_apart + chunk.first_head * query_heads_apart + chunk.gqa_member;
  launch.label("attention_chunk_softmax")
      .compute_in(attention.query.dtype)
      .write("probabilities", chunk.in(probabilities))
      .read("scores", chunk.in(scores))
      .set_divisor("chunk_queries", chunk.queries)
      .set_index("keys", chunk.keys)
      .set_index("first_query", chunk.first_query)
      .set_index("first_query_index", first_head * attention.queries() + chunk.first_query)
      .set_index("query_index_stride", query_heads_apart * attention.queries())
      .set_int("is_causal", attention.is_causal)
      .set_value("scale", attention.scale)
      .set_value("probability_scale", kProbabilityScale);
  if (attention.mask) {
    const View mask = chunk.of_queries(*attention.mask);
    launch.read("mask", mask).set_indices("mask_strides", mask.strides);
  }
  bind_dropout(launch, attention);
  if (const Flex* flex = attention.flex) {
    launch.label("attention_flex_chunk_softmax")
        .set_index("heads", attention.heads())
        .set_index("queries", attention.queries());
    bind_block_states(launch, *flex);
    bind_flex_functions(launch, *flex, pass, chunk.heads * chunk.queries * chunk.keys);
  }
  const View blocks =
      View::contiguous(scores.view().data, DType::kFloat32,
                       {chunk.heads * chunk.queries, divide_up(chunk.keys, kBlock)});
  const Rows rows({&blocks, 1}, {}, DimSet().set(1), Rows::Vectorize::kNone);
  const Teams teams = rows.covering_teams(device, {.steps = 1, .element_registers = 6 * kBlock}, 0);
  rows.run(launch.use_subgroups(teams.lanes), teams);
}

double weight_scale(const Attention& attention) {
  return dropout_scale(attention.dropout) / kProbabilityScale;
}

}  // namespace

void chunked_forward(Device& device, const Attention& attention, const AttentionResult& result) {
  const Chunking chunking(device, attention);
  const Scratch scores = chunking.scratch(device, DType::kFloat32);
  const Scratch probabilities = chunking.scratch(device, attention.query.dtype);
  const auto attend_chunk = [&](const Chunk& chunk) {
    multiply(device, chunk.of_queries(attention.query), chunk.of_keys(attention.key),
             chunk.unpadded_in(scores));
    Launch softmax(device, "ops/attention/chunked_softmax.comp");
    softmax.write("logsumexp", result.logsumexp);
    run_softmax(device, softmax, attention, chunk, scores, probabilities, AttentionPass::kForward);
    multiply(device, chunk.unpadded_in(probabilities),
             chunk.of_keys(attention.value).transposed(1, 2), chunk.of_queries(result.output),
             weight_scale(attention));
  };
  chunking.for_key_heads([&](const Chunk& heads) { chunking.for_queries(heads, attend_chunk); });
}

void chunked_backward(Device& device, const Attention& attention, const View& result_grad,
                      const AttentionGradients& gradients) {
  const Chunking chunking(device, attention);
  const Scratch scores = chunking.scratch(device, DType::kFloat32);
  const Scratch probability_grads = chunking.scratch(device, DType::kFloat32);
  const Scratch probabilities = chunking.scratch(device, attention.query.dtype);
  const Scratch score_grads = chunking.scratch(device, attention.query.dtype);

  // dK and dV sum over the chunks, and are rounded once.
  const auto sums_for = [&](const View& gradient) {
    return Scratch(device, DType::kFloat32,
                   {chunking.heads(), attention.keys(), gradient.sizes[3]});
  };
  const Scratch key_sums = sums_for(gradients.key);
  const Scratch value_sums = sums_for(gradients.value);

  const auto differentiate_chunk = [&](const Chunk& chunk) {
    const View query = chunk.of_queries(attention.query);
    const View key = chunk.of_keys(attention.key);
    const View grad = chunk.of_queries(result_grad);
    multiply(device, query, key, chunk.unpadded_in(scores));
    multiply(device, grad, chunk.of_keys(attention.value), chunk.unpadded_in(probability_grads));
    Launch softmax(device, "ops/attention/chunked_softmax.comp");
    softmax.write("score_grads", chunk.in(score_grads))
        .read("probability_grads", chunk.in(probability_grads));
    run_softmax(device, softmax, attention, chunk, scores, probabilities,
                AttentionPass::kBackwardDQ);

    const auto seen = [&](const Scratch& sums) {
      return sums.view().narrowed(0, 0, chunk.heads).narrowed(1, 0, chunk.keys);
    };
    multiply(device, chunk.unpadded_in(score_grads), key.transposed(1, 2),
             chunk.of_queries(gradients.query), attention.scale);
    accumulate(device, chunk.unpadded_in(score_grads), query, seen(key_sums), attention.scale);
    accumulate(device, chunk.unpadded_in(probabilities), grad, seen(value_sums),
               weight_scale(attention));
  };
  chunking.for_key_heads([&](const Chunk& heads) {
    fill(device, key_sums.view(), 0);
    fill(device, value_sums.view(), 0);
    chunking.for_queries(heads, differentiate_chunk);
    copy(device, key_sums.view().narrowed(0, 0, heads.heads), heads.of_all_keys(gradients.key));
    copy(device, value_sums.view().narrowed(0, 0, heads.heads), heads.of_all_keys(gradients.value));
  });
}

}  // namespace pumice::ops
