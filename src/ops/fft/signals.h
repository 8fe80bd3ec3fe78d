// A batch of one-dimensional transforms, and how its kernels find their elements. signals.glsl is
// its other half.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::fft {

// How memory holds a sequence of n complex numbers.
enum class Form : uint8_t {
  kComplex,
  kReal,       // only the real parts
  kHermitian,  // only the first n / 2 + 1, as the spectrum of a real signal needs
  kPairs,      // as 2 n reals: a real signal, taken as a complex one of half the length
  kFolded,     // the spectrum of such pairs, as the n + 1 frequencies of their real signal
};

// The sequences lie along the view's last dimension.
struct Signals {
  View view;
  Form form = Form::kComplex;
  bool is_conjugated = false;
};

// dst = scale * DFT(src). Every kernel is a forward one: an inverse conjugates both sides.
struct Transform {
  Signals src;
  Signals dst;
  int64_t length;
  double scale = 1;

  // If not 0, this is the first step of a four-step transform of so many points. Result k of the
  // signal at index j of the last batch dimension is multiplied by that root of unity to the j k.
  int64_t twiddle_order = 0;

  DType dtype() const { return computed_as(complex_of(src.view.dtype)); }
  int64_t signals() const { return src.view.count() / src.view.sizes.back(); }
};

// On each side: whether neighbours in memory belong to different signals, as in the columns of a
// matrix. Neighbouring threads then take different signals too, so that their accesses coalesce.
struct Interleaving {
  bool src = false;
  bool dst = false;
};

// The loops over a transform's signals.
class Batch {
 public:
  explicit Batch(const Transform& transform);

  Interleaving interleaving() const { return interleaving_; }

  // Binds all that signals.glsl needs.
  void bind(Launch& launch) const;

 private:
  const Transform& transform_;
  Dims sizes_;
  Dims src_strides_;
  Dims dst_strides_;
  Dims twiddle_strides_;
  Interleaving interleaving_;
};

// Scratch in the memory order of `like`, and of its sizes but for the last, which is `length`.
class Temporary {
 public:
  Temporary(Device& device, DType dtype, const View& like, int64_t length);

  const View& view() const { return view_; }

 private:
  Scratch scratch_;
  View view_;
};

}  // namespace pumice::ops::fft
