#include "ops/foreach/foreach.h"

#include <array>

#include "gpu/base/error.h"

namespace pumice::ops {

void foreach_elementwise(Device& device, const ElementwiseOp& op, const ForeachOperands& operands,
                         const List& out) {
  constexpr std::array<gpu::Name, 2> kScalarNames = {"first_scalar", "second_scalar"};
  const int64_t has_tensor = operands.tensor ? 1 : 0;
  if (std::ssize(operands.lists) + has_tensor + std::ssize(operands.scalars) != op.operands) {
    fail(op.name.text(), " takes ", op.operands, " operands");
  }
  std::vector<UsedList> lists;
  lists.reserve(kMaxLists);
  for (const List& list : operands.lists) lists.push_back({&list, Use::kRead});
  const bool is_in_place = !lists.empty() && lists[0].list == &out;
  if (is_in_place) {
    lists[0].use = Use::kUpdate;
  } else {
    lists.push_back({&out, Use::kWrite});
  }
  for_each_batch(device, "ops/foreach/elementwise.comp", lists, [&](Batch& batch) {
    Launch& launch = batch.launch();
    launch.label(op.name)
        .define_text("EXPRESSION", op.expression)
        .define("INPUTS", std::ssize(operands.lists))
        .define("RESULT", is_in_place ? 0 : std::ssize(operands.lists))
        .define("HAS_TENSOR", has_tensor)
        .define("SCALARS", std::ssize(operands.scalars));
    if (operands.tensor) launch.read("tensor", *operands.tensor);
    for (size_t i = 0; i < operands.scalars.size(); ++i) {
      launch.set_value_column(kScalarNames.at(i), batch.slice_of(operands.scalars[i]));
    }
    batch.run();
  });
}

void foreach_norm(Device& device, const List& tensors, NormOrder order, const List& norms) {
  const std::array lists{UsedList{&tensors, Use::kRead}};
  for_each_batch(device, "ops/foreach/norm_partials.comp", lists, [&](Batch& batch) {
    const DType dtype = batch.slice_of(tensors)[0].dtype;
    const Scratch partials(device, computed_as(dtype), {batch.chunks()});
    batch.launch()
        .label("norm_parts")
        .define("ORDER", static_cast<int>(order))
        .write("partials", partials.view());
    batch.run();
    Launch(device, "ops/foreach/norm.comp")
        .compute_in(dtype)
        .table_rows(batch.rows())
        .define("ORDER", static_cast<int>(order))
        .bind_column("norms", Use::kWrite, batch.slice_of(norms))
        .read("partials", partials.view())
        .set_index_column("first_chunk", batch.first_chunks())
        .set_index_column("end_chunk", batch.end_chunks())
        .run_groups(static_cast<int64_t>(batch.rows()));
  });
}

}  // namespace pumice::ops
