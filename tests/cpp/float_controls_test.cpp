#include "gpu/compiler/float_controls.h"

#include <gtest/gtest.h>

#include <set>

#include "gpu/compiler/compiler.h"

namespace pumice::gpu {
namespace {

constexpr uint32_t kExecutionModeWithOneOperand = 4 << 16 | 16;
constexpr uint32_t kSignedZeroInfNanPreserve = 4461;

std::multiset<uint32_t> widths_that_preserve_nan(FloatControls controls) {
  std::vector<uint32_t> spirv = compile(R"(#version 460
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    shared double wide;
    void main() { wide = float16_t(float(wide)); })",
                                        Target::kVulkan12);
  request_float_controls(spirv, controls);
  std::multiset<uint32_t> widths;
  for (size_t at = 5; at < spirv.size(); at += spirv[at] >> 16) {
    if (spirv[at] == kExecutionModeWithOneOperand && spirv[at + 2] == kSignedZeroInfNanPreserve) {
      widths.insert(spirv[at + 3]);
    }
  }
  return widths;
}

TEST(FloatControls, CoverEveryWidthInUseThatTheDeviceAllows) {
  EXPECT_EQ(widths_that_preserve_nan({{true}, {true}, {true}}),
            (std::multiset<uint32_t>{16, 32, 64}));
  EXPECT_EQ(widths_that_preserve_nan({.float32 = {true}}), std::multiset<uint32_t>{32});
}

}  // namespace
}  // namespace pumice::gpu
