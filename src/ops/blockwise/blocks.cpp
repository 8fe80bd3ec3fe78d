#include "ops/blockwise/blocks.h"

#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {

void run_blocks(Device& device, Launch& launch, int64_t blocks, int64_t length) {
  if (blocks == 0 || length == 0) return;
  const View shape = View::contiguous({}, DType::kFloat32, {blocks, length});
  const Rows rows({&shape, 1}, {}, DimSet().set(1), Rows::Vectorize::kNone);
  const Teams teams = rows.covering_teams(device, {.steps = 4, .element_registers = 2}, 4);
  expect(length > 256 || rows.tiles_per_row(teams) == 1, "a block exceeds the device's registers");
  rows.run(launch.compute_in(DType::kFloat32).use_subgroups(teams.lanes), teams);
}

void check_flat(const View& view, const char* name, DType dtype, int64_t count) {
  if (view.dtype != dtype || view.count() != count || !view.is_contiguous()) {
    fail(name, " must be ", count, " contiguous elements of ", name_of(dtype));
  }
}

void check_flat_floats(const View& view, const char* name) {
  const DType dtype = view.dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat16 && dtype != DType::kBFloat16) {
    fail(name, " must be float32, float16 or bfloat16, not ", name_of(dtype));
  }
  if (!view.is_contiguous()) fail(name, " must be contiguous");
}

}  // namespace pumice::ops
