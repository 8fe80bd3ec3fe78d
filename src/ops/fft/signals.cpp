#include "ops/fft/signals.h"

#include "ops/core/layout.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops::fft {
namespace {

// Fewer loops are padded to this many, so that ranks share a variant.
constexpr int kMinLoops = 3;

View first_elements(const View& view) { return view.selected(view.rank() - 1, 0); }

bool interleaves(int64_t size, int64_t stride, const View& signals) {
  return size > 1 && stride != 0 && stride < signals.strides.back();
}

bool has_interleaving_dim(const View& view) {
  for (int dim = 0; dim < view.rank() - 1; ++dim) {
    if (interleaves(view.sizes[dim], view.strides[dim], view)) return true;
  }
  return false;
}

Dims with_last(Dims sizes, int64_t last) {
  sizes.back() = last;
  return sizes;
}

}  // namespace

Batch::Batch(const Transform& transform) : transform_(transform) {
  const View& src = transform.src.view;
  const View& dst = transform.dst.view;
  View twiddle_index = first_elements(dst);
  twiddle_index.strides = Dims::filled(twiddle_index.rank(), 0);
  if (transform.twiddle_order != 0) twiddle_index.strides.back() = 1;

  // The loops follow the first view.
  const bool follows_dst = has_interleaving_dim(dst);
  const LoopNest nest(std::array{first_elements(follows_dst ? dst : src),
                                 first_elements(follows_dst ? src : dst), twiddle_index});
  sizes_ = nest.sizes();
  src_strides_ = nest.strides(follows_dst ? 1 : 0);
  dst_strides_ = nest.strides(follows_dst ? 0 : 1);
  twiddle_strides_ = nest.strides(2);
  interleaving_ = {.src = interleaves(sizes_[0], src_strides_[0], src),
                   .dst = interleaves(sizes_[0], dst_strides_[0], dst)};
  while (sizes_.size() < kMinLoops) {
    sizes_.push_back(1);
    for (Dims* strides : {&src_strides_, &dst_strides_, &twiddle_strides_}) strides->push_back(0);
  }
}

void Batch::bind(Launch& launch) const {
  const Signals& src = transform_.src;
  const Signals& dst = transform_.dst;
  const double scale = transform_.scale;
  launch.allow_complex()
      .compute_in(transform_.dtype())
      .define("SRC_FORM", static_cast<int64_t>(src.form))
      .define("DST_FORM", static_cast<int64_t>(dst.form))
      .define("IS_TWIDDLED", transform_.twiddle_order != 0)
      .set_value("dst_scales", Scalar::complex(scale, dst.is_conjugated ? -scale : scale))
      .read("src", src.view)
      .write("dst", dst.view)
      .set_float("src_sign", src.is_conjugated ? -1 : 1)
      .set_int("signal_length", transform_.length)
      .set_index("signals", sizes_.product())
      .set_index("src_stride", src.view.strides.back())
      .set_index("dst_stride", dst.view.strides.back())
      .set_divisors("sizes", sizes_)
      .set_indices("src_strides", src_strides_)
      .set_indices("dst_strides", dst_strides_);
  if (transform_.twiddle_order != 0) launch.set_indices("twiddle_strides", twiddle_strides_);
}

Temporary::Temporary(Device& device, DType dtype, const View& like, int64_t length)
    : scratch_(device, dtype, with_last(like.sizes, length)),
      view_(dense(scratch_.view().data, dtype, scratch_.view().sizes, order_of(like))) {}

}  // namespace pumice::ops::fft
