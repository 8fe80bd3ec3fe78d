// What the caller allows the matrix engine, for the products that its thread makes.
#pragma once

namespace pumice::ops {

struct MatrixPolicy {
  // float32 matmul may use the matrix units, and is then right to about 16 bits.
  bool allows_bfloat16_pairs = false;

  // A product that has not been tuned on this device is tuned first.
  bool tunes = false;

  static const MatrixPolicy& current();
};

class MatrixPolicyScope {
 public:
  explicit MatrixPolicyScope(MatrixPolicy policy);
  ~MatrixPolicyScope();
  MatrixPolicyScope(const MatrixPolicyScope&) = delete;
  MatrixPolicyScope& operator=(const MatrixPolicyScope&) = delete;

 private:
  MatrixPolicy outer_;
};

}  // namespace pumice::ops
