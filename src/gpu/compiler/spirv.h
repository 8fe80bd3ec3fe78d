// The layout of a SPIR-V module, for the passes that edit one. Numbers are the specification's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pumice::gpu::spv {

constexpr size_t kIdBoundWord = 3;
constexpr size_t kHeaderWords = 5;

constexpr uint32_t kOpSource = 3;
constexpr uint32_t kOpString = 7;
constexpr uint32_t kOpExtInstImport = 11;
constexpr uint32_t kOpExtInst = 12;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kOpTypeFloat = 22;
constexpr uint32_t kOpTypeVector = 23;
constexpr uint32_t kOpConstant = 43;
constexpr uint32_t kOpConstantComposite = 44;
constexpr uint32_t kOpFunction = 54;
constexpr uint32_t kOpFunctionEnd = 56;
constexpr uint32_t kOpFunctionCall = 57;
constexpr uint32_t kOpVariable = 59;
constexpr uint32_t kOpLoad = 61;
constexpr uint32_t kOpStore = 62;
constexpr uint32_t kOpAccessChain = 65;
constexpr uint32_t kOpDecorate = 71;
constexpr uint32_t kOpVectorExtractDynamic = 77;
constexpr uint32_t kOpVectorShuffle = 79;
constexpr uint32_t kOpCompositeConstruct = 80;
constexpr uint32_t kOpCompositeExtract = 81;
constexpr uint32_t kOpCompositeInsert = 82;
constexpr uint32_t kOpCopyObject = 83;
constexpr uint32_t kOpConvertFToU = 109;
constexpr uint32_t kOpFAdd = 129;
constexpr uint32_t kOpFSub = 131;
constexpr uint32_t kOpFMul = 133;
constexpr uint32_t kOpBitCount = 205;
constexpr uint32_t kOpLabel = 248;
constexpr uint32_t kOpReturn = 253;
constexpr uint32_t kOpReturnValue = 254;

// An instruction's first word holds its opcode and its length.
constexpr uint32_t first_word(uint32_t opcode, size_t words) {
  return static_cast<uint32_t>(words) << 16 | opcode;
}
constexpr uint32_t opcode_in(uint32_t word) { return word & 0xFFFF; }
constexpr uint32_t length_in(uint32_t word) { return word >> 16; }

}  // namespace pumice::gpu::spv
