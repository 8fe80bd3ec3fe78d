#include "ops/attention/key_spans.h"

#include <limits>

namespace pumice::ops {
namespace {

// With fewer, the search costs more than reading them all.
constexpr int64_t kMinKeys = 256;

constexpr int64_t kSpanWords = 4;

}  // namespace

std::optional<View> mask_to_search(const Attention& attention) {
  if (!attention.mask || !is_attention_dtype(attention.mask->dtype) || attention.is_causal ||
      attention.keys() < kMinKeys ||
      std::max(attention.keys(), attention.queries()) > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }
  View rows = *attention.mask;
  for (int dim = 0; dim < 3; ++dim) {
    if (rows.strides[dim] == 0) rows.sizes[dim] = std::min<int64_t>(rows.sizes[dim], 1);
  }
  // A mask for each head is mostly a bias, and searching it would read all its bytes twice.
  const bool is_bias = rows.sizes[1] > 1 && rows.sizes[2] > kQueriesPerSpan;
  return is_bias || rows.count() == 0 ? std::nullopt : std::optional(rows);
}

Dims key_span_sizes(const View& rows) {
  return {rows.sizes[0], rows.sizes[1], divide_up(rows.sizes[2], kQueriesPerSpan), kSpanWords};
}

void find_key_spans(Device& device, const View& rows, const View& spans) {
  const int64_t width = max_vector_width(rows.dtype);
  Launch(device, "ops/attention/find_key_spans.comp")
      .label("attention_key_spans")
      .use_subgroups()
      .compute_in(rows.dtype)
      .define("QUERIES_PER_SPAN", kQueriesPerSpan)
      .define("VECTOR_WIDTH", rows.has_whole_vectors(3, width) ? width : 1)
      .read("mask", rows)
      .allow_fusion()
      .write("spans", spans)
      .set_indices("mask_strides", rows.strides)
      .set_divisor("heads", rows.sizes[1])
      .set_divisor("blocks", spans.sizes[2])
      .set_index("queries", rows.sizes[2])
      .set_index("keys", rows.sizes[3])
      .run_groups(spans.count() / kSpanWords);
}

std::optional<Scratch> add_key_spans(Device& device, Attention& attention) {
  const std::optional<View> rows = mask_to_search(attention);
  if (!rows || attention.key_spans) return std::nullopt;
  Scratch spans(device, DType::kUInt32, key_span_sizes(*rows));
  find_key_spans(device, *rows, spans.view());
  attention.key_spans = spans.view();
  return spans;
}

void bind_key_spans(Launch& launch, const Attention& attention) {
  if (!attention.key_spans) return;
  Dims strides = attention.key_spans->strides;
  for (int dim = 0; dim < 3; ++dim) {
    if (attention.key_spans->sizes[dim] == 1) strides[dim] = 0;
  }
  launch.define("QUERIES_PER_SPAN", kQueriesPerSpan)
      .read("spans", *attention.key_spans)
      .set_indices("spans_strides", std::span(strides).first(3));
}

}  // namespace pumice::ops
