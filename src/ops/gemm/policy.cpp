#include "ops/gemm/policy.h"

#include <utility>

namespace pumice::ops {
namespace {

thread_local GemmPolicy policy_of_thread;

}  // namespace

const GemmPolicy& GemmPolicy::current() { return policy_of_thread; }

GemmPolicyScope::GemmPolicyScope(GemmPolicy policy)
    : outer_(std::exchange(policy_of_thread, policy)) {}

GemmPolicyScope::~GemmPolicyScope() { policy_of_thread = outer_; }

}  // namespace pumice::ops
