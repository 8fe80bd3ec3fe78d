#include "ops/fake_quantize/observer.h"

#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {

void observe(Device& device, const View& input, std::optional<int> channel_dim,
             const MovingAverageObserver& observer) {
  static const Reduction& lowest = reduction("amin");
  static const Reduction& highest = reduction("amax");
  if (!is_float(input.dtype)) fail("an observer takes floats, not ", name_of(input.dtype));
  if (observer.range.min >= observer.range.max) fail("`quant_min` must be less than `quant_max`.");
  const int64_t channels = channel_dim ? input.sizes[*channel_dim] : 1;
  const std::array kept = {observer.running_min, observer.running_max, observer.scale,
                           observer.zero_point};
  std::array<int64_t, kept.size()> strides{};
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i].sizes != Dims{channels}) {
      fail("an observer's extremes, scales and zero points must have ", channels,
           " elements each, not ", kept[i].count());
    }
    strides[i] = kept[i].strides[0];
  }
  if (input.count() == 0) return;

  const Scratch seen_min(device, DType::kFloat32, {channels});
  const Scratch seen_max(device, DType::kFloat32, {channels});
  const View whole = channel_dim ? input.transposed(0, *channel_dim) : input.unsqueezed(0);
  DimSet others;
  for (int dim = 1; dim < whole.rank(); ++dim) others.set(dim);
  reduce(device, lowest, input.dtype, whole, others, {seen_min.view()});
  reduce(device, highest, input.dtype, whole, others, {seen_max.view()});

  Launch(device, "ops/fake_quantize/observer.comp")
      .compute_in(DType::kFloat32)
      .define("IS_SYMMETRIC", observer.is_symmetric)
      .read("observes", observer.observes)
      .read("quantizes", observer.quantizes)
      .read("seen_min", seen_min.view())
      .read("seen_max", seen_max.view())
      .update("running_min", observer.running_min)
      .update("running_max", observer.running_max)
      .write("scales", observer.scale)
      .write("zero_points", observer.zero_point)
      .set_indices("strides", strides)
      .set_float("averaging_constant", static_cast<float>(observer.averaging_constant))
      .set_value("quant_min", observer.range.min)
      .set_value("quant_max", observer.range.max)
      .set_index("count", channels)
      .run_threads(channels);
}

}  // namespace pumice::ops
