#include "ops/foreach/multi_tensor_apply.h"

#include <algorithm>
#include <array>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "gpu/stream/hazard_tracker.h"

namespace pumice::ops {
namespace {

// How many 16-byte loads a thread has in flight, over all the lists that it reads.
constexpr int64_t kLoadsInFlight = 4;

struct ListNames {
  gpu::Name list;
  gpu::Name if_read;
  gpu::Name if_written;
};

constexpr std::array<ListNames, kMaxLists> kNames = {{
    {"list0", "IF_READ_0", "IF_WRITTEN_0"},
    {"list1", "IF_READ_1", "IF_WRITTEN_1"},
    {"list2", "IF_READ_2", "IF_WRITTEN_2"},
    {"list3", "IF_READ_3", "IF_WRITTEN_3"},
    {"list4", "IF_READ_4", "IF_WRITTEN_4"},
}};

gpu::Name apply_if(bool condition) { return condition ? gpu::Name("APPLY") : gpu::Name("SKIP"); }

size_t rows_in_batch(std::span<const UsedList> lists, size_t first) {
  const size_t max_rows = std::min(lists[0].list->size() - first, gpu::ArgumentTable::kMaxRows);
  gpu::HazardTracker hazards;
  std::array<gpu::Access, kMaxLists> accesses;
  for (size_t row = 0; row < max_rows; ++row) {
    for (size_t i = 0; i < lists.size(); ++i) {
      const List& list = *lists[i].list;
      if (list[first + row].dtype != list[first].dtype) return row;
      accesses.at(i) = {list[first + row].range, lists[i].use != Use::kRead};
    }
    if (hazards.record(std::span(accesses).first(lists.size()))) return row;
  }
  return max_rows;
}

}  // namespace

Batch::Batch(Device& device, gpu::Name shader, std::span<const UsedList> lists, size_t first,
             size_t rows)
    : first_(first), rows_(rows), launch_(device, shader) {
  launch_.compute_in(lists[0].list->at(first).dtype).table_rows(rows);
  int64_t vector_width = max_vector_width(DType::kUInt8);
  int64_t reads = 0;
  for (size_t i = 0; i < kMaxLists; ++i) {
    const bool is_read = i < lists.size() && lists[i].use != Use::kWrite;
    const bool is_written = i < lists.size() && lists[i].use != Use::kRead;
    launch_.define_text(kNames[i].if_read, apply_if(is_read))
        .define_text(kNames[i].if_written, apply_if(is_written));
    if (i >= lists.size()) continue;
    const std::span<const Array> column = slice_of(*lists[i].list);
    launch_.bind_column(kNames[i].list, lists[i].use, column);
    vector_width = std::min(vector_width, max_vector_width(column[0].dtype));
    reads += is_read ? 1 : 0;
  }
  const int64_t vectors_per_thread = divide_up(kLoadsInFlight, std::max<int64_t>(reads, 1));

  std::vector<int64_t> counts;
  counts.reserve(rows);
  chunks_.reserve(rows + 1);
  chunks_.push_back(0);
  for (const Array& array : slice_of(*lists[0].list)) {
    counts.push_back(array.range.bytes / bytes_of(array.dtype));
    chunks_.push_back(
        chunks_.back() +
        divide_up(counts.back(), launch_.threads() * vectors_per_thread * vector_width));
  }
  launch_.define("LISTS", std::ssize(lists))
      .define("VECTOR_WIDTH", vector_width)
      .define("VECTORS_PER_THREAD", vectors_per_thread)
      .set_index_column("count", counts)
      .set_index_column("first_chunk", first_chunks());
}

void for_each_batch(Device& device, gpu::Name shader, std::span<const UsedList> lists,
                    const std::function<void(Batch&)>& run) {
  // An unsupported dtype must throw before the first batch has written anything.
  for (const UsedList& used : lists) {
    for (const Array& array : *used.list) device.require(array.dtype);
  }
  for (size_t first = 0; first < lists[0].list->size();) {
    Batch batch(device, shader, lists, first, rows_in_batch(lists, first));
    run(batch);
    first += batch.rows();
  }
}

}  // namespace pumice::ops
