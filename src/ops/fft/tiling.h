// Chooses how stockham.comp spreads a length over radices, threads and registers.
#pragma once

#include "ops/fft/signals.h"

namespace pumice::ops::fft {

struct Tiling {
  DType dtype;
  Interleaving interleaving;
  int64_t points;
  int64_t max_cells;  // how many real numbers shared memory may hold
  Dims radices;       // of each stage
  int64_t team;       // the threads of a signal
  int64_t signals;    // of a workgroup
  int64_t elements;   // the most that a thread holds
  double cost;        // roughly the instructions for each point
};

// For a length of 2 or more. Null if a workgroup cannot hold it. The tiling has more points than
// `length` if that needs Bluestein's algorithm, and lives as long as the process.
const Tiling* find_tiling(const Device& device, DType dtype, int64_t length,
                          Interleaving interleaving);

// The most points that a workgroup holds, of all its signals together.
int64_t workgroup_capacity(const Device& device, DType dtype);

// The sizes of convolution, smallest first, that Bluestein's algorithm may use for `length`. There
// are four to an octave, so that all lengths share a few kernels.
Dims bluestein_sizes(int64_t length);

// Largest first, with repeats.
Dims prime_factors(int64_t number);

}  // namespace pumice::ops::fft
