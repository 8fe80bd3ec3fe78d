#include "ops/core/separable_filter/separable.h"

#include "gpu/base/arithmetic.h"

namespace pumice::ops::separable {
namespace {

// A thread takes several channels, so that it computes their taps and weights only once.
constexpr int64_t kPlanarChannelsPerThread = 4;
constexpr int64_t kMaxChannelsPerThread = 8;

bool has_dense_channels(const View& view) {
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

int64_t channels_per_thread_for(const View& src) {
  const int64_t width = std::min(max_vector_width(src.dtype), kMaxChannelsPerThread);
  if (src.has_whole_vectors(kChannel, width)) return width;
  return src.sizes[kChannel] > kPlanarChannelsPerThread / 2 ? kPlanarChannelsPerThread : 1;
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
  for (const int64_t dim : has_dense_channels(like) ? Dims{kChannel, kX, kY, kZ, kBatch}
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
  const int64_t channels_per_thread = channels_per_thread_for(src);
  Dims loops = dst.sizes;
  loops[kChannel] = divide_up(loops[kChannel], channels_per_thread);
  if (has_dense_channels(dst)) std::rotate(loops.begin(), &loops[kChannel], &loops[kBatch]);

  launch
      .define_list("FILTERED_AXES",
                   Dims{work.is_filtered[kX], work.is_filtered[kY], work.is_filtered[kZ]})
      .define("TAPS_IN_FLIGHT", work.is_filtered[kX] ? work.taps_in_flight : 1)
      .define("CHANNELS_PER_THREAD", channels_per_thread)
      .define("CHANNELS_LAST", has_dense_channels(dst))
      .define("LOADS_VECTORS", src.has_whole_vectors(kChannel, channels_per_thread))
      .define("STORES_VECTORS", dst.has_whole_vectors(kChannel, channels_per_thread))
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
