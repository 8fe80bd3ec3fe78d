#include "ops/normalization/layer_norm/layer_norm.h"

#include <cmath>

#include "ops/elementwise/elementwise.h"
#include "ops/normalization/gradient_sums.h"

namespace pumice::ops {
namespace {

constexpr DimSet kAlongColumns(1);
constexpr DimSet kAlongRows(2);

// The elements that a thread keeps in registers, when it loads vectors and when it loads single
// elements. The backward pass shares them between the input and the gradient.
constexpr int64_t kVectorCachedElements = 32;
constexpr int64_t kScalarCachedElements = 16;

// Where rows are strided, a workgroup reads at least this many contiguous bytes.
constexpr int64_t kCoalescedBytes = 64;

// An absent parameter is replaced by the input, which changes nothing about how rows are walked.
View repeated_for(const View& input, const std::optional<View>& parameter) {
  return parameter ? parameter->broadcast_to(input.sizes) : input;
}

// The first three views of `rows` are the input, the output and the weight.
void run(Device& device, Launch& launch, const Rows& rows, int64_t cached_inputs, const View& input,
         const std::optional<View>& weight, const View& out) {
  rows.set_strides(launch.read("src", input).allow_fusion(), STRIDES_OF(src), 0);
  rows.set_strides(launch.write("dst", out).allow_fusion(), STRIDES_OF(dst), 1);
  if (weight) rows.set_strides(launch.read("weight", *weight), STRIDES_OF(weight), 2);
  const int64_t cached =
      (rows.vector_width() > 1 ? kVectorCachedElements : kScalarCachedElements) / cached_inputs;
  Teams teams = rows.covering_teams(device, cached / rows.vector_width(), kCoalescedBytes);
  // A few rows finish sooner if each thread has only one vector.
  const Teams single_step = rows.covering_teams(device, 1, kCoalescedBytes);
  if (rows.tiles_per_row(single_step) == 1 && rows.splits_to_fill(device, single_step) > 1) {
    teams = single_step;
  }
  rows.run(device, launch, teams);
}

}  // namespace

void layer_norm(Device& device, const Norm& norm, const View& input, const RowStatistics& saved,
                const View& out) {
  if (input.count() == 0) {
    if (saved.mean) fill(device, *saved.mean, 0);
    return fill(device, saved.invstd, NAN);
  }
  const Rows rows(
      std::array{input, out, repeated_for(input, norm.weight), repeated_for(input, norm.bias)}, {},
      kAlongRows, Rows::Vectorize::kAlong);
  Launch launch(device, "ops/normalization/layer_norm/layer_norm.comp");
  launch.use_subgroups().compute_in(input.dtype).set_value("epsilon", norm.epsilon);
  write_1d(launch, NAMES_1D(means), saved.mean);
  write_1d(launch, NAMES_1D(invstds), saved.invstd);
  if (norm.bias) rows.set_strides(launch.read("bias", *norm.bias), STRIDES_OF(bias), 3);
  run(device, launch, rows, 1, input, norm.weight, out);
}

void layer_norm_backward(Device& device, const std::optional<View>& weight, const View& input,
                         const View& gradient, const RowStatistics& saved,
                         const NormGradients& out) {
  if (out.input && input.count() > 0) {
    const Rows rows(std::array{input, *out.input, repeated_for(input, weight), gradient}, {},
                    kAlongRows, Rows::Vectorize::kAlong);
    Launch launch(device, "ops/normalization/layer_norm/layer_norm_backward.comp");
    launch.use_subgroups().compute_in(input.dtype);
    read_1d(launch, NAMES_1D(means), saved.mean);
    read_1d(launch, NAMES_1D(invstds), saved.invstd);
    rows.set_strides(launch.read("gradient", gradient), STRIDES_OF(gradient), 3);
    run(device, launch, rows, 2, input, weight, *out.input);
  }
  sum_gradients(device, input, gradient, kAlongColumns,
                {Standardisation::Along::kSummed, saved.mean, saved.invstd},
                {out.bias, out.weight});
}

}  // namespace pumice::ops
