#include "gpu/compiler/user_code.h"

#include <algorithm>
#include <map>

#include "gpu/base/arithmetic.h"
#include "gpu/base/error.h"
#include "gpu/compiler/compiler.h"
#include "gpu/compiler/preamble.h"
#include "gpu/compiler/spirv.h"

namespace pumice::gpu {
namespace {

constexpr uint32_t kOpTypeBool = 20;
constexpr uint32_t kOpTypeInt = 21;
constexpr uint32_t kOpTypeMatrix = 24;
constexpr uint32_t kOpTypeArray = 28;
constexpr uint32_t kOpTypeStruct = 30;
constexpr uint32_t kOpTypePointer = 32;
constexpr uint32_t kOpVariable = 59;
constexpr uint32_t kWorkgroupStorage = 4;
constexpr uint32_t kFloat64Capability = 10;

// Lays a module's types out as std430 does, which is how Vulkan bounds shared memory.
class SharedMemory {
 public:
  void read(uint32_t opcode, std::span<const uint32_t> operands) {
    if (opcode == spv::kOpConstant) {
      constants_[operands[1]] = operands[2];
    } else if (opcode == kOpVariable && operands[2] == kWorkgroupStorage) {
      all_.append(layouts_[operands[0]]);
    } else if (opcode >= kOpTypeBool && opcode <= kOpTypePointer) {
      const Layout layout = layout_of(opcode, operands.subspan(1));
      layouts_[operands[0]] = layout;
    }
  }

  int64_t bytes() const { return all_.bytes; }

 private:
  struct Layout {
    int64_t bytes = 0;
    int64_t alignment = 1;

    void append(const Layout& member) {
      bytes = round_up(bytes, member.alignment) + member.bytes;
      alignment = std::max(alignment, member.alignment);
    }

    // It stops at a size that no device has, so that nested arrays cannot overflow.
    Layout repeated(int64_t count) const {
      return {std::min<int64_t>(round_up(bytes, alignment), INT32_MAX) * count, alignment};
    }
  };

  Layout layout_of(uint32_t opcode, std::span<const uint32_t> operands) {
    switch (opcode) {
      case kOpTypeBool:
        return {4, 4};
      case kOpTypeInt:
      case spv::kOpTypeFloat:
        return {operands[0] / 8, operands[0] / 8};
      case spv::kOpTypeVector: {
        const int64_t lane = layouts_[operands[0]].bytes;
        return {lane * operands[1], lane * (operands[1] == 2 ? 2 : 4)};
      }
      case kOpTypeMatrix:
        return layouts_[operands[0]].repeated(operands[1]);
      case kOpTypeArray:
        return layouts_[operands[0]].repeated(constants_[operands[1]]).repeated(1);
      case kOpTypeStruct: {
        Layout whole;
        for (const uint32_t member : operands) whole.append(layouts_[member]);
        return whole.repeated(1);
      }
      case kOpTypePointer:  // stands for what it points to
        return layouts_[operands[1]];
      default:
        return {};
    }
  }

  std::map<uint32_t, uint32_t> constants_;
  std::map<uint32_t, Layout> layouts_;
  Layout all_;
};

}  // namespace

constinit const Name kIsUserCode = "IS_USER_CODE";

void check_requirements(std::span<const uint32_t> spirv, const Capabilities& capabilities) {
  SharedMemory shared;
  for (size_t at = spv::kHeaderWords; at < spirv.size(); at += spv::length_in(spirv[at])) {
    const uint32_t opcode = spv::opcode_in(spirv[at]);
    const std::span operands = spirv.subspan(at + 1, spv::length_in(spirv[at]) - 1);
    if (opcode == spv::kOpCapability && operands[0] == kFloat64Capability &&
        !capabilities.float64) {
      fail<Unsupported>("it uses double, and the device cannot compute in float64");
    }
    shared.read(opcode, operands);
  }
  if (shared.bytes() > capabilities.shared_bytes) {
    fail("it needs ", shared.bytes(), " bytes of shared memory, and the device has ",
         capabilities.shared_bytes, " for a workgroup");
  }
}

void check_compiles(const Variant& variant) {
  const Capabilities ordinary{.subgroup_size = 32, .push_constant_bytes = 128};
  compile(write_source(variant, ordinary, {}, /*is_checked=*/false), Target::kVulkan12);
}

}  // namespace pumice::gpu
