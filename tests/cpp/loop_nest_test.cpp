#include "ops/core/loop_nest.h"

#include <gtest/gtest.h>

namespace pumice::ops {
namespace {

const View kBox = View::contiguous(gpu::Pointer::to_block(0), DType::kFloat16, {2, 3, 16});

LoopNest nest_of(std::initializer_list<View> views) {
  return LoopNest({views.begin(), views.size()});
}

TEST(LoopNest, MergesWhatIsContiguousInAnyOrder) {
  EXPECT_EQ(nest_of({kBox, kBox}).sizes(), Dims{96});
  EXPECT_EQ(nest_of({kBox.transposed(0, 2).unsqueezed(1)}).sizes(), Dims{96});
  EXPECT_EQ(nest_of({kBox.narrowed(2, 0, 8)}).sizes(), (Dims{8, 6}));
}

TEST(LoopNest, KeepsLogicalOrderOnRequest) {
  const std::array views{kBox.transposed(1, 2)};
  EXPECT_EQ(LoopNest(views, LoopNest::Order::kLogical).strides(0), (Dims{16, 1, 48}));
}

TEST(LoopNest, WidensAccessOnlyWhereEveryViewIsAligned) {
  const View repeated = kBox.narrowed(2, 1, 1).broadcast_to(kBox.sizes);
  EXPECT_EQ(nest_of({kBox, repeated}).vector_width(), 8);
  EXPECT_EQ(nest_of({kBox, kBox.as(DType::kFloat32)}).vector_width(), 4);
  EXPECT_EQ(nest_of({kBox.narrowed(2, 1, 8)}).vector_width(), 1);
  EXPECT_EQ(nest_of({kBox.narrowed(2, 0, 12)}).vector_width(), 1);
}

}  // namespace
}  // namespace pumice::ops
