// Adapters for the operators of the reduction table: sum, mean, max, argmax, var, norms and others.
#include "ops/reduction/reduce/reduce.h"

#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/all_meta.h>
#include <ATen/ops/amax_meta.h>
#include <ATen/ops/amin_meta.h>
#include <ATen/ops/aminmax_meta.h>
#include <ATen/ops/any_meta.h>
#include <ATen/ops/argmax_meta.h>
#include <ATen/ops/argmin_meta.h>
#include <ATen/ops/hash_tensor_meta.h>
#include <ATen/ops/linalg_vector_norm_meta.h>
#include <ATen/ops/max_meta.h>
#include <ATen/ops/mean_meta.h>
#include <ATen/ops/min_meta.h>
#include <ATen/ops/norm_meta.h>
#include <ATen/ops/prod_meta.h>
#include <ATen/ops/sum_meta.h>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using at::OptionalIntArrayRef;
using at::ScalarType;
using ops::DimSet;
using OptionalScalar = std::optional<at::Scalar>;

constexpr DimSet kEveryDim(~uint64_t{0});

// Naming no dimension means all of them.
DimSet dim_set(const Tensor& self, OptionalIntArrayRef dims) {
  return dims && !dims->empty() ? at::dim_list_to_bitset(dims, self.dim()) : kEveryDim;
}

DimSet dim_set(const Tensor& self, IntArrayRef dims) {
  return dim_set(self, OptionalIntArrayRef(dims));
}
DimSet dim_set(const Tensor& self, int64_t dim) { return dim_set(self, IntArrayRef(dim)); }

DimSet dim_set(const Tensor& self, std::optional<int64_t> dim) {
  return dim ? dim_set(self, *dim) : kEveryDim;
}

at::DimVector reduced_shape(const Tensor& self, DimSet dims, bool keepdim) {
  at::DimVector shape;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!dims[dim] || keepdim) shape.push_back(dims[dim] ? 1 : self.size(dim));
  }
  return shape;
}

// Runs one operator of the reduction table on tensors.
class Reducer {
 public:
  explicit Reducer(std::string_view op_name) : op_(&ops::reduction(op_name)) {}

  const char* name() const { return op_->name.text(); }

  void operator()(ScalarType dtype, const Tensor& self, DimSet dims, const Tensor& out,
                  const std::optional<Tensor>& second = {}, double correction = 0) const {
    ops::reduce(gpu_of(out), *op_, dtype_of(dtype), view_of(self), dims,
                {view_of(out), view_of(second)}, correction);
  }

 private:
  const ops::Reduction* op_;
};

// The meta function has already turned any dtype= argument into the output's dtype.
auto in_output_dtype(std::string_view op_name) {
  return [reduce = Reducer(op_name)](const Tensor& self, auto dims, bool /*keepdim*/,
                                     std::optional<ScalarType> /*dtype*/, const Tensor& out) {
    reduce(out.scalar_type(), self, dim_set(self, dims), out);
  };
}

auto in_input_dtype(std::string_view op_name) {
  return [reduce = Reducer(op_name)](const Tensor& self, auto dims, bool /*keepdim*/,
                                     const Tensor& out) {
    reduce(self.scalar_type(), self, dim_set(self, dims), out);
  };
}

auto with_indices(std::string_view op_name) {
  return [reduce = Reducer(op_name)](const Tensor& self, int64_t dim, bool /*keepdim*/,
                                     const Tensor& values, const Tensor& indices) {
    reduce(self.scalar_type(), self, dim_set(self, dim), indices, values);
  };
}

// The three forms of `all` and `any`, for which an empty list does mean no dimension.
class Logical {
 public:
  explicit Logical(std::string_view op_name) : reduce_(op_name) {}

  void operator()(const Tensor& self, const Tensor& out) const {
    reduce_(at::kBool, self, kEveryDim, out);
  }
  void operator()(const Tensor& self, int64_t dim, bool /*keepdim*/, const Tensor& out) const {
    reduce_(at::kBool, self, dim_set(self, dim), out);
  }
  void operator()(const Tensor& self, OptionalIntArrayRef dims, bool /*keepdim*/,
                  const Tensor& out) const {
    reduce_(at::kBool, self, at::dim_list_to_bitset(dims, self.dim()), out);
  }

 private:
  Reducer reduce_;
};

void aminmax(const Tensor& self, std::optional<int64_t> dim, bool /*keepdim*/, const Tensor& min,
             const Tensor& max) {
  static const Reducer lowest("amin");
  static const Reducer highest("amax");
  lowest(self.scalar_type(), self, dim_set(self, dim), min);
  highest(self.scalar_type(), self, dim_set(self, dim), max);
}

ScalarType sum_dtype(const Tensor& self) {
  const bool is_integral = at::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  return is_integral ? at::kLong : self.scalar_type();
}

Tensor product_of_all(const Tensor& self, std::optional<ScalarType> dtype) {
  static const Reducer reduce("prod");
  Tensor out = empty({}, self.options().dtype(dtype.value_or(sum_dtype(self))));
  reduce(out.scalar_type(), self, kEveryDim, out);
  return out;
}

Tensor& nansum_out(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                   std::optional<ScalarType> dtype, Tensor& out) {
  static const Reducer reduce("nansum");
  const DimSet dims = dim_set(self, dim);
  prepare_out(out, reduced_shape(self, dims, keepdim), {},
              self.options().dtype(dtype.value_or(out.scalar_type())));
  reduce(out.scalar_type(), self, dims, out);
  return out;
}

Tensor nansum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
              std::optional<ScalarType> dtype) {
  Tensor out = empty({0}, self.options().dtype(dtype.value_or(sum_dtype(self))));
  return nansum_out(self, dim, keepdim, dtype, out);
}

Tensor count_nonzero(const Tensor& self, IntArrayRef dim) {
  static const Reducer reduce("count_nonzero");
  const DimSet dims = dim_set(self, dim);
  Tensor out = empty(reduced_shape(self, dims, /*keepdim=*/false), self.options().dtype(at::kLong));
  reduce(at::kLong, self, dims, out);
  return out;
}

// The exclusive or of the elements, each widened to 64 bits.
void hash_tensor(const Tensor& self, IntArrayRef dim, bool /*keepdim*/, int64_t mode,
                 const Tensor& out) {
  static const Reducer reduce("xor");
  TORCH_CHECK(mode == 0, "Unknown hash_tensor mode: ", mode);
  if (self.is_complex()) fail<Unsupported>("hash_tensor has no kernel for complex numbers");
  const Tensor bits = self.is_floating_point() ? self.to(at::kDouble).view(at::kLong) : self;
  reduce(at::kLong, bits, dim_set(self, dim), out);
}

void vector_norm(const Tensor& self, double power, DimSet dims, const Tensor& out) {
  // The norm of one element is its magnitude, even where a power of it would overflow.
  const bool is_single = self.numel() == out.numel() && power != 0;
  ops::reduce(gpu_of(out), ops::norm_reduction(is_single ? 1 : power), dtype_of(out.scalar_type()),
              view_of(self), dims, {view_of(out)}, power);
}

void add_norms(torch::Library& library) {
  add_structured<structured_linalg_vector_norm>(
      library, {"linalg_vector_norm", "linalg_vector_norm.out"},
      [](const Tensor& self, const at::Scalar& power, OptionalIntArrayRef dim, bool /*keepdim*/,
         std::optional<ScalarType> /*dtype*/,
         const Tensor& out) { vector_norm(self, power.toDouble(), dim_set(self, dim), out); });
  const auto norm = [](const Tensor& self, const OptionalScalar& power, IntArrayRef dim,
                       bool /*keepdim*/, const Tensor& out) {
    vector_norm(self, power.value_or(2).toDouble(), dim_set(self, dim), out);
  };
  add_structured<structured_norm_ScalarOpt_dim>(library, {"norm.ScalarOpt_dim", "norm.out"}, norm);
  add_structured<structured_norm_ScalarOpt_dim_dtype>(
      library, {"norm.ScalarOpt_dim_dtype", "norm.dtype_out"},
      [norm](const Tensor& self, const OptionalScalar& power, IntArrayRef dim, bool keepdim,
             ScalarType /*dtype*/, const Tensor& out) { norm(self, power, dim, keepdim, out); });
}

bool equal(const Tensor& self, const Tensor& other) {
  if (self.device() != other.device()) fail_mixed_devices(self.device(), other.device());
  return self.sizes() == other.sizes() && self.eq(other).all().item<bool>();
}

// max() and min() of a whole tensor.
void add_extreme_of_all(torch::Library& library, Overloads names, std::string_view op_name) {
  const auto run = [names, reduce = Reducer(op_name)](const Tensor& self, const Tensor& out) {
    TORCH_CHECK(self.numel() > 0, names.functional,
                "(): Expected reduction dim to be specified for input.numel() == 0. Specify the "
                "reduction dim with the 'dim' argument.");
    reduce(self.scalar_type(), self, kEveryDim, out);
  };
  add_kernel(library, names.functional, [run](const Tensor& self) {
    Tensor out = empty({}, self.options());
    run(self, out);
    return out;
  });
  add_kernel(library, names.out, [run](const Tensor& self, Tensor& out) -> Tensor& {
    prepare_out(out, {}, {}, self.options());
    run(self, out);
    return out;
  });
}

at::TensorOptions real_options(const Tensor& self) {
  return self.options().dtype(at::toRealValueType(self.scalar_type()));
}

void run_variance(const Reducer& reduce, const Tensor& self, DimSet dims,
                  const OptionalScalar& given_correction, const Tensor& out,
                  const std::optional<Tensor>& mean = {}) {
  TORCH_CHECK(self.is_floating_point() || self.is_complex(),
              "std and var only support floating point and complex dtypes");
  TORCH_CHECK(out.is_floating_point() || out.is_complex(), "result type ", self.scalar_type(),
              " can't be cast to the desired output type ", out.scalar_type());
  const double correction = given_correction.value_or(1).toDouble();
  const DType result = dtype_of(out.scalar_type());
  reduce(scalar_type_of(self.is_complex() ? complex_of(result) : result), self, dims, out, mean,
         correction);
  const int64_t samples = out.numel() > 0 ? self.numel() / out.numel() : 0;
  if (static_cast<double>(samples) <= correction) {
    TORCH_WARN(reduce.name(), mean ? "_mean" : "",
               "(): degrees of freedom is <= 0. Correction should be strictly less than the "
               "reduction factor (input numel divided by output numel).");
  }
}

void add_variance(torch::Library& library, Overloads names, const char* with_mean,
                  std::string_view op_name) {
  const Reducer reduce(op_name);
  add_kernel(library, names.functional,
             [reduce](const Tensor& self, OptionalIntArrayRef dim, const OptionalScalar& correction,
                      bool keepdim) {
               const DimSet dims = dim_set(self, dim);
               Tensor out = empty(reduced_shape(self, dims, keepdim), real_options(self));
               run_variance(reduce, self, dims, correction, out);
               return out;
             });
  add_kernel(library, names.out,
             [reduce](const Tensor& self, OptionalIntArrayRef dim, const OptionalScalar& correction,
                      bool keepdim, Tensor& out) -> Tensor& {
               const DimSet dims = dim_set(self, dim);
               prepare_out(out, reduced_shape(self, dims, keepdim), {},
                           self.options().dtype(out.dtype()));
               run_variance(reduce, self, dims, correction, out);
               return out;
             });
  add_kernel(library, with_mean,
             [reduce](const Tensor& self, OptionalIntArrayRef dim, const OptionalScalar& correction,
                      bool keepdim) {
               const DimSet dims = dim_set(self, dim);
               Tensor out = empty(reduced_shape(self, dims, keepdim), real_options(self));
               Tensor mean = empty(out.sizes(), self.options());
               run_variance(reduce, self, dims, correction, out, mean);
               return std::tuple(std::move(out), std::move(mean));
             });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured_sum_dim_IntList>(library, {"sum.dim_IntList", "sum.IntList_out"},
                                             in_output_dtype("sum"));
  add_structured<structured_mean_dim>(library, {"mean.dim", "mean.out"}, in_output_dtype("mean"));
  add_structured<structured_prod_dim_int>(library, {"prod.dim_int", "prod.int_out"},
                                          in_output_dtype("prod"));
  add_kernel(library, "prod", product_of_all);
  add_kernel(library, "nansum", nansum);
  add_kernel(library, "nansum.out", nansum_out);
  add_kernel(library, "count_nonzero.dim_IntList", count_nonzero);
  add_structured<structured_hash_tensor>(library, {"hash_tensor", "hash_tensor.out"}, hash_tensor);
  add_norms(library);

  add_structured<structured_amax>(library, {"amax", "amax.out"}, in_input_dtype("amax"));
  add_structured<structured_amin>(library, {"amin", "amin.out"}, in_input_dtype("amin"));
  add_structured<structured_aminmax, 2>(library, {"aminmax", "aminmax.out"}, aminmax);
  add_kernel(library, "_aminmax", [](const Tensor& self) { return self.aminmax(); });
  add_kernel(library, "_aminmax.dim", [](const Tensor& self, int64_t dim, bool keepdim) {
    return self.aminmax(dim, keepdim);
  });
  add_structured<structured_argmax>(library, {"argmax", "argmax.out"}, in_input_dtype("argmax"));
  add_structured<structured_argmin>(library, {"argmin", "argmin.out"}, in_input_dtype("argmin"));
  add_structured<structured_max_dim, 2>(library, {"max.dim", "max.dim_max"},
                                        with_indices("argmax"));
  add_structured<structured_min_dim, 2>(library, {"min.dim", "min.dim_min"},
                                        with_indices("argmin"));
  add_extreme_of_all(library, {"max", "max.unary_out"}, "amax");
  add_extreme_of_all(library, {"min", "min.unary_out"}, "amin");

  add_structured<structured_all>(library, {"all", "all.all_out"}, Logical("all"));
  add_structured<structured_all_dim>(library, {"all.dim", "all.out"}, Logical("all"));
  add_structured<structured_all_dims>(library, {"all.dims", "all.dims_out"}, Logical("all"));
  add_structured<structured_any>(library, {"any", "any.all_out"}, Logical("any"));
  add_structured<structured_any_dim>(library, {"any.dim", "any.out"}, Logical("any"));
  add_structured<structured_any_dims>(library, {"any.dims", "any.dims_out"}, Logical("any"));
  add_kernel(library, "equal", equal);

  add_variance(library, {"var.correction", "var.correction_out"}, "var_mean.correction", "var");
  add_variance(library, {"std.correction", "std.correction_out"}, "std_mean.correction", "std");
}

}  // namespace pumice::aten
