#include "ops/gemm/policy.h"

#include <utility>

namespace pumice::ops {
namespace {

thread_local MatrixPolicy policy_of_thread;

}  // namespace

const MatrixPolicy& MatrixPolicy::current() { return policy_of_thread; }

MatrixPolicyScope::MatrixPolicyScope(MatrixPolicy policy)
    : outer_(std::exchange(policy_of_thread, policy)) {}

MatrixPolicyScope::~MatrixPolicyScope() { policy_of_thread = outer_; }

}  // namespace pumice::ops
