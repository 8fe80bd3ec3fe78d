#include "ops/linalg/core/batches.h"

#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops::linalg {

using Use = Launch::Use;

Batches::Batches(Device& device, const View& leader)
    : device_(device), sizes_(std::span(leader.sizes.begin(), leader.sizes.end() - 2)) {}

View Batches::input(const View& view, int rank) {
  Dims sizes = sizes_;
  sizes.append(view.sizes.from(view.rank() - rank));
  return flatten(view.broadcast_to(sizes), Use::kRead);
}

View Batches::output(const View& view, int rank) {
  expect(view.rank() == sizes_.size() + rank, "an output has the wrong number of dimensions");
  return flatten(view, Use::kWrite);
}

View Batches::in_place(const View& view) { return flatten(view, Use::kUpdate); }

View Batches::flatten(const View& view, Use use) {
  const bool is_output = use != Use::kRead;
  const auto joined = [&](const View& whole) {
    return sizes_.empty() ? whole.unsqueezed(0) : folded(whole, 0, sizes_.size() - 1);
  };
  const gpu::Range range = gpu::Array(view).range;
  const bool overlaps = std::ranges::any_of(
      is_output ? inputs_ : outputs_, [&](gpu::Range other) { return range.overlaps(other); });
  View flat = joined(view);
  if (!overlaps && flat.rank() == view.rank() - sizes_.size() + 1) {
    (is_output ? outputs_ : inputs_).push_back(range);
    return flat;
  }
  staged_.push_back({Scratch(device_, view.dtype, view.sizes), view, use});
  const View& copied = staged_.back().scratch.view();
  if (use != Use::kWrite) copy(device_, view, copied);
  return joined(copied);
}

void Batches::finish() {
  for (const Staged& each : staged_) {
    if (each.use != Use::kRead) copy(device_, each.scratch.view(), each.original);
  }
}

}  // namespace pumice::ops::linalg
