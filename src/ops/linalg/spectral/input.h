// The matrices that a spectral decomposition is given, and how kernels are set up for them.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::spectral {

struct Input {
  View view;                  // [batch, rows, columns]
  bool is_hermitian = false;  // then only the lower triangle is read
  bool is_conjugated = false;

  int64_t batch() const { return view.sizes[0]; }
  int64_t rows() const { return view.sizes[1]; }
  int64_t columns() const { return view.sizes[2]; }
};

// For input.glsl. It also sets the compute type.
inline void bind_input(Launch& launch, const Input& a) {
  launch.allow_complex()
      .compute_in(a.view.dtype)
      .define("IS_HERMITIAN", a.is_hermitian ? 1 : 0)
      .read("a", a.view)
      .set_indices("a_strides", a.view.strides)
      .set_int("is_conjugated", a.is_conjugated ? 1 : 0)
      .set_int("rows", a.rows())
      .set_int("columns", a.columns());
}

// Throws Unsupported unless the device can decompose matrices of this dtype.
inline void require_field(Device& device, DType dtype) {
  const DType real = real_of(dtype);
  if (real != DType::kFloat32 && real != DType::kFloat64) {
    fail<Unsupported>("a spectral decomposition does not take ", name_of(dtype));
  }
  device.require(dtype);
}

// Calls `work(part)` for consecutive parts of the batch, where `part(view)` narrows a view to one.
// This bounds scratch memory, which is many times a part's.
template <class Work>
void in_parts(const View& matrices, Work work) {
  constexpr int64_t kMaxElements = int64_t{1} << 23;
  const int64_t batch = matrices.sizes[0];
  const int64_t length = std::max<int64_t>(1, kMaxElements / matrices.sizes.from(1).product());
  for (int64_t first = 0; first < batch; first += length) {
    work(
        [&](const View& view) { return view.narrowed(0, first, std::min(length, batch - first)); });
  }
}

}  // namespace pumice::ops::spectral
