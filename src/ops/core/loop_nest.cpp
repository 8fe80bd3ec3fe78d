#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

// The dimensions that need a loop, innermost first.
Dims loop_order(const View& leader, LoopNest::Order order) {
  Dims dims;
  for (int dim = leader.rank() - 1; dim >= 0; --dim) {
    if (leader.sizes[dim] == 1) continue;
    int at = dims.size();
    while (order == LoopNest::Order::kMemory && at > 0 &&
           leader.strides[dims[at - 1]] > leader.strides[dim]) {
      --at;
    }
    dims.insert(at, dim);
  }
  return dims;
}

}  // namespace

LoopNest::LoopNest(std::span<const View> views, Order order)
    : view_count_(static_cast<int>(views.size())) {
  if (view_count_ > kMaxViews) fail("a loop nest has too many views");
  for (const int64_t dim : loop_order(views[0], order)) {
    if (continues_last_loop(views, static_cast<int>(dim))) {
      sizes_.back() *= views[0].sizes[dim];
      continue;
    }
    sizes_.push_back(views[0].sizes[dim]);
    for (int i = 0; i < view_count_; ++i) views_[i].strides.push_back(views[i].strides[dim]);
  }
  const bool is_single_element = sizes_.empty();
  if (is_single_element) sizes_.push_back(1);
  for (int i = 0; i < view_count_; ++i) {
    if (is_single_element) views_[i].strides.push_back(1);
    views_[i].data = views[i].data;
    views_[i].dtype = views[i].dtype;
    views_[i].sizes = sizes_;
  }
}

bool LoopNest::continues_last_loop(std::span<const View> views, int dim) const {
  if (sizes_.empty()) return false;
  for (int i = 0; i < view_count_; ++i) {
    if (views[i].strides[dim] != strides(i).back() * sizes_.back()) return false;
  }
  return true;
}

int64_t LoopNest::vector_width() const {
  int64_t length = max_vector_width(DType::kUInt8);
  for (int i = 0; i < view_count_; ++i) {
    if (!repeats(i)) length = std::min(length, max_vector_width(views_[i].dtype));
  }
  if (rank() > 1 && sizes_[0] % length != 0) return 1;
  for (int i = 0; i < view_count_; ++i) {
    if (!repeats(i) && !views_[i].has_aligned_vectors(0, length)) return 1;
  }
  return length;
}

}  // namespace pumice::ops
