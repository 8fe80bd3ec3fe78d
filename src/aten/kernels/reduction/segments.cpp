// Operators on groups of elements: repeat_interleave, segment_reduce, bincount and histc.
#include <ATen/ops/cumsum.h>

#include <cmath>

#include "aten/core/iterator.h"
#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/kernels/indexing/selection.h"
#include "ops/reduction/histogram/histogram.h"
#include "ops/reduction/segments/segments.h"

namespace pumice::aten {
namespace {

using ops::Combine;

// Turns lengths of segments, along the last dimension, into their bounds by a prefix sum.
Tensor bounds_of(const Tensor& lengths) {
  at::DimVector sizes(lengths.sizes());
  ++sizes.back();
  Tensor bounds = empty(sizes, lengths.options().dtype(at::kLong));
  bounds.select(-1, 0).zero_();
  Tensor ends = bounds.slice(-1, 1);
  at::cumsum_out(ends, lengths, -1);
  return bounds;
}

Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> output_size) {
  TORCH_CHECK(repeats.dim() == 1, "repeat_interleave only accept 1D vector as repeat");
  TORCH_CHECK(is_index_type(repeats), "repeats has to be Long or Int tensor");
  if (repeats.numel() == 0) return empty({0}, repeats.options());
  const Tensor bounds = bounds_of(repeats);
  if (!output_size) {
    const Tensor least = repeats.min();
    output_size = bounds[-1].item<int64_t>();
    TORCH_CHECK(least.item<int64_t>() >= 0, "repeats can not be negative");
  }
  Tensor out = empty({*output_size}, repeats.options());
  ops::write_segment_ids(gpu_of(out), view_of(bounds), /*must_cover=*/true, view_of(out));
  return out;
}

// The arguments that segment_reduce and its gradient share, checked and made contiguous.
class Segments {
 public:
  Segments(const Tensor& data, std::string_view reduce, const std::optional<Tensor>& lengths,
           const std::optional<Tensor>& offsets, int64_t axis,
           const std::optional<at::Scalar>& initial)
      : data_(data.contiguous()), axis_(c10::maybe_wrap_dim(axis, data.dim())) {
    TORCH_CHECK_NOT_IMPLEMENTED(data.is_floating_point(),
                                "\"segment_reduce\" not implemented for '", data.scalar_type(),
                                "'");
    const bool has_offsets = is_given(offsets);
    TORCH_CHECK(has_offsets || is_given(lengths),
                "segment_reduce(): Either lengths or offsets must be defined.");
    const Tensor& given = has_offsets ? *offsets : *lengths;
    TORCH_CHECK(is_index_type(given), "segment_reduce(): lengths and offsets must be Long or Int");
    TORCH_CHECK(data.dim() > 0 && axis_ == given.dim() - 1 &&
                    given.sizes().slice(0, axis_) == data.sizes().slice(0, axis_),
                "segment_reduce(): Expected axis to be the last dimension of lengths or offsets, "
                "and their other dimensions to be those of data, but got ",
                given.sizes(), " for axis ", axis_, " of ", data.sizes());
    bounds_ = has_offsets ? given.contiguous() : bounds_of(given);
    TORCH_CHECK(bounds_.size(-1) > 0, "segment_reduce(): offsets must not be empty");
    reduction_ = {as_3d(data_), as_3d(bounds_).selected(2, 0), combine_called(reduce)};
    if (initial) reduction_.initial = initial->toDouble();
  }

  const ops::SegmentReduction& reduction() const { return reduction_; }

  at::DimVector result_sizes() const {
    at::DimVector sizes(data_.sizes());
    sizes[axis_] = bounds_.size(-1) - 1;
    return sizes;
  }

  // Views a contiguous tensor as 3-dim: the dimensions before the axis, the axis, and those after
  // it.
  ops::View as_3d(const Tensor& tensor) const {
    const ops::View view = view_of(tensor);
    return ops::View::contiguous(view.data, view.dtype,
                                 {dims_of(tensor.sizes().slice(0, axis_)).product(),
                                  view.sizes[axis_], view.sizes.from(axis_ + 1).product()});
  }

 private:
  Tensor data_;
  Tensor bounds_;
  int64_t axis_;
  ops::SegmentReduction reduction_;
};

Tensor segment_reduce(const Tensor& data, std::string_view reduce,
                      const std::optional<Tensor>& lengths, const std::optional<Tensor>& indices,
                      const std::optional<Tensor>& offsets, int64_t axis, bool unsafe,
                      const std::optional<at::Scalar>& initial) {
  TORCH_CHECK(!indices, "segment_reduce(): indices based reduction is not supported yet.");
  const Segments segments(data, reduce, lengths, offsets, axis, initial);
  if (!unsafe && !offsets && lengths->numel() > 0) {
    TORCH_CHECK(lengths->min().item<int64_t>() >= 0, "lengths contains negative value!");
    TORCH_CHECK(lengths->sum(-1).eq(data.size(axis)).all().item<bool>(),
                "segment_reduce(): Expected all rows of lengths along axis to sum to "
                "data.size(lengths.dim()-1) when !unsafe.");
  }
  Tensor out = empty(segments.result_sizes(), data.options());
  ops::reduce_segments(gpu_of(data), segments.reduction(), segments.as_3d(out));
  return out;
}

Tensor segment_reduce_backward(const Tensor& gradient, const Tensor& result, const Tensor& data,
                               std::string_view reduce, const std::optional<Tensor>& lengths,
                               const std::optional<Tensor>& offsets, int64_t axis,
                               const std::optional<at::Scalar>& initial) {
  const Segments segments(data, reduce, lengths, offsets, axis, initial);
  const Tensor results = result.expand(segments.result_sizes()).contiguous();
  const Tensor gradients = gradient.expand(segments.result_sizes()).contiguous();
  Tensor out = empty(data.sizes(), data.options());
  ops::reduce_segments_backward(gpu_of(data), segments.reduction(), segments.as_3d(results),
                                segments.as_3d(gradients), segments.as_3d(out));
  return out;
}

// Counts are int32 where they fit, because every device has 32-bit atomics.
at::ScalarType type_to_count(const Tensor& items) {
  return items.numel() <= std::numeric_limits<int32_t>::max() ? at::kInt : at::kLong;
}

Tensor bincount(const Tensor& self, const std::optional<Tensor>& weights, int64_t minlength) {
  TORCH_CHECK(minlength >= 0, "minlength should be >= 0");
  TORCH_CHECK_NOT_IMPLEMENTED(at::isIntegralType(self.scalar_type(), /*includeBool=*/false),
                              "\"bincount\" not implemented for '", self.scalar_type(), "'");
  const auto counts = self.options().dtype(at::kLong);
  if (self.dim() == 1 && self.numel() == 0) return empty({minlength}, counts).zero_();
  TORCH_CHECK(self.dim() == 1 && self.min().item<int64_t>() >= 0,
              "bincount only supports 1-d non-negative integral inputs.");
  const bool is_weighted = is_given(weights);
  TORCH_CHECK(!is_weighted || weights->sizes() == self.sizes(),
              "weights should be 1-d and have the same length as input");
  const auto highest = self.max().item<int64_t>();
  TORCH_CHECK(highest < std::numeric_limits<int64_t>::max(), "maximum value of input overflowed");
  const at::ScalarType type = !is_weighted                           ? type_to_count(self)
                              : weights->scalar_type() == at::kFloat ? at::kFloat
                                                                     : at::kDouble;
  Tensor out = empty({std::max(highest + 1, minlength)}, counts.dtype(type)).zero_();
  const ops::View table = view_of(out);
  const ops::Selection bins = slices_at(table, 0, view_of(self));
  const ops::ScatterOptions sum{.combine = Combine::kSum, .is_ordered = wants_determinism()};
  if (is_weighted) {
    ops::scatter(gpu_of(out), table, bins, view_of(*weights), sum);
    return out;
  }
  ops::scatter(gpu_of(out), table, bins, 1, sum);
  return out.to(at::kLong);
}

std::pair<double, double> histogram_range(const Tensor& self, double low, double high) {
  if (low == high && self.numel() > 0) {
    low = self.min().item<double>();
    high = self.max().item<double>();
  }
  if (low == high) {
    --low;
    ++high;
  }
  TORCH_CHECK(std::isfinite(low) && std::isfinite(high), "torch.histc: range of [", low, ", ", high,
              "] is not finite");
  TORCH_CHECK(low < high, "torch.histc: max must be larger than min");
  return {low, high};
}

Tensor& histc_out(const Tensor& self, int64_t bins, const at::Scalar& min, const at::Scalar& max,
                  Tensor& out) {
  TORCH_CHECK(bins > 0, "torch.histc: bins must be > 0, but got ", bins);
  const auto [low, high] = histogram_range(self, min.toDouble(), max.toDouble());
  const Tensor input = self.is_alias_of(out) ? self.clone() : self;
  prepare_out(out, {bins}, {}, self.options());
  ops::histogram(gpu_of(self), view_of(input), low, high, view_of(out));
  return out;
}

Tensor histc(const Tensor& self, int64_t bins, const at::Scalar& min, const at::Scalar& max) {
  Tensor out = empty({0}, self.options());
  return histc_out(self, bins, min, max, out);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "repeat_interleave.Tensor", repeat_interleave);
  add_kernel(library, "segment_reduce", segment_reduce);
  add_kernel(library, "_segment_reduce_backward", segment_reduce_backward);
  add_kernel(library, "bincount", bincount);
  add_kernel(library, "histc", histc);
  add_kernel(library, "histc.out", histc_out);
}

}  // namespace pumice::aten
