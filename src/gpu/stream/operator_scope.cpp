#include "gpu/stream/operator_scope.h"

namespace pumice::gpu {
namespace {

thread_local const char* current_name = nullptr;

}  // namespace

OperatorScope::OperatorScope(const char* name) : is_outermost_(current_name == nullptr) {
  if (is_outermost_) current_name = name;
}

OperatorScope::~OperatorScope() {
  if (is_outermost_) current_name = nullptr;
}

const char* OperatorScope::current() { return current_name; }

}  // namespace pumice::gpu
