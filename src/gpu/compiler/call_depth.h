// Keeps a kernel's chains of calls short, for NVIDIA's compiler. With a chain of eight anywhere in
// it, FlashAttention on matrix units took 3.4 times as long as with seven (driver 580, on Hopper).
#pragma once

#include <cstdint>
#include <vector>

namespace pumice::gpu {

// A kernel asks for limit_call_depth() by defining this. One that holds a user's code cannot bound
// the depth by itself.
constexpr char kLimitsCallDepth[] = "LIMITS_CALL_DEPTH";

constexpr int kMaxCallDepth = 7;

// Inlines the calls on each longer chain, from its far end. It takes only functions of one block,
// which most are, so a chain with many other functions may stay too long. Returns the longest
// chain that is left.
int limit_call_depth(std::vector<uint32_t>& spirv, int limit = kMaxCallDepth);

}  // namespace pumice::gpu
