#include "ops/gemm/tuning/testbed.h"

#include "gpu/memory/transfer.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/random/random.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int64_t kAlignment = 16;

// As the high byte of a float16, this is below 2^-8.
constexpr int kLargestSmallByte = 0x1B;

// Few results equal this, so filling the output with it shows what a kernel has left unwritten.
constexpr int kUnwritten = 101;

// RDNA 3's matrix units are not exact even on integers, so a result may be rounded the other way.
constexpr ElementwiseOp kDiffers{"differs", 3, "!(a == b || abs(a - b) <= 0.25 + c * abs(b))",
                                 ElementwiseOp::kFloat};

double ulp_of(DType dtype) {
  return dtype == DType::kBFloat16 ? 0x1p-7 : dtype == DType::kFloat16 ? 0x1p-10 : 0;
}

}  // namespace

GemmTestbed::GemmTestbed(Device& device, const Gemm& original) : device_(device), gemm_(original) {
  Epilogue& epilogue = gemm_.out.epilogue;
  epilogue.alpha = epilogue.beta = 1;
  replace_memory(gemm_.a.view, -1, 1);
  if (std::optional<Quantization>& quantization = gemm_.b.quantization) {
    replace_weights(*quantization);
  } else {
    replace_memory(gemm_.b.view, -1, 1);
  }
  if (epilogue.addend) replace_memory(*epilogue.addend, -1, 1);
  if (epilogue.column_scales) replace_memory(*epilogue.column_scales, 1, 2);
  replace_memory(gemm_.out.view, 0, 0);
  launch_gemm(device, gemm_, choose_fma_config(device, gemm_));
  expected_ = gemm_.out.view;
  replace_memory(gemm_.out.view, 0, 0);
}

void GemmTestbed::replace_memory(View& view, int64_t lowest, int64_t highest) {
  const auto skipped = static_cast<int64_t>(view.data.offset() % kAlignment);
  const int64_t count = (skipped + gpu::Array(view).range.bytes) / bytes_of(view.dtype);
  const View& whole = memory_.emplace_back(device_, view.dtype, Dims{count}).view();
  random_integers(device_, {.seed = 0, .offset = memory_.size()}, lowest, highest - lowest + 1,
                  whole);
  view.data = whole.data + skipped;
}

// Blocks hold their own scales, so these must be small whatever a byte is read as. Codes that are
// no integers are summed inexactly, which the tolerance of kDiffers allows for.
void GemmTestbed::replace_weights(Quantization& quantization) {
  const bool holds_floats = quantization.format->scales == Scales::kNone ||
                            quantization.format->name.starts_with("float8");
  replace_memory(gemm_.b.view, 0, holds_floats ? kLargestSmallByte : 255);
  for (View& scales : quantization.scales)
    replace_memory(scales, is_float(scales.dtype) ? -1 : 0, 1);
}

bool GemmTestbed::is_correct(const GemmConfig& config) const {
  const View& out = gemm_.out.view;
  fill(device_, out, kUnwritten);
  launch_gemm(device_, gemm_, config);
  const Scratch differs(device_, DType::kBool, out.sizes);
  const Scratch any(device_, DType::kBool, {});
  if (computed_as(out.dtype) == DType::kFloat32) {
    elementwise(device_, kDiffers, out.dtype, {out, expected_, Scalar(ulp_of(out.dtype))},
                differs.view());
  } else {
    elementwise(device_, elementwise_op("ne"), out.dtype, {out, expected_}, differs.view());
  }
  reduce(device_, reduction("any"), DType::kBool, differs.view(), DimSet().set(), {any.view()});
  uint8_t is_wrong = 0;
  gpu::download(device_, gpu::Array(any.view()).range, &is_wrong);
  return is_wrong == 0;
}

double GemmTestbed::microseconds(const GemmConfig& config, int runs) const {
  const std::vector<gpu::LogEntry> log = device_.stream().log_of([&] {
    for (int i = 0; i < runs; ++i) launch_gemm(device_, gemm_, config);
  });
  double total = 0;
  for (const gpu::LogEntry& entry : log) total += entry.microseconds;
  return total / runs;
}

}  // namespace pumice::ops
