#include "ops/indexing/gather_scatter/locator.h"

namespace pumice::ops {
namespace {

struct LookupNames {
  gpu::Name values;
  gpu::Name strides;
};

constexpr auto kNames = std::to_array<LookupNames>({
    {"index_a", "index_a_strides"},
    {"index_b", "index_b_strides"},
    {"index_c", "index_c_strides"},
    {"index_d", "index_d_strides"},
});

// The views of a nest, in order.
constexpr int kDense = 0;
constexpr int kTable = 1;
constexpr int kFirstLookup = 2;
static_assert(kFirstLookup + kNames.size() <= LoopNest::kMaxViews);

}  // namespace

Places::Places(Device& device, const View& table, const Selection& selection)
    : device_(device),
      walk_{table.data, table.dtype, selection.sizes, {}},
      extent_(gpu::Array(table).range.bytes / bytes_of(table.dtype)),
      wraps_(selection.wraps),
      skipped_(selection.skipped) {
  for (const int64_t dim : selection.walks) {
    walk_.strides.push_back(dim == Selection::kIndexed ? 0 : table.strides[dim]);
  }
  lookups_.reserve(selection.indices.size());
  for (const Index& index : selection.indices) {
    lookups_.push_back({index.values, table.sizes[index.dim], table.strides[index.dim]});
  }
  while (lookups_.size() > kNames.size()) fold_lookups();
}

// Replaces as many indices as a kernel takes by one, of offsets.
void Places::fold_lookups() {
  const View whole_walk = walk_;
  std::vector<Lookup> rest(lookups_.begin() + kNames.size(), lookups_.end());
  const View& offsets = folded_.emplace_back(device_, DType::kInt64, walk_.sizes).view();
  lookups_.resize(kNames.size());
  walk_.strides = Dims::filled(walk_.rank(), 0);
  write_offsets(offsets);
  rest.push_back({offsets, extent_, 1});
  lookups_ = std::move(rest);
  walk_ = whole_walk;
}

bool Places::is_slice_dim(int dim) const {
  const auto repeats = [dim](const Lookup& lookup) { return lookup.values.strides[dim] == 0; };
  return walk_.strides[dim] != 0 && std::ranges::all_of(lookups_, repeats);
}

void Places::drop(int dim) {
  walk_.sizes[dim] = 1;
  for (Lookup& lookup : lookups_) lookup.values.sizes[dim] = 1;
}

LoopNest Places::loops(const View& dense) const {
  std::array<View, LoopNest::kMaxViews> views;
  views[kDense] = dense;
  views[kTable] = walk_;
  size_t count = kFirstLookup;
  for (const Lookup& lookup : lookups_) views[count++] = lookup.values;
  // An expanded view has no order in memory that is worth following.
  return LoopNest({views.data(), count},
                  dense.is_expanded() ? LoopNest::Order::kLogical : LoopNest::Order::kMemory);
}

bool Places::has_rows(const LoopNest& nest) const {
  for (int i = 0; i < std::ssize(lookups_); ++i) {
    if (!nest.repeats(kFirstLookup + i)) return false;
  }
  return !nest.repeats(kTable);
}

int64_t Places::vector_width(const LoopNest& nest) const {
  const int64_t run = max_vector_width(walk_.dtype);
  const auto is_aligned = [run](const Lookup& lookup) { return lookup.stride % run == 0; };
  const bool has_runs = has_rows(nest) && !nest.repeats(kDense) && nest.sizes()[0] % run == 0 &&
                        std::ranges::all_of(lookups_, is_aligned);
  return has_runs ? nest.vector_width() : 1;
}

Launch& Places::bind(Launch& launch, const LoopNest& nest) const {
  launch.checks_indices()
      .define("LOOKUPS", std::ssize(lookups_))
      .define("SKIPS", skipped_.has_value())
      .set_int("wraps", wraps_);
  if (skipped_) launch.set_uint64("skipped", *skipped_);
  Dims limits;
  Dims steps;
  for (int i = 0; i < std::ssize(lookups_); ++i) {
    launch.read(kNames[i].values, lookups_[i].values)
        .set_indices(kNames[i].strides, nest.strides(kFirstLookup + i));
    limits.push_back(lookups_[i].size);
    steps.push_back(lookups_[i].stride);
  }
  if (!lookups_.empty()) launch.set_indices("limits", limits).set_indices("steps", steps);
  return launch.set_indices("dense_strides", nest.strides(kDense))
      .set_indices("table_strides", nest.strides(kTable))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count());
}

void Places::write_offsets(const View& out) const {
  Launch launch(device_, "ops/indexing/gather_scatter/offsets.comp");
  bind(launch, loops(out))
      .write("offsets", out)
      .set_index("extent", extent_)
      .run_threads(out.count());
}

}  // namespace pumice::ops
