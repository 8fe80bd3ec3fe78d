// How threads share the rows of a view, for reductions, softmax and normalisation. A row is the
// elements that differ only in the reduced dimensions. rows.glsl is the other half.
#pragma once

#include <span>

#include "ops/core/loop_nest.h"

namespace pumice::ops {

// The dimensions of `view` that are in `dims`.
View only_dims(const View& view, DimSet dims);

// A team is the threads of a workgroup that share a row. A thread takes a batch of `steps` runs at
// a time, and the batches of a row are dealt to `slices` teams in different workgroups.
struct Teams {
  int64_t size;  // a power of two
  int64_t steps;
  int64_t slices = 1;
};

// The arguments through which rows.glsl finds the elements of a buffer.
struct StrideNames {
  gpu::Name kept;
  gpu::Name reduced;
};
#define STRIDES_OF(buffer) {#buffer "_kept_strides", #buffer "_reduced_strides"}

class Rows {
 public:
  // The ways in which a kernel can take several elements in one access.
  enum class Vectorize : uint8_t { kNone, kAlong, kAlongOrAcross };

  // `whole` are views of one shape, the first of which decides how memory is walked. `per_row` are
  // views of the kept dimensions alone. `order` is that of the positions in a row.
  Rows(std::span<const View> whole, std::span<const View> per_row, DimSet reduced, Vectorize runs,
       LoopNest::Order order = LoopNest::Order::kMemory);

  // The loops over the rows, of `whole` and then `per_row`; and those within a row, of `whole`.
  const LoopNest& kept() const { return kept_; }
  const LoopNest& reduced() const { return reduced_; }

  // Whether neighbours in memory belong to different rows.
  bool is_across() const { return is_across_; }

  int64_t vector_width() const { return along_ * across_; }

  // The smallest team that takes a row in one batch, or else the largest there can be. Across
  // rows, that is one which leaves its workgroup enough teams to span `coalesced_bytes`.
  Teams covering_teams(const Device& device, int64_t steps, int64_t coalesced_bytes) const;

  // For a kernel that only gathers: teams as small, and slices as many, as keep the device full.
  Teams gathering_teams(const Device& device, int64_t steps, int64_t coalesced_bytes) const;

  // How many slices of a row it takes to fill the device.
  int64_t filling_slices(const Device& device, const Teams& teams) const;

  int64_t batches_in_row(const Teams& teams) const;
  int64_t groups_in_slice(const Device& device, const Teams& teams) const;

  // `view` is a place in `whole`.
  void set_strides(Launch& launch, const StrideNames& names, int view) const;

  // Adds what rows.glsl needs, apart from the strides of each view, and queues the work.
  void run(const Device& device, Launch& launch, const Teams& teams) const;

 private:
  bool has_aligned_vectors(std::span<const View> whole, int64_t length) const;

  LoopNest kept_;
  LoopNest reduced_;
  int64_t element_bytes_;
  bool is_across_;
  int64_t along_ = 1;   // a run is this many elements of one row,
  int64_t across_ = 1;  // or one element of this many rows
};

}  // namespace pumice::ops
