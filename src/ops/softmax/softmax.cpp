#include "ops/softmax/softmax.h"

#include "ops/reduce/rows.h"

namespace pumice::ops {
namespace {

// The elements that a thread keeps in registers, when it loads 16 bytes and one element at a time.
constexpr int64_t kHeldWide = 32;
constexpr int64_t kHeldNarrow = 16;

// Across rows, a workgroup reads pieces of at least this size. Smaller ones let it hold longer
// rows.
constexpr int64_t kCoalescedBytes = 64;

}  // namespace

void softmax(Device& device, SoftmaxKind kind, const View& input, int dim, const View& out) {
  if (computed_as(input.dtype) != DType::kFloat32) {
    fail<Unsupported>("softmax has no kernel for ", name_of(input.dtype));
  }
  if (out.count() == 0) return;

  const Rows rows(std::array{input, out}, {}, DimSet().set(dim), Rows::Runs::kAlong);
  const int64_t steps = rows.run_length() > 1 ? kHeldWide / rows.run_length() : kHeldNarrow;
  Launch launch(device, "ops/softmax/softmax.comp");
  launch.use_subgroups()
      .define("IS_LOG", kind == SoftmaxKind::kLog)
      .read("src", input)
      .write("dst", out)
      .set_indices("src_kept_strides", rows.kept().strides(0))
      .set_indices("src_reduced_strides", rows.reduced().strides(0))
      .set_indices("dst_kept_strides", rows.kept().strides(1))
      .set_indices("dst_reduced_strides", rows.reduced().strides(1));
  rows.run(device, launch, rows.covering_teams(device, steps, kCoalescedBytes));
}

}  // namespace pumice::ops
