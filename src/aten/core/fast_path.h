// Building a TensorIterator is a large part of a small operator's host time. The operators that
// models call most do without one when there is nothing to broadcast, promote or refuse.
#pragma once

#include <ATen/MemoryOverlap.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"

namespace pumice::aten {
namespace fast_path {

inline bool is_plain(const Tensor& tensor) {
  return tensor.is_privateuseone() && tensor.is_floating_point() &&
         tensor.is_non_overlapping_and_dense();
}

inline bool suits(const Tensor& /*self*/, const at::Scalar& scalar) {
  return !scalar.isBoolean() && !scalar.isComplex();
}

inline bool suits(const Tensor& self, const Tensor& other) {
  return other.is_privateuseone() && other.dtype() == self.dtype() &&
         other.sizes() == self.sizes() && other.strides() == self.strides();
}

inline void check_overlap(const Tensor& /*out*/, const at::Scalar& /*scalar*/) {}
inline void check_overlap(const Tensor& out, const Tensor& input) {
  at::assert_no_partial_overlap(out, input);
}

template <class Meta, class Signature = decltype(&Meta::meta)>
struct Skipping;

// Leaves the iterator empty where it takes the fast path.
template <class Meta, class... Rest>
struct Skipping<Meta, void (Meta::*)(const Tensor&, Rest...)> : Meta {
  void meta(const Tensor& self, Rest... rest) {
    const Tensor& out = this->maybe_get_output();
    if (!is_plain(self) || !(suits(self, rest) && ...) || (out.defined() && !suits(self, out))) {
      return Meta::meta(self, rest...);
    }
    if (out.defined()) {
      check_overlap(out, self);
      (check_overlap(out, rest), ...);
      return;
    }
    static_cast<at::impl::MetaBase&>(*this).set_output_raw_strided(
        0, self.sizes(), self.is_contiguous() ? IntArrayRef() : self.strides(), self.options());
  }

  void set_output_raw_strided(int64_t index, IntArrayRef sizes, IntArrayRef strides,
                              at::TensorOptions options PUMICE_NAMES_PARAMETER) override {
    if (this->ntensors() == 0) return;
    Meta::set_output_raw_strided(index, sizes, strides, options PUMICE_NAMES_ARGUMENT);
  }
};

}  // namespace fast_path

// Like add_structured with Elementwise(row). `Meta` must accept any floating-point tensors of one
// dtype and shape with any real scalars, and give a result of that dtype.
template <class Meta>
void add_with_fast_path(torch::Library& library, Overloads names, std::string_view row) {
  add_structured<fast_path::Skipping<Meta>>(
      library, names,
      [body = Elementwise(row)](at::TensorIteratorBase& iterator, const auto&... arguments) {
        if (iterator.ntensors() > 0) return body(iterator, arguments...);
        const Tensor& out = iterator.maybe_get_output();
        body.into(out, out.scalar_type(), arguments...);
      });
}

}  // namespace pumice::aten
