#include "gpu/compiler/call_depth.h"

#include <gtest/gtest.h>

#include "gpu/base/error.h"
#include "gpu/compiler/compiler.h"

namespace pumice::gpu {
namespace {

// main() starts a chain of `length` calls. The FlexAttention tests check what inlined code
// computes.
std::vector<uint32_t> chain_of(int length, const char* statement) {
  std::string source = "#version 460\nshared float kept;\nfloat f1(float x) { return x; }\n";
  for (int i = 2; i <= length; ++i) {
    source += concat("float f", i, "(float x) { ", statement, " return f", i - 1, "(x); }\n");
  }
  return compile(concat(source, "void main() { kept = f", length, "(kept); }"), Target::kVulkan12);
}

TEST(CallDepth, ALongChainIsShortenedOnce) {
  std::vector<uint32_t> spirv = chain_of(12, "x *= 2;");
  EXPECT_EQ(limit_call_depth(spirv, 12), 12);
  EXPECT_EQ(limit_call_depth(spirv), kMaxCallDepth);
  const std::vector<uint32_t> shortened = spirv;
  EXPECT_EQ(limit_call_depth(spirv), kMaxCallDepth);
  EXPECT_EQ(spirv, shortened);
}

TEST(CallDepth, FunctionsWithBranchesStay) {
  std::vector<uint32_t> spirv = chain_of(12, "if (x < 0) return 0;");
  EXPECT_EQ(limit_call_depth(spirv), 11);
}

}  // namespace
}  // namespace pumice::gpu
