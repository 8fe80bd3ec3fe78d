#include "ops/attention/attention.h"

#include <cmath>

#include "gpu/base/arithmetic.h"
#include "ops/attention/flash_decode.h"
#include "ops/attention/operands.h"
#include "ops/attention/tile_sizes.h"

namespace pumice::ops {
namespace {

using Pass = AttentionPass;

constexpr int64_t kMaskRun = 4;
constexpr double kMinDeferredScale = 1e-9;
constexpr int kDropoutBits = 16;

gpu::Name label_of(Pass pass, bool is_cooperative) {
  if (pass == Pass::kForward) {
    return is_cooperative ? gpu::Name("attention_cooperative") : "attention_fma";
  }
  return is_cooperative ? gpu::Name("attention_backward_cooperative") : "attention_backward_fma";
}

// One pass of tiles.glsl, into `out`. The caller binds its `other_views`.
class TiledLaunch : public Launch {
 public:
  TiledLaunch(Device& device, const Attention& attention, Pass pass, const View& out,
              std::initializer_list<const View*> other_views)
      : Launch(device, pass == Pass::kForward ? gpu::Name("ops/attention/flash_forward.comp")
                                              : "ops/attention/flash_backward.comp") {
    const AttentionTiling tiling = choose_attention_tiling(device, attention, pass);
    groups_ = out.sizes[0] * out.sizes[1] * divide_up(out.sizes[2], tiling.rows);
    const int64_t products = pass == Pass::kForward ? 2 : 4;
    label(label_of(pass, tiling.fragment.has_value()))
        .use_subgroups()
        .threads(tiling.threads)
        .define("OWNS_KEYS", pass == Pass::kKeyGradient)
        .define("DEFERS_SCALE", pass == Pass::kForward && tiling.fragment && !attention.mask &&
                                    attention.scale > kMinDeferredScale)
        .define("ROWS", tiling.rows)
        .define("COLUMNS", tiling.columns)
        .write("dst", out)
        .set_indices("dst_strides", out.strides)
        .arithmetic(products * count_operations(attention) /
                    (tiling.fragment ? gpu::kMatrixUnitSpeedup : 1));
    if (tiling.fragment) {
      define("IS_SOFTWARE", tiling.is_software)
          .define("LAYOUT_TEAM", tiling.layout ? tiling.layout->team : 0)
          .define("LAYOUT_RUN", tiling.layout ? tiling.layout->run : 0)
          .define("FRAGMENT_M", tiling.fragment->m)
          .define("FRAGMENT_N", tiling.fragment->n)
          .define("FRAGMENT_K", tiling.fragment->k);
    }
    if (attention.mask) {
      const int64_t run = tiling.layout ? std::min(kMaskRun, tiling.layout->run) : kMaskRun;
      const bool has_runs = pass != Pass::kKeyGradient && attention.keys() % run == 0 &&
                            attention.mask->has_aligned_vectors(3, run);
      define("MASK_RUN", has_runs ? run : 1);
    }
    bind_operands(*this, attention, tiling.run, other_views);
    bind_dropout(attention);
  }

  void run() { run_groups(groups_); }

 private:
  void bind_dropout(const Attention& attention) {
    define("HAS_DROPOUT", attention.dropout > 0);
    if (attention.dropout == 0) return;
    set_philox(attention.philox_state.seed, attention.philox_state.offset)
        .set_int("dropout_threshold", std::llround(std::ldexp(attention.dropout, kDropoutBits)))
        .set_value("dropout_scale", dropout_scale(attention.dropout));
  }

  int64_t groups_;
};

bool is_like_result(const Attention& attention, const View& view) {
  return view.dtype == attention.query.dtype &&
         view.sizes == Dims{attention.batches(), attention.heads(), attention.queries(),
                            attention.value.sizes[3]};
}

void check_attention(const Attention& attention, const AttentionResult& result) {
  const View& query = attention.query;
  expect(is_attention_dtype(query.dtype) && attention.key.dtype == query.dtype &&
             attention.value.dtype == query.dtype &&
             are_attention_shapes(query.sizes, attention.key.sizes, attention.value.sizes, true),
         "Fused attention cannot take these queries, keys and values");
  if (attention.mask && !is_attention_dtype(attention.mask->dtype)) {
    fail("Fused attention cannot add a mask of type ", name_of(attention.mask->dtype));
  }
  const View& logsumexp = result.logsumexp;
  expect(is_like_result(attention, result.values) && logsumexp.dtype == DType::kFloat32 &&
             logsumexp.is_contiguous() &&
             logsumexp.count() == attention.batches() * attention.heads() * attention.queries(),
         "The result and logsumexp of fused attention do not fit its operands");
}

}  // namespace

void attend(Device& device, const Attention& attention, const AttentionResult& result) {
  check_attention(attention, result);
  if (result.values.count() == 0) return;
  if (suits_decoding(device, attention)) return decode(device, attention, result);
  TiledLaunch launch(device, attention, Pass::kForward, result.values, {&result.values});
  launch.write("logsumexp", result.logsumexp);
  launch.run();
}

void attend_backward(Device& device, const Attention& attention, const AttentionResult& result,
                     const View& result_grad, const AttentionGradients& gradients) {
  check_attention(attention, result);
  expect(is_like_result(attention, result_grad),
         "The gradient of fused attention does not fit its operands");
  if (attention.key.count() == 0) return;
  const Scratch baselines(device, DType::kFloat32, result.logsumexp.sizes);
  const Scratch normalisers(device, DType::kFloat32, result.logsumexp.sizes);

  TiledLaunch queries(device, attention, Pass::kQueryGradient, gradients.query,
                      {&gradients.query, &result_grad, &result.values});
  queries.read("result", result.values)
      .read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .write("baselines", baselines.view())
      .write("normalisers", normalisers.view())
      .set_indices("result_strides", result.values.strides)
      .set_indices("result_grad_strides", result_grad.strides);
  queries.run();

  TiledLaunch keys(device, attention, Pass::kKeyGradient, gradients.key,
                   {&gradients.key, &gradients.value, &result_grad});
  keys.read("result_grad", result_grad)
      .read("logsumexp", result.logsumexp)
      .read("baselines", baselines.view())
      .read("normalisers", normalisers.view())
      .write("value_grad", gradients.value)
      .set_indices("result_grad_strides", result_grad.strides)
      .set_indices("value_grad_strides", gradients.value.strides);
  keys.run();
}

}  // namespace pumice::ops
