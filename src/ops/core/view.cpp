#include "ops/core/view.h"

namespace pumice::ops {

View View::contiguous(gpu::Pointer data, DType dtype, const Dims& sizes) {
  View view{data, dtype, sizes, sizes};
  int64_t stride = 1;
  for (int dim = view.rank() - 1; dim >= 0; --dim) {
    view.strides[dim] = stride;
    stride *= sizes[dim];
  }
  return view;
}

bool View::is_contiguous() const {
  int64_t stride = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    if (sizes[dim] > 1 && strides[dim] != stride) return count() == 0;
    stride *= sizes[dim];
  }
  return true;
}

bool View::is_same_as(const View& other) const {
  if (data != other.data || dtype != other.dtype || sizes != other.sizes) return false;
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  }
  return true;
}

bool View::is_expanded() const {
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] == 0) return true;
  }
  return false;
}

bool View::has_aligned_vectors(int dim, int64_t length) const {
  if (strides[dim] != 1 || data.offset() % (length * bytes_of(dtype)) != 0) return false;
  for (int other = 0; other < rank(); ++other) {
    if (other != dim && sizes[other] > 1 && strides[other] % length != 0) return false;
  }
  return true;
}

View::operator gpu::Array() const {
  int64_t last = 0;
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] == 0) return {{data, 0}, dtype};
    last += (sizes[dim] - 1) * strides[dim];
  }
  return {{data, (last + 1) * bytes_of(dtype)}, dtype};
}

View View::as(DType same_width) const { return {data, same_width, sizes, strides}; }

View View::as_real() const {
  View view = as(real_of(dtype));
  for (int64_t& stride : view.strides) stride *= 2;
  view.sizes.push_back(2);
  view.strides.push_back(1);
  return view;
}

std::optional<View> View::as_complex() const {
  if (rank() == 0 || sizes.back() != 2 || real_of(complex_of(dtype)) != dtype) return std::nullopt;
  if (count() > 0 && !has_aligned_vectors(rank() - 1, 2)) return std::nullopt;
  View view = selected(rank() - 1, 0).as(complex_of(dtype));
  for (int64_t& stride : view.strides) stride /= 2;
  return view;
}

View View::broadcast_to(const Dims& wanted) const {
  const int added = wanted.size() - rank();
  if (added < 0) fail("cannot broadcast ", rank(), " dimensions to ", wanted.size());
  View view{data, dtype, wanted, Dims::filled(wanted.size(), 0)};
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] == wanted[added + dim]) {
      view.strides[added + dim] = strides[dim];
    } else if (sizes[dim] != 1) {
      fail("cannot broadcast a size of ", sizes[dim], " to ", wanted[added + dim]);
    }
  }
  return view;
}

View View::narrowed(int dim, int64_t start, int64_t length) const {
  View view = *this;
  view.data = data + start * strides[dim] * bytes_of(dtype);
  view.sizes[dim] = length;
  return view;
}

View View::selected(int dim, int64_t index) const {
  View view = narrowed(dim, index, 1);
  view.sizes.erase(dim);
  view.strides.erase(dim);
  return view;
}

View View::transposed(int first, int second) const {
  View view = *this;
  std::swap(view.sizes[first], view.sizes[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

View View::unsqueezed(int dim) const {
  View view = *this;
  view.sizes.insert(dim, 1);
  view.strides.insert(dim, 0);
  return view;
}

bool is_resized(const View& input, const View& out, int axes) {
  const int others = input.rank() - axes;
  return (others == 1 || others == 2) && out.rank() == input.rank() && out.dtype == input.dtype &&
         input.count() > 0 &&
         std::equal(input.sizes.begin(), input.sizes.begin() + others, out.sizes.begin());
}

}  // namespace pumice::ops
