// How the factorisations map matrices to threads. A team of threads keeps a tile in registers:
// either a whole small matrix, or a panel of a large one. tile.glsl is the other half.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::linalg {

struct Tile {
  int64_t team;       // threads; at least `width`, and like it a power of two
  int64_t rows = 1;   // of each thread
  int64_t width = 1;  // columns
};

// The tiles that fit a device's registers and shared memory.
class TileLimits {
 public:
  // Throws Unsupported unless the device can factor matrices of this dtype.
  TileLimits(Device& device, DType dtype);

  // What one thread may hold, and so the side of the largest square tile.
  int64_t elements() const { return elements_; }

  // Whether a team can hold so many rows. Taller matrices are factored a column at a time.
  bool holds(int64_t rows) const { return rows <= team_ * (elements_ / kMinWidth); }

  // The smallest tile for these rows, with as many of these columns as fit.
  Tile fit(int64_t rows, int64_t columns) const;

  // The same, at most `max_width` wide.
  Tile fit(int64_t rows, int64_t columns, int64_t max_width) const;

  // How many right-hand sides a thread may hold beside its row of a square tile.
  int64_t right_hand_sides(const Tile& tile, int64_t wanted) const;

  // A workgroup for each chunk of a column that no tile holds. A thread can read each one's result.
  struct Column {
    Tile tile;
    int64_t chunks;
  };
  Column divide_column(int64_t rows) const;

 private:
  static constexpr int64_t kMinWidth = 4;

  int64_t elements_;
  int64_t team_;
  int64_t subgroup_;
};

// A launch in which each team takes one chunk of one matrix.
class TeamLaunch : public Launch {
 public:
  TeamLaunch(Device& device, gpu::Name shader, DType dtype, const Tile& tile);

  // Each task takes `steps` passes over its tile.
  void run(int64_t batches, int64_t chunks, int64_t steps);

 private:
  Tile tile_;
  DType dtype_;
};

}  // namespace pumice::ops::linalg
