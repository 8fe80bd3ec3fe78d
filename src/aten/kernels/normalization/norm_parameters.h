// What the adapters of the normalisations share.
#pragma once

#include <ATen/OpMathType.h>
#include <c10/util/SmallVector.h>

#include <array>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "ops/normalization/norm.h"

namespace pumice::aten {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

// Checks a call's tensors with an element for each channel. All have one dtype: the input's, or
// float32 beside a 16-bit input.
class NormParameters {
 public:
  NormParameters(const char* name, const Tensor& input, int64_t channels)
      : input_(input), channels_(channels) {
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), '"', name,
                                "_vulkan\" not implemented for '", input.scalar_type(), "'");
  }

  // Checks a parameter and views it as 1-dim, or gives nothing for an absent or undefined one. The
  // view lasts as long as this object.
  std::optional<ops::View> add(const char* name, const OptionalTensor& tensor) {
    if (!is_given(tensor)) return std::nullopt;
    if (!type_) {
      const bool is_mixed = tensor->scalar_type() == at::kFloat && input_.element_size() == 2;
      type_ = is_mixed ? at::kFloat : input_.scalar_type();
    }
    TORCH_CHECK(tensor->scalar_type() == *type_, "expected scalar type ", *type_, " but found ",
                tensor->scalar_type(), " for ", name);
    return flat(name, *tensor, channels_);
  }

  // The same for a saved statistic, which has any floating-point dtype.
  ops::View flat(const char* name, const Tensor& tensor, int64_t count) {
    TORCH_CHECK(tensor.numel() == count, name, " should contain ", count, " elements not ",
                tensor.numel());
    if (tensor.dim() == 1) return view_of(tensor);
    const Tensor& dense = dense_copies_.emplace_back(tensor.contiguous());
    return ops::View::contiguous(pointer_of(dense), dtype_of(dense.scalar_type()), {count});
  }

  // The options of the statistics that layer and batch norm save. They are at least float32,
  // because the CPU's 16 bits would spoil the gradients.
  at::TensorOptions saved_options() const {
    return input_.options().dtype(at::toOpMathType(input_.scalar_type()));
  }

  // The options of a tensor with the dtype of the parameters added so far, or else the input's.
  at::TensorOptions options() const {
    return input_.options().dtype(type_.value_or(input_.scalar_type()));
  }

 private:
  const Tensor& input_;
  int64_t channels_;
  std::optional<at::ScalarType> type_;
  c10::SmallVector<Tensor, 4> dense_copies_;
};

// The layout in which batch and group normalisation give their results.
inline at::MemoryFormat format_of(const Tensor& input) {
  return input.is_contiguous() ? at::MemoryFormat::Contiguous : input.suggest_memory_format();
}

inline void check_gradient(const Tensor& gradient, const Tensor& input) {
  TORCH_CHECK(gradient.sizes() == input.sizes(), "expected a gradient of size ", input.sizes(),
              " but got ", gradient.sizes());
  TORCH_CHECK(gradient.scalar_type() == input.scalar_type(), "expected scalar type ",
              input.scalar_type(), " but found ", gradient.scalar_type(), " for the gradient");
}

// Gives the gradient the input's layout. One transposing copy costs less than two passes of strided
// reads.
inline Tensor in_format_of(const Tensor& input, const Tensor& gradient) {
  const at::MemoryFormat format = format_of(input);
  return format_of(gradient) == format ? gradient : gradient.contiguous(format);
}

// The gradients that a backward operator's `output_mask` asks for. The rest stay undefined.
inline ThreeTensors empty_gradients(std::array<bool, 3> wanted, const Tensor& input,
                                    at::MemoryFormat format, IntArrayRef parameter_sizes,
                                    const NormParameters& parameters) {
  return {wanted[0] ? empty(input.sizes(), input.options().memory_format(format)) : Tensor(),
          wanted[1] ? empty(parameter_sizes, parameters.options()) : Tensor(),
          wanted[2] ? empty(parameter_sizes, parameters.options()) : Tensor()};
}

inline ops::NormGradients views_of(const ThreeTensors& gradients) {
  return std::apply(
      [](const auto&... each) { return ops::NormGradients{view_of(OptionalTensor(each))...}; },
      gradients);
}

}  // namespace pumice::aten
