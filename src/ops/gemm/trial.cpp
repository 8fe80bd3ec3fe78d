#include "ops/gemm/trial.h"

#include "gpu/memory/transfer.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/choice.h"
#include "ops/random/random.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int64_t kAlignment = 16;

// Few sums come to this, so it shows what a kernel has left unwritten.
constexpr int kUnwritten = 101;

// RDNA 3's matrix units are not exact even on whole numbers, so a sum may be rounded the other way.
constexpr ElementwiseOp kDiffers{"differs", 3, "!(a == b || abs(a - b) <= 0.25 + c * abs(b))",
                                 ElementwiseOp::kFloat};

double last_place_of(DType dtype) {
  return dtype == DType::kBFloat16 ? 0x1p-7 : dtype == DType::kFloat16 ? 0x1p-10 : 0;
}

}  // namespace

Trial::Trial(Device& device, const Product& original) : device_(device), product_(original) {
  Epilogue& epilogue = product_.out.epilogue;
  epilogue.alpha = epilogue.beta = 1;
  replace_memory(product_.a.view, -1, 1);
  if (std::optional<Quantization>& quantization = product_.quantization) {
    replace_memory(product_.b.view, -128, 127);
    if (quantization->groups) replace_memory(*quantization->groups, -1, 1);
  } else {
    replace_memory(product_.b.view, -1, 1);
  }
  if (epilogue.addend) replace_memory(*epilogue.addend, -1, 1);
  if (epilogue.column_scales) replace_memory(*epilogue.column_scales, 1, 2);
  replace_memory(product_.out.view, 0, 0);
  multiply_with(device, product_, choose_general_tiling(device, product_));
  expected_ = product_.out.view;
  replace_memory(product_.out.view, 0, 0);
}

void Trial::replace_memory(View& view, int64_t lowest, int64_t highest) {
  const auto skipped = static_cast<int64_t>(view.data.offset() % kAlignment);
  const int64_t count = (skipped + gpu::Array(view).range.bytes) / bytes_of(view.dtype);
  const View& whole = memory_.emplace_back(device_, view.dtype, Dims{count}).view();
  random_integers(device_, {.seed = 0, .offset = memory_.size()}, lowest, highest - lowest + 1,
                  whole);
  view.data = whole.data + skipped;
}

bool Trial::is_right(const Tiling& tiling) const {
  const View& out = product_.out.view;
  fill(device_, out, kUnwritten);
  multiply_with(device_, product_, tiling);
  const Scratch differs(device_, DType::kBool, out.sizes);
  const Scratch any(device_, DType::kBool, {});
  if (computed_as(out.dtype) == DType::kFloat32) {
    elementwise(device_, kDiffers, out.dtype, {out, expected_, Scalar(last_place_of(out.dtype))},
                differs.view());
  } else {
    elementwise(device_, elementwise_op("ne"), out.dtype, {out, expected_}, differs.view());
  }
  reduce(device_, reduction("any"), DType::kBool, differs.view(), DimSet().set(), {any.view()});
  uint8_t is_wrong = 0;
  gpu::download(device_, gpu::Array(any.view()).range, &is_wrong);
  return is_wrong == 0;
}

double Trial::microseconds(const Tiling& tiling, int runs) const {
  const std::vector<gpu::LogEntry> log = device_.stream().log_of([&] {
    for (int i = 0; i < runs; ++i) multiply_with(device_, product_, tiling);
  });
  double total = 0;
  for (const gpu::LogEntry& entry : log) total += entry.microseconds;
  return total / runs;
}

}  // namespace pumice::ops
