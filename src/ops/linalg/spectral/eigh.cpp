#include "ops/linalg/spectral/eigh.h"

#include "ops/elementwise/elementwise.h"
#include "ops/linalg/qr/qr.h"
#include "ops/linalg/spectral/householder/householder.h"
#include "ops/linalg/spectral/jacobi/jacobi.h"
#include "ops/linalg/spectral/scaling/scaling.h"
#include "ops/linalg/spectral/tridiagonal/tridiagonal.h"

namespace pumice::ops {
namespace {

using namespace spectral;

// A matrix that is not finite is solved as zero, and only its values say so.
constexpr ElementwiseOp kUnlessNan{"unless_nan", 2, "isnan(b) ? b : a", ElementwiseOp::kReal,
                                   "isnan(b.x) ? b.xx : a"};

// A = Q T Q^H, with T real and tridiagonal. Q then turns T's eigenvectors into A's.
void through_tridiagonal(Device& device, const Input& a, const Eigenpairs& out) {
  const int64_t batch = a.batch();
  const int64_t n = a.rows();
  const Scaling scaling(device, a);
  const Tridiagonal tridiagonal(device, real_of(a.view.dtype), batch, n);
  const Reflectors q(device, a.view.dtype, batch, n);
  {
    const Scratch columns(device, a.view.dtype, {batch, n, n});
    scaling.normalize(columns.view().transposed(1, 2), out.info, /*filler=*/0);
    tridiagonalize(device, columns.view(), tridiagonal, q);
  }
  const Scratch values(device, out.values.dtype, {batch, n});
  if (!out.vectors) {
    bisect(device, tridiagonal, values.view());
    return scaling.restore(values.view(), out.values);
  }
  const OwnedView vectors = divide_and_conquer(device, tridiagonal, values.view());
  scaling.restore(values.view(), out.values);
  const View column_values = out.values.unsqueezed(1);
  elementwise(device, kUnlessNan, out.vectors->dtype, {vectors.view, column_values}, *out.vectors);
  ormqr(device, q.vectors(), q.tau(), {}, *out.vectors);
}

}  // namespace

void eigh(Device& device, const View& a, bool is_upper, const Eigenpairs& out) {
  require_field(device, a.dtype);
  expect(a.rank() == 3 && a.sizes[1] == a.sizes[2] &&
             out.values.sizes == Dims{a.sizes[0], a.sizes[1]} &&
             (!out.vectors || out.vectors->sizes == a.sizes),
         "eigh's sizes do not match");
  if (a.count() == 0) return fill(device, out.info, 0);

  // The upper triangle is the lower one of the conjugate transpose.
  const auto input = [&](const View& view) {
    return Input{is_upper ? view.transposed(1, 2) : view, true, is_upper};
  };
  if (fits_jacobi(device, a)) return jacobi_eigh(device, input(a), out);
  in_parts(a, [&](const auto& part) {
    Eigenpairs pairs{part(out.values), std::nullopt, part(out.info)};
    if (out.vectors) pairs.vectors = part(*out.vectors);
    through_tridiagonal(device, input(part(a)), pairs);
  });
}

}  // namespace pumice::ops
