// ATen's GEMM and GEMV operators. `linear` and `matmul` are ATen's own compositions of these.
#include "ops/gemm/matmul.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/OpMathType.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/_addmm_activation_meta.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/addmm_meta.h>
#include <ATen/ops/addmv_meta.h>
#include <ATen/ops/baddbmm_meta.h>
#include <ATen/ops/bmm_meta.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/mm_meta.h>

#include "aten/core/precision.h"
#include "aten/core/structured.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/complex_matmul.h"
#include "ops/gemm/policy.h"

namespace pumice::aten {
namespace {

// out = alpha * a @ b + beta * addend.
struct Terms {
  Tensor addend = {};
  at::Scalar beta = 1;
  at::Scalar alpha = 1;
};

// PyTorch hands these kernels lazy conjugates. An output that is one stores the product of the
// conjugates.
void multiply_complex(const Tensor& a, const Tensor& b, const Tensor& out, const Terms& terms) {
  const auto as_stored = [&](const auto& term) { return out.is_conj() ? term.conj() : term; };
  const Tensor bias = terms.addend.defined() ? as_stored(terms.addend).resolve_conj() : Tensor();
  ops::complex_matmul(gpu_of(out), view_of(a), view_of(b), view_of(out),
                      {.conjugate_a = a.is_conj() != out.is_conj(),
                       .conjugate_b = b.is_conj() != out.is_conj(),
                       .bias = view_of(std::optional(bias)),
                       .alpha = scalar_of(as_stored(terms.alpha)),
                       .beta = scalar_of(as_stored(terms.beta))});
}

// A complex factor gets PyTorch's error, unless its imaginary part is 0.
Scalar real_factor(const at::Scalar& factor) {
  return factor.isComplex() ? factor.toDouble() : scalar_of(factor);
}

void multiply(const Tensor& a, const Tensor& b, const Tensor& out, const Terms& terms) {
  TORCH_CHECK(a.dtype() == b.dtype(),
              "expected mat1 and mat2 to have the same dtype, but got: ", a.dtype(),
              " != ", b.dtype());
  if (a.is_complex()) return multiply_complex(a, b, out, terms);
  const at::ScalarType type = a.scalar_type();
  const bool is_narrow_float = at::isFloatingType(type) && a.itemsize() == 1;
  TORCH_CHECK_NOT_IMPLEMENTED(type != at::kBool && !is_narrow_float,
                              "\"addmm_vulkan\" not implemented for '", type, "'");
  const ops::GemmPolicyScope policy(
      {.allows_bf16x3 = type == at::kFloat && allows_less_precise_matmul(),
       .allows_float16_sums = allows_float16_sums()});
  ops::matmul(
      gpu_of(out), view_of(a), view_of(b), view_of(out),
      {view_of(std::optional(terms.addend)), real_factor(terms.alpha), real_factor(terms.beta)});
}

void mm(const Tensor& a, const Tensor& b, const Tensor& out) { multiply(a, b, out, {}); }

void addmm(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
           const at::Scalar& alpha, const Tensor& out) {
  // Expanding is only for its error, which names the sizes that do not match.
  if (!at::is_expandable_to(addend.sizes(), out.sizes()))
    at::expand_size(addend, out.sizes(), "addmm");
  multiply(a, b, out, {addend, beta, alpha});
}

void addmm_activation(const Tensor& addend, const Tensor& a, const Tensor& b,
                      const at::Scalar& beta, const at::Scalar& alpha, bool uses_gelu,
                      const Tensor& out) {
  addmm(addend, a, b, beta, alpha, out);
  Tensor result = out;
  uses_gelu ? at::gelu_(result) : result.relu_();
}

// The result is computed as one row (M = 1), because the GEMM kernels store along N.
void addmv(const Tensor& addend, const Tensor& matrix, const Tensor& vector, const at::Scalar& beta,
           const at::Scalar& alpha, const Tensor& out) {
  TORCH_CHECK(addend.dtype() == matrix.dtype(), "addmv input tensors must have the same dtype");
  multiply(vector.unsqueeze(0), matrix.t(), out.unsqueeze(0), {addend, beta, alpha});
}

Tensor dot(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 1 && b.dim() == 1, "1D tensors expected, but got ", a.dim(), "D and ",
              b.dim(), "D tensors");
  TORCH_CHECK(a.numel() == b.numel(), "inconsistent tensor size, expected tensor [", a.numel(),
              "] and src [", b.numel(), "] to have the same number of elements");
  Tensor out = empty({}, a.options());
  multiply(a.unsqueeze(0), b.unsqueeze(1), out.view({1, 1}), {});
  return out;
}

Tensor vdot(const Tensor& a, const Tensor& b) { return aten::dot(a.conj(), b); }

// A sum over batches is one GEMM, with the batches laid end to end along K.
std::pair<Tensor, Tensor> joined_batches(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 3, "batch1 must be a 3D tensor");
  TORCH_CHECK(b.dim() == 3, "batch2 must be a 3D tensor");
  TORCH_CHECK(a.size(0) == b.size(0), "batch1 and batch2 must have same number of batches, got ",
              a.size(0), " and ", b.size(0));
  TORCH_CHECK(a.size(2) == b.size(1), "Incompatible matrix sizes for bmm (", a.size(1), "x",
              a.size(2), " and ", b.size(1), "x", b.size(2), ")");
  return {a.transpose(0, 1).flatten(1), b.flatten(0, 1)};
}

Tensor& addbmm_out(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                   const at::Scalar& alpha, Tensor& out) {
  const auto [left, right] = joined_batches(a, b);
  return at::addmm_out(out, addend, left, right, beta, alpha);
}

Tensor addbmm(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
              const at::Scalar& alpha) {
  const auto [left, right] = joined_batches(a, b);
  return at::addmm(addend, left, right, beta, alpha);
}

Tensor& addbmm_(Tensor& self, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                const at::Scalar& alpha) {
  const auto [left, right] = joined_batches(a, b);
  return self.addmm_(left, right, beta, alpha);
}

// Casts an operand for the out_dtype= overloads. Only CUDA has them, so there is no CPU fallback.
Tensor as_result_type(const Tensor& operand, at::ScalarType type) {
  TORCH_CHECK(type == operand.scalar_type() || type == at::toOpMathType(operand.scalar_type()),
              "out_dtype must be the inputs' dtype, or float32 for 16-bit inputs");
  return operand.to(type);
}

template <Tensor (Tensor::*kMultiply)(const Tensor&) const>
Tensor mm_as(const Tensor& a, const Tensor& b, at::ScalarType type) {
  return (as_result_type(a, type).*kMultiply)(as_result_type(b, type));
}

template <auto kMultiply>
Tensor addmm_as(const Tensor& addend, const Tensor& a, const Tensor& b, at::ScalarType type,
                const at::Scalar& beta, const at::Scalar& alpha) {
  return (addend.to(type).*kMultiply)(as_result_type(a, type), as_result_type(b, type), beta,
                                      alpha);
}

void check_addr_scalar(at::ScalarType type, const at::Scalar& scalar, const char* name) {
  TORCH_CHECK(!scalar.isBoolean() || type == at::kBool, "Boolean ", name,
              " only supported for Boolean results.");
  TORCH_CHECK(!at::isIntegralType(type, true) || scalar.isIntegral(true),
              "For integral input tensors, argument ", name,
              " must not be a floating point number.");
}

// ATen's own composition would round 16-bit floats at each step.
Tensor& addr_out(const Tensor& addend, const Tensor& column, const Tensor& row,
                 const at::Scalar& beta, const at::Scalar& alpha, Tensor& out) {
  static constexpr ops::ElementwiseOp kAddr{
      "addr", 5, "(d == T(0) ? T(0) : d * a) + e * b * c", ops::ElementwiseOp::kAny,
      "(d == T(0) ? T(0) : math_multiply(d, a)) + math_multiply(math_multiply(e, b), c)"};
  TORCH_CHECK(column.dim() == 1, "addr: Expected 1-D argument vec1, but got ", column.dim(), "-D");
  TORCH_CHECK(row.dim() == 1, "addr: Expected 1-D argument vec2, but got ", row.dim(), "-D");
  const std::array sizes{column.size(0), row.size(0)};
  TORCH_CHECK(!out.is_same(addend) || addend.sizes() == IntArrayRef(sizes),
              "size mismatch, input: ", addend.sizes(), ", v1: ", column.sizes(),
              ", v2: ", row.sizes());
  const Tensor expanded = addend.expand(sizes).to(row.device());
  const at::ScalarType type = at::native::result_type({expanded, column, row});
  check_addr_scalar(type, beta, "beta");
  check_addr_scalar(type, alpha, "alpha");
  if (!out.defined()) out = empty(sizes, row.options().dtype(type));
  TORCH_CHECK(at::canCast(type, out.scalar_type()), "result type ", type,
              " can't be cast to the desired output type ", out.scalar_type());
  prepare_out(out, sizes, {}, row.options().dtype(out.dtype()));
  for (const Tensor& input : {expanded, column, row}) at::assert_no_partial_overlap(out, input);
  const DType dtype = dtype_of(type);
  ops::elementwise(gpu_of(out), kAddr, dtype,
                   {view_of(expanded), view_of(column).unsqueezed(1), view_of(row), scalar_of(beta),
                    scalar_of(alpha)},
                   view_of(out));
  return out;
}

Tensor addr(const Tensor& addend, const Tensor& column, const Tensor& row, const at::Scalar& beta,
            const at::Scalar& alpha) {
  Tensor out;
  return aten::addr_out(addend, column, row, beta, alpha, out);
}

Tensor& int_mm_out(const Tensor& a, const Tensor& b, Tensor& out) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2, "_int_mm: Expected two matrices, but got ", a.dim(),
              "D and ", b.dim(), "D tensors");
  TORCH_CHECK(a.size(1) == b.size(0), "_int_mm: self.size(1) needs to match mat2.size(0) but got ",
              a.size(1), " and ", b.size(0));
  TORCH_CHECK((a.dtype() == at::kChar || a.dtype() == at::kByte) && b.dtype() == at::kChar,
              "_int_mm: Expected self to be int8 or uint8 and mat2 to be int8, but got ", a.dtype(),
              " and ", b.dtype());
  prepare_out(out, {a.size(0), b.size(1)}, {}, a.options().dtype(at::kInt));
  ops::matmul(gpu_of(out), view_of(a), view_of(b), view_of(out));
  return out;
}

Tensor int_mm(const Tensor& a, const Tensor& b) {
  Tensor out = empty({0}, a.options().dtype(at::kInt));
  return int_mm_out(a, b, out);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_mm>(library, {"mm", "mm.out"}, mm);
  add_structured<structured_bmm>(library, {"bmm", "bmm.out"}, mm);
  add_structured<structured_addmm>(library, {"addmm", "addmm.out", "addmm_"}, addmm);
  add_structured<structured_baddbmm>(library, {"baddbmm", "baddbmm.out", "baddbmm_"}, addmm);
  add_structured<structured_addmv>(library, {"addmv", "addmv.out", "addmv_"}, addmv);
  add_structured<structured__addmm_activation>(
      library, {"_addmm_activation", "_addmm_activation.out"}, addmm_activation);
  add_kernel(library, "mm.dtype", &mm_as<&Tensor::mm>);
  add_kernel(library, "bmm.dtype", &mm_as<&Tensor::bmm>);
  add_kernel(library, "addmm.dtype", &addmm_as<&Tensor::addmm>);
  add_kernel(library, "baddbmm.dtype", &addmm_as<&Tensor::baddbmm>);
  add_kernel(library, "dot", dot);
  add_kernel(library, "vdot", aten::vdot);
  add_kernel(library, "addr", aten::addr);
  add_kernel(library, "addr.out", aten::addr_out);
  add_kernel(library, "_int_mm", int_mm);
  add_kernel(library, "_int_mm.out", int_mm_out);
  add_kernel(library, "addbmm", addbmm);
  add_kernel(library, "addbmm.out", addbmm_out);
  add_kernel(library, "addbmm_", addbmm_);
}

}  // namespace pumice::aten
