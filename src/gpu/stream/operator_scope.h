// Names the operator that a thread is running, for errors that surface after it has returned.
#pragma once

namespace pumice::gpu {

// The outermost scope gives the name, because that is the operator that the caller asked for.
class OperatorScope {
 public:
  // `name` must live as long as the process.
  explicit OperatorScope(const char* name);
  ~OperatorScope();
  OperatorScope(const OperatorScope&) = delete;
  OperatorScope& operator=(const OperatorScope&) = delete;

  // Null outside any scope.
  static const char* current();

 private:
  bool is_outermost_;
};

}  // namespace pumice::gpu
