// The strided view that every operator works on.
#pragma once

#include "gpu/launch/launch.h"
#include "ops/core/dims.h"

namespace pumice::ops {

using gpu::Device;
using gpu::Launch;

// Owns nothing. Strides count elements, and are never negative.
struct View {
  gpu::Pointer data;
  DType dtype = DType::kFloat32;
  Dims sizes;
  Dims strides;

  static View contiguous(gpu::Pointer data, DType dtype, const Dims& sizes);

  int rank() const { return sizes.size(); }
  int64_t count() const { return sizes.product(); }
  bool is_contiguous() const;

  // Whether both address the same element at every index.
  bool is_same_as(const View& other) const;

  // Whether `dim` can be read in aligned vectors of `length` elements: it has stride 1, and the
  // start and every other stride are multiples of `length`. The last vector may overhang the
  // dimension.
  bool has_aligned_vectors(int dim, int64_t length) const;

  // The same, and none overhangs.
  bool has_whole_vectors(int dim, int64_t length) const {
    return sizes[dim] % length == 0 && has_aligned_vectors(dim, length);
  }

  // Whether a stride of 0 makes several indices address one element.
  bool is_expanded() const;

  // The memory from the first element to the last, for Launch::read and its kin.
  operator gpu::Array() const;

  View as(DType same_width) const;
  View as_bits() const { return as(bits_of(dtype)); }

  // Of a complex view: both parts along a new last dimension, or one of them.
  View as_real() const;
  View real_part() const { return as_real().selected(rank(), 0); }
  View imaginary_part() const { return as_real().selected(rank(), 1); }

  // Undoes as_real(). Empty unless each pair of parts is adjacent and aligned.
  std::optional<View> as_complex() const;

  View broadcast_to(const Dims& wanted) const;
  View narrowed(int dim, int64_t start, int64_t length) const;
  View selected(int dim, int64_t index) const;
  View transposed(int first, int second) const;
  View unsqueezed(int dim) const;
};

// A contiguous temporary. It may be destroyed as soon as the work that uses it is queued.
class Scratch {
 public:
  Scratch(Device& device, DType dtype, const Dims& sizes)
      : buffer_(device.memory().allocate(sizes.product() * bytes_of(dtype))),
        view_(View::contiguous(buffer_.pointer(), dtype, sizes)) {}

  const View& view() const { return view_; }

 private:
  gpu::Buffer buffer_;
  View view_;
};

// The most elements that one memory access moves.
constexpr int64_t max_vector_width(DType dtype) { return 16 / bytes_of(dtype); }

// Whether `out` is `input`, which has some elements, with other sizes in its last `axes` dimensions
// at most. Before those come the channels, and perhaps a batch.
bool is_resized(const View& input, const View& out, int axes);

// PyTorch lets a 0-dim tensor have a dimension 0.
inline View at_least_1d(const View& view) { return view.rank() > 0 ? view : view.unsqueezed(0); }

}  // namespace pumice::ops
