// Pumice's operators on quantized weights, which python/pumice/_quantized/weight.py describes.
#include "ops/quantized/quantized.h"

#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/custom_function.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/core/precision.h"
#include "ops/gemm/policy.h"

namespace pumice::aten {
namespace {

using at::TensorList;
using c10::DispatchKey;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

#define WEIGHT_SCHEMA "Tensor data, Tensor[] scales, str format, int[] shape, int group"
#define WEIGHT_PARAMETERS \
  const Tensor &data, TensorList scales, std::string_view format, IntArrayRef shape, int64_t group
#define WEIGHT data, scales, format, shape, group

// The three products differ in one operand: a bias, offsets, or indices.
struct Linear {
  using Other = OptionalTensor;
  static constexpr char kName[] = "pumice::quantized_mm";
  static constexpr auto kRun = ops::quantized_matmul;
};

struct Grouped {
  using Other = Tensor;
  static constexpr char kName[] = "pumice::quantized_grouped_mm";
  static constexpr auto kRun = ops::quantized_grouped_matmul;
};

struct Gathered {
  using Other = Tensor;
  static constexpr char kName[] = "pumice::quantized_gathered_mm";
  static constexpr auto kRun = ops::quantized_gathered_matmul;
};

// A dtype that shaders lack would otherwise send the call to a CPU kernel, and there is none.
ops::View operand_of(const Tensor& tensor) {
  TORCH_CHECK(find_dtype(tensor.scalar_type()), "a quantized layer takes no ",
              tensor.scalar_type());
  return view_of(tensor);
}

ops::QuantizedWeight weight_of(WEIGHT_PARAMETERS) {
  ops::QuantizedWeight weight{operand_of(data),
                              {&ops::weight_format(format), dims_of(shape), {}, group}};
  for (const Tensor& each : scales) weight.quantization.scales.push_back(operand_of(each));
  return weight;
}

template <class Product>
Tensor multiply(const Tensor& input, WEIGHT_PARAMETERS, const typename Product::Other& other,
                bool transposed) {
  const ops::GemmPolicyScope policy({.allows_float16_sums = allows_float16_sums()});
  const ops::QuantizedWeight weight = weight_of(WEIGHT);
  const auto over = transposed ? ops::Contraction::kN : ops::Contraction::kK;
  const ops::View rows = operand_of(input);
  const ops::Dims sizes = ops::quantized_product_sizes(rows, weight, over);
  Tensor out = empty({sizes.begin(), sizes.end()}, input.options());
  Product::kRun(gpu_of(out), rows, weight, view_of(other), view_of(out), over);
  return out;
}

template <class Product>
Tensor traced_product(const Tensor& input, const Tensor& /*data*/, TensorList /*scales*/,
                      std::string_view /*format*/, IntArrayRef shape, int64_t /*group*/,
                      const typename Product::Other& /*other*/, bool transposed) {
  TORCH_CHECK(input.dim() == 2 && shape.size() >= 2, "the input and the weight must be matrices");
  return input.new_empty_symint({input.sym_size(0), shape[shape.size() - (transposed ? 1 : 2)]});
}

template <class Product>
Tensor call(const Tensor& input, WEIGHT_PARAMETERS, const typename Product::Other& other,
            bool transposed) {
  static const auto handle = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow(Product::kName, "")
                                 .template typed<decltype(multiply<Product>)>();
  return handle.call(input, WEIGHT, other, transposed);
}

// The gradient of the input is the same product with the weight transposed.
template <class Product>
class WithGradient : public torch::autograd::Function<WithGradient<Product>> {
  static constexpr bool kHasBias = std::is_same_v<Product, Linear>;

 public:
  static Tensor forward(AutogradContext* context, const Tensor& input, const OptionalTensor& other,
                        bool transposed, WEIGHT_PARAMETERS) {
    variable_list saved{kHasBias ? Tensor() : other.value(), data};
    saved.insert(saved.end(), scales.begin(), scales.end());
    context->save_for_backward(saved);
    context->saved_data["format"] = std::string(format);
    context->saved_data["shape"] = shape;
    context->saved_data["group"] = group;
    context->saved_data["transposed"] = transposed;
    context->saved_data["has_bias"] = kHasBias && is_given(other);
    const at::AutoDispatchBelowADInplaceOrView below;
    if constexpr (kHasBias) {
      return call<Product>(input, WEIGHT, other, transposed);
    } else {
      return call<Product>(input, WEIGHT, other.value(), transposed);
    }
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const TensorList scales = TensorList(saved).slice(2);
    auto& noted = context->saved_data;
    typename Product::Other other;
    if constexpr (!kHasBias) other = saved[0];
    variable_list results(7 + scales.size());
    if (context->needs_input_grad(0)) {
      results[0] = call<Product>(gradients[0], saved[1], scales, noted["format"].toStringView(),
                                 noted["shape"].toIntVector(), noted["group"].toInt(), other,
                                 !noted["transposed"].toBool());
    }
    if (noted["has_bias"].toBool() && context->needs_input_grad(1))
      results[1] = gradients[0].sum(0);
    return results;
  }
};

template <class Product>
Tensor with_gradient(const Tensor& input, WEIGHT_PARAMETERS, const typename Product::Other& other,
                     bool transposed) {
  const OptionalTensor& optional = other;
  if (at::GradMode::is_enabled() &&
      (input.requires_grad() || (is_given(optional) && optional->requires_grad()))) {
    return WithGradient<Product>::apply(input, optional, transposed, WEIGHT);
  }
  const at::AutoDispatchBelowADInplaceOrView below;
  return call<Product>(input, WEIGHT, other, transposed);
}

// As for F.linear, but the weight and its scales stay as they are.
template <class Product>
Tensor under_autocast(const Tensor& input, WEIGHT_PARAMETERS, const typename Product::Other& other,
                      bool transposed) {
  const c10::impl::ExcludeDispatchKeyGuard below(DispatchKey::AutocastPrivateUse1);
  const at::ScalarType dtype = at::autocast::get_autocast_dtype(at::kPrivateUse1);
  return call<Product>(at::autocast::cached_cast(dtype, input, at::kPrivateUse1), WEIGHT, other,
                       transposed);
}

Tensor embedding(const Tensor& indices, WEIGHT_PARAMETERS, at::ScalarType dtype) {
  const ops::QuantizedWeight weight = weight_of(WEIGHT);
  ops::check_weight(weight);
  Tensor out = empty({indices.numel(), shape.back()}, data.options().dtype(dtype));
  ops::quantized_embedding(gpu_of(out), operand_of(indices), weight, operand_of(out));
  return out;
}

Tensor traced_embedding(const Tensor& indices, const Tensor& data, TensorList /*scales*/,
                        std::string_view /*format*/, IntArrayRef shape, int64_t /*group*/,
                        at::ScalarType dtype) {
  TORCH_CHECK(shape.size() == 2, "the weight must be a matrix");
  return data.new_empty_symint({indices.sym_numel(), shape[1]}, data.options().dtype(dtype));
}

Tensor dequantize(WEIGHT_PARAMETERS, at::ScalarType dtype) {
  const ops::QuantizedWeight weight = weight_of(WEIGHT);
  ops::check_weight(weight);
  Tensor out = empty(shape, data.options().dtype(dtype));
  ops::dequantize(gpu_of(out), weight, operand_of(out));
  return out;
}

Tensor traced_weight(const Tensor& data, TensorList /*scales*/, std::string_view /*format*/,
                     IntArrayRef shape, int64_t /*group*/, at::ScalarType dtype) {
  return data.new_empty(shape, data.options().dtype(dtype));
}

template <class Product>
void define_product(torch::Library& library, const char* other) {
  const char* name = Product::kName;
  library.def(
      concat(name, "(Tensor self, " WEIGHT_SCHEMA ", ", other, ", bool transposed=False) -> Tensor")
          .c_str());
  library.impl(name, torch::dispatch(DispatchKey::Meta, traced_product<Product>));
  library.impl(name, torch::dispatch(DispatchKey::Autograd, with_gradient<Product>));
  library.impl(name, torch::dispatch(DispatchKey::AutocastPrivateUse1, under_autocast<Product>));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(pumice, library) {
  define_product<Linear>(library, "Tensor? bias=None");
  define_product<Grouped>(library, "Tensor offs");
  define_product<Gathered>(library, "Tensor indices");
  library.def("quantized_embedding(Tensor indices, " WEIGHT_SCHEMA ", ScalarType dtype) -> Tensor");
  library.impl("quantized_embedding", torch::dispatch(DispatchKey::Meta, traced_embedding));
  library.def("dequantize(" WEIGHT_SCHEMA ", ScalarType dtype) -> Tensor");
  library.impl("dequantize", torch::dispatch(DispatchKey::Meta, traced_weight));
}

TORCH_LIBRARY_IMPL(pumice, PrivateUse1, library) {
  add_kernel(library, Linear::kName, multiply<Linear>);
  add_kernel(library, Grouped::kName, multiply<Grouped>);
  add_kernel(library, Gathered::kName, multiply<Gathered>);
  add_kernel(library, "pumice::quantized_embedding", embedding);
  add_kernel(library, "pumice::dequantize", dequantize);
}

}  // namespace pumice::aten
