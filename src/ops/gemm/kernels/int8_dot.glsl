// The dot product of two words of four int8, for a device that has Tier::kInt8Dot. Compilers fold
// an addition to it into the same instruction. The numbers are DotProductInput4x8BitPacked,
// DotProduct and OpSDot, for which only recent versions of glslang have a name.
#extension GL_EXT_spirv_intrinsics : require

// clang-format off
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint a, uint b, spirv_literal int format);
// clang-format on

int int8_dot(uint a, uint b) { return packed_dot(a, b, 0); }
