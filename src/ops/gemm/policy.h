// What the caller allows the matrix engine, for the products that its thread makes.
#pragma once

namespace pumice::ops {

struct GemmPolicy {
  // float32 matmul may use the matrix units, and is then right to about 16 bits.
  bool allows_bf16x3 = false;

  // A product that has not been tuned on this device is tuned first.
  bool tunes = false;

  static const GemmPolicy& current();
};

class GemmPolicyScope {
 public:
  explicit GemmPolicyScope(GemmPolicy policy);
  ~GemmPolicyScope();
  GemmPolicyScope(const GemmPolicyScope&) = delete;
  GemmPolicyScope& operator=(const GemmPolicyScope&) = delete;

 private:
  GemmPolicy outer_;
};

}  // namespace pumice::ops
