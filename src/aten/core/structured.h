// Registers the functional, out= and in-place forms of a structured operator at once. ATen's own
// `meta` function checks the arguments and shapes the outputs; the body only fills them.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/TensorMeta.h>
#include <torch/version.h>

#include <array>

#include "aten/core/kernel.h"

// Named tensors left PyTorch's signatures in 2.13.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
#define PUMICE_NAMES_PARAMETER , at::DimnameList names
#define PUMICE_NAMES_ARGUMENT , names
#else
#define PUMICE_NAMES_PARAMETER
#define PUMICE_NAMES_ARGUMENT
#endif

namespace pumice::aten {

struct Overloads {
  const char* functional;
  const char* out;
  const char* in_place = nullptr;
};

namespace structured {

enum class Form : uint8_t { kFunctional, kOut, kInPlace };

// Allocates, resizes or checks `output`, as the form requires.
void set_output(Form form, Tensor& output, IntArrayRef sizes, IntArrayRef strides,
                const at::TensorOptions& options);

template <class Meta, size_t kCount>
class Call final : public Meta {
 public:
  static constexpr bool kIsIterator = std::is_base_of_v<at::TensorIteratorBase, Meta>;

  Call(Form form, std::array<Tensor, kCount> outputs) : outputs(std::move(outputs)), form_(form) {}

  const Tensor& maybe_get_output(int64_t index) override { return outputs[index]; }

  // Kernels write through any strides, so the strides asked for are only ever a preference.
  void set_output_strided(int64_t index, IntArrayRef sizes, IntArrayRef strides,
                          at::TensorOptions options PUMICE_NAMES_PARAMETER) override {
    set_output_raw_strided(index, sizes, strides, options PUMICE_NAMES_ARGUMENT);
  }

  void set_output_raw_strided(int64_t index, IntArrayRef sizes, IntArrayRef strides,
                              at::TensorOptions options PUMICE_NAMES_PARAMETER) override {
    set_output(form_, outputs[index], sizes, strides, options);
    if constexpr (kIsIterator) {
      Meta::set_output_raw_strided(index, sizes, strides, options PUMICE_NAMES_ARGUMENT);
    }
  }

  std::array<Tensor, kCount> outputs;

 private:
  Form form_;
};

// The type in which the dispatcher passes an argument of a meta function, and the way back.
template <class Type>
struct Argument {
  using Dispatched = Type;
  static Type for_meta(Type value) { return value; }
};

template <>
struct Argument<at::OptionalTensorRef> {
  using Dispatched = const std::optional<Tensor>&;
  static at::OptionalTensorRef for_meta(Dispatched value) {
    return value ? at::OptionalTensorRef(*value) : at::OptionalTensorRef();
  }
};

template <>
struct Argument<at::OptionalScalarRef> {
  using Dispatched = const std::optional<at::Scalar>&;
  static at::OptionalScalarRef for_meta(Dispatched value) {
    return value ? at::OptionalScalarRef(*value) : at::OptionalScalarRef();
  }
};

template <class Type>
using Dispatched = typename Argument<Type>::Dispatched;

template <class Meta, size_t kCount, class Body, class... Types>
struct Runner {
  std::array<Tensor, kCount> operator()(Form form, std::array<Tensor, kCount> outputs,
                                        Dispatched<Types>... arguments) const {
    Call<Meta, kCount> call(form, std::move(outputs));
    call.meta(Argument<Types>::for_meta(arguments)...);
    if constexpr (call.kIsIterator) {
      body(static_cast<at::TensorIteratorBase&>(call), arguments...);
    } else {
      std::apply([&](const auto&... each) { body(arguments..., each...); }, call.outputs);
    }
    return std::move(call.outputs);
  }

  Body body;
};

template <class Run, class First, class... Rest>
void add_in_place(torch::Library& library, const char* name, const Run& run) {
  if constexpr (std::is_same_v<First, const Tensor&>) {
    add_kernel(library, name, [run](Tensor& self, Rest... rest) -> Tensor& {
      run(Form::kInPlace, {self}, self, rest...);
      return self;
    });
  }
}

template <size_t>
using Output = Tensor&;

template <class Run, class... Types, size_t... kEach>
void add_several(torch::Library& library, Overloads names, const Run& run,
                 std::index_sequence<kEach...> /*each*/) {
  add_kernel(library, names.functional, [run](Types... arguments) {
    auto outputs = run(Form::kFunctional, {}, arguments...);
    return std::tuple(std::move(outputs[kEach])...);
  });
  add_kernel(library, names.out, [run](Types... arguments, Output<kEach>... outputs) {
    run(Form::kOut, {outputs...}, arguments...);
    return std::tie(outputs...);
  });
}

template <size_t kCount, class Meta, class Result, class... Types, class Body>
void add(torch::Library& library, Overloads names, Result (Meta::* /*meta*/)(Types...), Body body) {
  const Runner<Meta, kCount, Body, Types...> run{body};
  if constexpr (kCount == 1) {
    add_kernel(library, names.functional, [run](Dispatched<Types>... arguments) -> Tensor {
      return std::move(run(Form::kFunctional, {}, arguments...)[0]);
    });
    add_kernel(library, names.out, [run](Dispatched<Types>... arguments, Tensor& out) -> Tensor& {
      run(Form::kOut, {out}, arguments...);
      return out;
    });
    if (names.in_place != nullptr) {
      add_in_place<decltype(run), Dispatched<Types>...>(library, names.in_place, run);
    }
  } else {
    add_several<decltype(run), Dispatched<Types>...>(library, names, run,
                                                     std::make_index_sequence<kCount>());
  }
}

}  // namespace structured

// `Meta` is a class of at::meta, with `kOutputs` outputs. If it is a TensorIterator, the body is
// called as body(iterator, arguments...); otherwise as body(arguments..., outputs...).
template <class Meta, size_t kOutputs = 1, class Body>
void add_structured(torch::Library& library, Overloads names, Body body) {
  structured::add<kOutputs>(library, names, &Meta::meta, body);
}

}  // namespace pumice::aten
