// Layer, RMS and group normalisation.
#include <ATen/OpMathType.h>
#include <ATen/native/layer_norm.h>

#include <limits>

#include "aten/kernels/normalization/norm_parameters.h"
#include "aten/kernels/without_float64.h"
#include "ops/normalization/group_norm/group_norm.h"
#include "ops/normalization/layer_norm/layer_norm.h"

namespace pumice::aten {
namespace {

using ops::View;
using TwoTensors = std::tuple<Tensor, Tensor>;

// Views a contiguous tensor with other sizes. An undefined tensor gives nothing.
std::optional<View> shaped(const Tensor& tensor, const ops::Dims& sizes) {
  if (!tensor.defined()) return std::nullopt;
  return View::contiguous(pointer_of(tensor), dtype_of(tensor.scalar_type()), sizes);
}

// A call of layer or RMS normalisation, whose input is taken as a matrix.
class LayerNormCall {
 public:
  LayerNormCall(const char* name, const Tensor& input, IntArrayRef shape,
                const OptionalTensor& weight, const OptionalTensor& bias)
      : shape_(shape),
        input_(input.contiguous()),
        parameters_(name, input_, c10::multiply_integers(shape)) {
    std::tie(rows_, columns_) = at::native::_check_layer_norm_inputs(
        input, shape, weight.value_or(Tensor()), bias.value_or(Tensor()));
    weight_ = parameters_.add("weight", weight);
    bias_ = parameters_.add("bias", bias);
  }

  const NormParameters& parameters() const { return parameters_; }

  Tensor empty_statistic(const at::TensorOptions& options) const {
    at::DimVector sizes(input_.sizes());
    std::fill(sizes.end() - std::ssize(shape_), sizes.end(), 1);
    return empty(sizes, options);
  }

  // `mean` is undefined for RMS normalisation.
  Tensor forward(double epsilon, const Tensor& mean, const Tensor& invstd) const {
    Tensor out = empty(input_.sizes(), input_.options());
    ops::layer_norm(gpu_of(out), {weight_, bias_, epsilon}, *matrix(input_),
                    {shaped(mean, {rows_}), *shaped(invstd, {rows_})}, *matrix(out));
    return out;
  }

  ThreeTensors backward(const Tensor& gradient, const Tensor& mean, const Tensor& invstd,
                        std::array<bool, 3> wanted) {
    check_gradient(gradient, input_);
    ops::RowStatistics saved{.invstd = parameters_.flat("rstd", invstd, rows_)};
    if (mean.defined()) saved.mean = parameters_.flat("mean", mean, rows_);
    ThreeTensors results =
        empty_gradients(wanted, input_, at::MemoryFormat::Contiguous, shape_, parameters_);
    const auto& [of_input, of_weight, of_bias] = results;
    const Tensor dense = gradient.contiguous();
    ops::layer_norm_backward(
        gpu_of(input_), weight_, *matrix(input_), *matrix(dense), saved,
        {matrix(of_input), shaped(of_weight, {columns_}), shaped(of_bias, {columns_})});
    return results;
  }

 private:
  std::optional<View> matrix(const Tensor& tensor) const {
    return shaped(tensor, {rows_, columns_});
  }

  IntArrayRef shape_;
  Tensor input_;
  NormParameters parameters_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::optional<View> weight_;
  std::optional<View> bias_;
};

ThreeTensors layer_norm(const Tensor& input, IntArrayRef shape, const OptionalTensor& weight,
                        const OptionalTensor& bias, double eps) {
  const LayerNormCall call("layer_norm", input, shape, weight, bias);
  Tensor mean = call.empty_statistic(call.parameters().saved_options());
  Tensor invstd = call.empty_statistic(mean.options());
  Tensor out = call.forward(eps, mean, invstd);
  return {std::move(out), std::move(mean), std::move(invstd)};
}

ThreeTensors layer_norm_backward(const Tensor& gradient, const Tensor& input, IntArrayRef shape,
                                 const Tensor& mean, const Tensor& invstd,
                                 const OptionalTensor& weight, const OptionalTensor& bias,
                                 std::array<bool, 3> wanted) {
  return LayerNormCall("layer_norm_backward", input, shape, weight, bias)
      .backward(gradient, mean, invstd, wanted);
}

TwoTensors rms_norm(const Tensor& input, IntArrayRef shape, const OptionalTensor& weight,
                    std::optional<double> eps) {
  const LayerNormCall call("rms_norm", input, shape, weight, {});
  const at::ScalarType computed = at::toOpMathType(input.scalar_type());
  const double default_eps = computed == at::kDouble ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
  Tensor invstd = call.empty_statistic(call.parameters().saved_options());
  Tensor out = call.forward(eps.value_or(default_eps), {}, invstd);
  return {std::move(out), std::move(invstd)};
}

TwoTensors rms_norm_backward(const Tensor& gradient, const Tensor& input, IntArrayRef shape,
                             const Tensor& invstd, const OptionalTensor& weight,
                             std::array<bool, 2> wanted) {
  LayerNormCall call("rms_norm_backward", input, shape, weight, {});
  if (device_lacks_dtype(input)) {
    auto [of_input, of_weight] =
        composed::rms_norm_backward(gradient, input, shape, invstd, weight);
    return {wanted[0] ? std::move(of_input) : Tensor(),
            wanted[1] ? std::move(of_weight) : Tensor()};
  }
  auto [of_input, of_weight, of_bias] =
      call.backward(gradient, {}, invstd, {wanted[0], wanted[1], false});
  return {std::move(of_input), std::move(of_weight)};
}

void check_groups(const Tensor& input, int64_t samples, int64_t channels, int64_t plane,
                  int64_t groups) {
  TORCH_CHECK(groups > 0, "Expected num groups to be greater than 0, got ", groups);
  TORCH_CHECK(channels % groups == 0,
              "Expected number of channels in input to be divisible by num_groups, but got input "
              "of shape ",
              input.sizes(), " and num_groups=", groups);
  TORCH_CHECK(input.dim() >= 2 && input.size(0) == samples && input.size(1) == channels &&
                  input.numel() == samples * channels * plane,
              "Expected an input of ", samples, " samples, ", channels, " channels and ", plane,
              " elements in each, but got one of shape ", input.sizes());
}

ThreeTensors group_norm(const Tensor& input, const OptionalTensor& weight,
                        const OptionalTensor& bias, int64_t samples, int64_t channels,
                        int64_t plane, int64_t groups, double eps) {
  check_groups(input, samples, channels, plane, groups);
  NormParameters parameters("group_norm", input, channels);
  const ops::Norm norm{parameters.add("weight", weight), parameters.add("bias", bias), eps};
  Tensor out = empty(input.sizes(), input.options().memory_format(input.suggest_memory_format()));
  Tensor mean = empty({samples, groups}, parameters.options());
  Tensor invstd = empty({samples, groups}, parameters.options());
  const ops::Dims count{samples * groups};
  ops::group_norm(gpu_of(out), norm, groups, view_of(input),
                  {*shaped(mean, count), *shaped(invstd, count)}, view_of(out));
  return {std::move(out), std::move(mean), std::move(invstd)};
}

ThreeTensors group_norm_backward(const Tensor& gradient, const Tensor& input, const Tensor& mean,
                                 const Tensor& invstd, const OptionalTensor& weight,
                                 int64_t samples, int64_t channels, int64_t plane, int64_t groups,
                                 std::array<bool, 3> wanted) {
  check_groups(input, samples, channels, plane, groups);
  check_gradient(gradient, input);
  NormParameters parameters("group_norm_backward", input, channels);
  const std::optional<View> weights = parameters.add("weight", weight);
  const ops::GroupStatistics saved{parameters.flat("mean", mean, samples * groups),
                                   parameters.flat("rstd", invstd, samples * groups)};
  ThreeTensors results = empty_gradients(wanted, input, format_of(input), channels, parameters);
  const Tensor aligned = in_format_of(input, gradient);
  ops::group_norm_backward(gpu_of(input), weights, groups, view_of(input), view_of(aligned), saved,
                           views_of(results));
  return results;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "native_layer_norm", layer_norm);
  add_kernel(library, "native_layer_norm_backward", layer_norm_backward);
  add_kernel(library, "_fused_rms_norm", rms_norm);
  add_kernel(library, "_fused_rms_norm_backward", rms_norm_backward);
  add_kernel(library, "native_group_norm", group_norm);
  add_kernel(library, "native_group_norm_backward", group_norm_backward);
}

}  // namespace pumice::aten
