#include "ops/data_movement/im2col/im2col.h"

namespace pumice::ops {
namespace {

// The number of windows along x, then along y.
Dims window_counts(const View& image, const Windows& windows) {
  Dims counts;
  for (const int dim : {1, 0}) {
    const int64_t extent = (windows.sizes[dim] - 1) * windows.dilations[dim] + 1;
    const int64_t padded = image.sizes[2 + dim] + 2 * windows.padding[dim];
    counts.push_back((padded - extent) / windows.strides[dim] + 1);
  }
  return counts;
}

// Binds the geometry, x first, and dispatches a thread for each element of `loops`. The caller
// binds the buffers.
void run(Launch& launch, const View& image, const Windows& windows, const View& columns,
         const Dims& loops) {
  const Dims counts = window_counts(image, windows);
  const int64_t next_window = columns.strides[2];
  const int64_t next_tap = columns.strides[1];
  // No shader reads `padded_sides`: it is there to make index_t wide enough.
  launch.set_indices("image_sides", Dims{image.sizes[3], image.sizes[2]})
      .set_indices("padded_sides", Dims{image.sizes[3] + 2 * windows.padding[1],
                                        image.sizes[2] + 2 * windows.padding[0]})
      .set_indices("image_strides", image.strides.reversed())
      .set_indices("window_counts", counts)
      .set_indices("column_strides", Dims{next_window, next_window * counts[0],
                                          next_tap * windows.sizes.product(), columns.strides[0]})
      .set_index("tap_stride", next_tap)
      .set_indices("kernel_size", windows.sizes.reversed())
      .set_divisors("strides", windows.strides.reversed())
      .set_indices("padding", windows.padding.reversed())
      .set_indices("dilations", windows.dilations.reversed())
      .set_divisors("loops", loops)
      .run_threads(loops.product());
}

}  // namespace

void im2col(Device& device, const View& image, const Windows& windows, const View& columns) {
  Dims loops = window_counts(image, windows);
  loops.append(Dims{image.sizes[1], image.sizes[0]});
  const DType bits = bits_of(image.dtype);
  Launch launch(device, "ops/data_movement/im2col/im2col.comp");
  launch.label("unfold")
      .allow_complex()
      .read("image", image.as(bits))
      .write("columns", columns.as(bits));
  run(launch, image, windows, columns, loops);
}

void col2im(Device& device, const View& columns, const Windows& windows, const View& image) {
  Launch launch(device, "ops/data_movement/im2col/col2im.comp");
  launch.label("fold").allow_complex().read("columns", columns).write("image", image);
  run(launch, image, windows, columns, image.sizes.reversed());
}

}  // namespace pumice::ops
