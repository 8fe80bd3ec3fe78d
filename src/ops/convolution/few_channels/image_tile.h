// The tiles that the few-channel kernels stage. A tile is the same rectangle of several planes,
// where a plane is an image, or one depth of a volume. The window's depth is walked a tap at a
// time, so a tile has a halo only around its rows and columns.
#pragma once

#include "ops/convolution/cells.h"

namespace pumice::ops {

// Counted in cells.
struct TileShape {
  int64_t planes = 1;
  int64_t rows = 1;
  int64_t columns = 1;

  int64_t count() const { return planes * rows * columns; }

  // How many such tiles cover `whole`, along each axis.
  TileShape tiles_in(const TileShape& whole) const;
};

// The cells of a volume's outputs.
TileShape cells_of(const Cells& cells, const View& out);

// The tile of `count` cells that wastes least on halos and on the edges of `whole`. It is at least
// as large as `least`. All sizes but those of `whole` are powers of two.
TileShape choose_tile_shape(const Cells& cells, const TileShape& whole, const TileShape& least,
                            int64_t count);

// Binds what tile_grid.glsl needs.
void bind_tile_grid(Launch& launch, const Cells& cells, const TileShape& tile, const View& out);

// One tile of a volume's channels, as it lies in shared memory.
struct ImageTile {
  int64_t planes;
  int64_t rows;
  int64_t columns;
  int64_t row_pitch;
  int64_t plane_pitch;
  int64_t channels;  // `width` times a power of two
  int64_t width;     // the channels of a pixel that one thread stages

  int64_t elements() const { return planes * plane_pitch * channels; }

  // The elements that each thread holds on their way to shared memory.
  int64_t elements_per_thread(int64_t threads) const;

  // Binds `images` under that name, and what image_tile.glsl needs.
  void bind(Launch& launch, const char* name, const View& images, int64_t groups) const;
};

// The most channels that one access to a group of the images can move. It divides `multiple`.
int64_t widest_channel_vector(const View& images, int64_t groups, int64_t multiple);

}  // namespace pumice::ops
