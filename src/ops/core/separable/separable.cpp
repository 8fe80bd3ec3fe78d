#include "ops/core/separable/separable.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops::separable {
namespace {

// A thread's channels share its taps and weights.
constexpr int64_t kPlanarLanes = 4;
constexpr int64_t kMaxLanes = 8;

bool is_interleaved(const View& view) {
  return view.sizes[kChannel] > 1 && view.strides[kChannel] == 1;
}

bool batch_continues_channels(const View& view) {
  return view.sizes[kChannel] == 1 ||
         view.strides[kBatch] == view.strides[kChannel] * view.sizes[kChannel];
}

void merge_batch_into_channels(View& view) {
  if (view.sizes[kChannel] == 1) view.strides[kChannel] = view.strides[kBatch];
  view.sizes[kChannel] *= view.sizes[kBatch];
  view.sizes[kBatch] = 1;
}

int64_t lanes_for(const View& src) {
  const int64_t run = std::min(max_vector_width(src.dtype), kMaxLanes);
  if (src.has_whole_vectors(kChannel, run)) return run;
  return src.sizes[kChannel] > kPlanarLanes / 2 ? kPlanarLanes : 1;
}

}  // namespace

View width_first(const View& view) {
  View volumes = view;
  while (volumes.rank() <= kBatch) volumes = volumes.unsqueezed(2);
  return {volumes.data, volumes.dtype, volumes.sizes.reversed(), volumes.strides.reversed()};
}

View laid_out_like(const View& like, const Scratch& scratch) {
  View view = scratch.view();
  int64_t stride = 1;
  for (const int64_t dim : is_interleaved(like) ? Dims{kChannel, kX, kY, kZ, kBatch}
                                                : Dims{kX, kY, kZ, kChannel, kBatch}) {
    view.strides[dim] = stride;
    stride *= view.sizes[dim];
  }
  return view;
}

void run(Launch& launch, View src, View dst, const Work& work) {
  if (batch_continues_channels(src) && batch_continues_channels(dst)) {
    merge_batch_into_channels(src);
    merge_batch_into_channels(dst);
  }
  const int64_t lanes = lanes_for(src);
  Dims loops = dst.sizes;
  loops[kChannel] = divide_up(loops[kChannel], lanes);
  if (is_interleaved(dst)) std::rotate(loops.begin(), &loops[kChannel], &loops[kBatch]);

  launch
      .define_list("MAPPED_AXES", Dims{work.is_mapped[kX], work.is_mapped[kY], work.is_mapped[kZ]})
      .define("IN_FLIGHT", work.is_mapped[kX] ? work.taps_in_flight : 1)
      .define("LANES", lanes)
      .define("INTERLEAVED", is_interleaved(dst))
      .define("LOADS_RUNS", src.has_whole_vectors(kChannel, lanes))
      .define("STORES_RUNS", dst.has_whole_vectors(kChannel, lanes))
      .read("src", src)
      .write("dst", dst)
      .set_ints("src_sizes", std::span(src.sizes.begin(), kChannel))
      .set_ints("dst_sizes", std::span(dst.sizes.begin(), kChannel))
      .set_indices("src_strides", src.strides)
      .set_indices("dst_strides", dst.strides)
      .set_divisors("loops", loops)
      .set_index("channels", dst.sizes[kChannel])
      .arithmetic(dst.count() * work.taps_per_output)
      .run_threads(loops.product());
}

}  // namespace pumice::ops::separable
