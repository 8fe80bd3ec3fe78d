#include "ops/reduction/histogram/histogram.h"

#include <cmath>
#include <limits>

#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::ops {
namespace {

// The bin of `a` among `d` bins from `b` to `c`, or -1 outside them. Rounding may have made `b` and
// `c` equal.
constexpr ElementwiseOp kBinNumber{"bin_number", 4,
                                   "a >= b && a <= c ? (b == c ? math_trunc_divide(d, T(2)) "
                                   ": min(math_trunc_divide((a - b) * d, c - b), d - 1)) : T(-1)",
                                   ElementwiseOp::kNumber};

// Up to these sizes, one workgroup finishes before the dispatches of a scatter would.
constexpr int64_t kMaxSharedBins = 2048;
constexpr int64_t kMaxSharedElements = 32768;

DType widened(DType dtype) { return is_float(dtype) ? computed_as(dtype) : DType::kInt64; }

void count_in_shared_memory(Device& device, const View& in, double low, double high,
                            const View& out) {
  const LoopNest nest({&in, 1});
  Launch(device, "ops/reduction/histogram/histogram.comp")
      .compute_in(widened(in.dtype))
      .define_text("BIN_NUMBER", kBinNumber.expression)
      .define("MAX_BINS", kMaxSharedBins)
      .define("COMPARES_INPUT", 1)
      .read("src", in)
      .allow_fusion()
      .write("dst", out)
      .set_indices("src_strides", nest.strides(0))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .set_index("dst_stride", out.strides[0])
      .set_index("bins", out.count())
      .set_value("low", low)
      .set_value("high", high)
      .run_groups(1);
}

// Counts are int32 where they fit, because every device has 32-bit atomics.
void count_by_scatter(Device& device, const View& in, double low, double high, const View& out) {
  const bool is_narrow = in.count() <= std::numeric_limits<int32_t>::max();
  const Scratch numbers(device, DType::kInt64, in.sizes);
  const Scratch counts(device, is_narrow ? DType::kInt32 : DType::kInt64, out.sizes);
  elementwise(device, kBinNumber, widened(in.dtype),
              {in, Scalar(low), Scalar(high), Scalar(out.count())}, numbers.view());
  fill(device, counts.view(), 0);
  Selection selection = Selection::of_slices(out.sizes, {{numbers.view(), 0}});
  selection.skipped = -1;
  scatter(device, counts.view(), selection, 1, {.combine = Combine::kSum});
  copy(device, counts.view(), out);
}

}  // namespace

void histogram(Device& device, const View& in, double low, double high, const View& out) {
  expect(out.rank() == 1 && out.count() > 0, "a histogram needs at least one bin");
  expect(std::isfinite(low) && std::isfinite(high) && low < high,
         "a histogram's range must be finite, and its max larger than its min");
  if (in.count() == 0) return fill(device, out, 0);
  const bool is_small = out.count() <= kMaxSharedBins && in.count() <= kMaxSharedElements;
  (is_small ? count_in_shared_memory : count_by_scatter)(device, in, low, high, out);
}

}  // namespace pumice::ops
