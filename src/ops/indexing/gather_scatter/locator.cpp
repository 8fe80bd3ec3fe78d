#include "ops/indexing/gather_scatter/locator.h"

namespace pumice::ops {
namespace {

struct IndexTensorNames {
  gpu::Name values;
  gpu::Name strides;
};

constexpr auto kNames = std::to_array<IndexTensorNames>({
    {"index_a", "index_a_strides"},
    {"index_b", "index_b_strides"},
    {"index_c", "index_c_strides"},
    {"index_d", "index_d_strides"},
});

// The views of a nest, in order.
constexpr int kDense = 0;
constexpr int kTable = 1;
constexpr int kFirstIndexTensor = 2;
static_assert(kFirstIndexTensor + kNames.size() <= LoopNest::kMaxViews);

}  // namespace

Locator::Locator(Device& device, const View& table, const Selection& selection)
    : device_(device),
      table_view_{table.data, table.dtype, selection.sizes, {}},
      extent_(gpu::Array(table).range.bytes / bytes_of(table.dtype)),
      wraps_(selection.wraps),
      skipped_(selection.skipped) {
  for (const int64_t dim : selection.table_dims) {
    table_view_.strides.push_back(dim == Selection::kIndexed ? 0 : table.strides[dim]);
  }
  index_tensors_.reserve(selection.indices.size());
  for (const Index& index : selection.indices) {
    index_tensors_.push_back({index.values, table.sizes[index.dim], table.strides[index.dim]});
  }
  while (index_tensors_.size() > kNames.size()) fold_index_tensors();
}

// Replaces as many index tensors as a kernel takes by one that holds flat offsets.
void Locator::fold_index_tensors() {
  const View whole_view = table_view_;
  std::vector<IndexTensor> rest(index_tensors_.begin() + kNames.size(), index_tensors_.end());
  const View& offsets = folded_.emplace_back(device_, DType::kInt64, table_view_.sizes).view();
  index_tensors_.resize(kNames.size());
  table_view_.strides = Dims::filled(table_view_.rank(), 0);
  write_offsets(offsets);
  rest.push_back({offsets, extent_, 1});
  index_tensors_ = std::move(rest);
  table_view_ = whole_view;
}

bool Locator::is_slice_dim(int dim) const {
  const auto repeats = [dim](const IndexTensor& tensor) { return tensor.values.strides[dim] == 0; };
  return table_view_.strides[dim] != 0 && std::ranges::all_of(index_tensors_, repeats);
}

void Locator::drop(int dim) {
  table_view_.sizes[dim] = 1;
  for (IndexTensor& tensor : index_tensors_) tensor.values.sizes[dim] = 1;
}

LoopNest Locator::loops(const View& dense) const {
  std::array<View, LoopNest::kMaxViews> views;
  views[kDense] = dense;
  views[kTable] = table_view_;
  size_t count = kFirstIndexTensor;
  for (const IndexTensor& tensor : index_tensors_) views[count++] = tensor.values;
  // An expanded view has no order in memory that is worth following.
  return LoopNest({views.data(), count},
                  dense.is_expanded() ? LoopNest::Order::kLogical : LoopNest::Order::kMemory);
}

bool Locator::is_slice_innermost(const LoopNest& nest) const {
  for (int i = 0; i < std::ssize(index_tensors_); ++i) {
    if (!nest.repeats(kFirstIndexTensor + i)) return false;
  }
  return !nest.repeats(kTable);
}

int64_t Locator::vector_width(const LoopNest& nest) const {
  const int64_t width = max_vector_width(table_view_.dtype);
  const auto is_aligned = [width](const IndexTensor& tensor) { return tensor.stride % width == 0; };
  const bool is_vectorized = is_slice_innermost(nest) && !nest.repeats(kDense) &&
                             nest.sizes()[0] % width == 0 &&
                             std::ranges::all_of(index_tensors_, is_aligned);
  return is_vectorized ? nest.vector_width() : 1;
}

Launch& Locator::bind(Launch& launch, const LoopNest& nest) const {
  launch.checks_indices()
      .define("INDEX_TENSORS", std::ssize(index_tensors_))
      .define("SKIPS", skipped_.has_value())
      .set_int("wraps", wraps_);
  if (skipped_) launch.set_uint64("skipped", *skipped_);
  Dims limits;
  Dims steps;
  for (int i = 0; i < std::ssize(index_tensors_); ++i) {
    launch.read(kNames[i].values, index_tensors_[i].values)
        .set_indices(kNames[i].strides, nest.strides(kFirstIndexTensor + i));
    limits.push_back(index_tensors_[i].size);
    steps.push_back(index_tensors_[i].stride);
  }
  if (!index_tensors_.empty()) launch.set_indices("limits", limits).set_indices("steps", steps);
  return launch.set_indices("dense_strides", nest.strides(kDense))
      .set_indices("table_strides", nest.strides(kTable))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count());
}

void Locator::write_offsets(const View& out) const {
  Launch launch(device_, "ops/indexing/gather_scatter/offsets.comp");
  bind(launch, loops(out))
      .write("offsets", out)
      .set_index("extent", extent_)
      .run_threads(out.count());
}

}  // namespace pumice::ops
