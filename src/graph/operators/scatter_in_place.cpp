#include "graph/operators/scatter_in_place.h"

#include "gpu/stream/operator_scope.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::graph {
namespace {

using ops::elementwise_op;

constexpr size_t kMaxIndices = 4;

// Two threads that store one wider element could each write half of it.
constexpr int64_t kMaxElementBytes = 4;

View without_repeats(View view) {
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 0) view.sizes[dim] = 1;
  }
  return view;
}

// Returns one bool: whether all the indices are at least `least`, and below `size`.
View check_range(Call& call, const View& indices, int64_t least, int64_t size) {
  const View is_inside = call.temporary(DType::kBool, indices.sizes, ops::order_of(indices));
  Chain chain;
  const auto compare = [&](const char* row, int64_t bound) {
    return chain.apply(elementwise_op(row), DType::kInt64, DType::kBool,
                       {chain.load(indices), chain.number(bound, DType::kInt64, true)});
  };
  chain.store(chain.apply(elementwise_op("logical_and"), DType::kBool, DType::kBool,
                          {compare("ge", least), compare("lt", size)}),
              is_inside);
  call.add(std::move(chain));
  const View all =
      call.temporary(DType::kBool, Dims::filled(indices.rank(), 1), ops::row_major(indices.rank()));
  ops::reduce(call.device(), ops::reduction("all"), DType::kBool, is_inside, ops::DimSet().set(),
              {all});
  return all;
}

}  // namespace

void scatter_in_place(Call& call, const View& table, const ops::Selection& selection,
                      const View& source, const ops::ScatterOptions& options) {
  if (selection.sizes.product() == 0) return;
  call.note_scatter_into(table);
  if (options.combine != ops::Combine::kReplace || bytes_of(table.dtype) > kMaxElementBytes ||
      selection.indices.size() > kMaxIndices || table.count() == 0) {
    return ops::scatter(call.device(), table, selection, source, options);
  }
  Chain chain;
  Chain::Store store{chain.load(source.broadcast_to(selection.sizes)),
                     {table.data, table.dtype, selection.sizes, {}}};
  for (const int64_t dim : selection.table_dims) {
    store.view.strides.push_back(dim == ops::Selection::kIndexed ? 0 : table.strides[dim]);
  }
  for (const ops::Index& index : selection.indices) {
    const int64_t size = table.sizes[index.dim];
    store.indices.push_back({chain.load(index.values), size, table.strides[index.dim],
                             selection.wraps, gpu::OperatorScope::current()});
    const View distinct = without_repeats(index.values);
    if (distinct.count() == 1) continue;
    const int64_t least = selection.wraps ? -size : 0;
    const View fits = call.derived(concat("from ", least, " to ", size), distinct,
                                   [&] { return check_range(call, distinct, least, size); });
    const int step = chain.load(fits.broadcast_to(selection.sizes));
    store.condition = store.condition ? chain.apply(elementwise_op("logical_and"), DType::kBool,
                                                    DType::kBool, {*store.condition, step})
                                      : step;
  }
  chain.store(std::move(store));
  call.add(std::move(chain));
}

}  // namespace pumice::graph
