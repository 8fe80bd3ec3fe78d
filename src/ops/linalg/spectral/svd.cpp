#include "ops/linalg/spectral/svd.h"

#include <limits>

#include "ops/core/view_transforms.h"
#include "ops/data_movement/rearrange/rearrange.h"
#include "ops/elementwise/elementwise.h"
#include "ops/linalg/core/matrices.h"
#include "ops/linalg/qr/qr.h"
#include "ops/linalg/spectral/householder/householder.h"
#include "ops/linalg/spectral/jacobi/jacobi.h"
#include "ops/linalg/spectral/scaling/scaling.h"
#include "ops/linalg/spectral/tridiagonal/tridiagonal.h"

namespace pumice::ops {
namespace {

using namespace spectral;

// Finds the singular vectors of a bidiagonal matrix from its Golub-Kahan form, whose eigenvector
// for -sigma interleaves v and -u. `out` is [2 * batch, n, n], column-major: each U, then each V.
//
// Taken apart, two vectors are orthogonal only to within epsilon over the sum of their singular
// values. QR mends that from the largest value down, so that each vector changes by no more than
// epsilon over its own value, which keeps the residual small. It also completes a deficient basis.
void find_vectors(Device& device, const Tridiagonal& golub_kahan, const Scaling& scaling,
                  const View& values, const View& out) {
  const int64_t batch = values.sizes[0];
  const int64_t n = values.sizes[1];
  const Scratch factors(device, values.dtype, out.sizes);
  const View halves = factors.view().transposed(1, 2);
  {
    const OwnedView interleaved = divide_and_conquer(device, golub_kahan, values);
    copy(device, stepped(interleaved.view, 1, 1, 2), halves.narrowed(0, 0, batch));
    copy(device, stepped(interleaved.view, 1, 0, 2), halves.narrowed(0, batch, batch));
  }
  const Scratch tau(device, values.dtype, {2 * batch, n});
  const Scratch bases(device, values.dtype, out.sizes);
  geqrf(device, halves, halves, tau.view());
  orgqr(device, halves, tau.view(), bases.view().transposed(1, 2));
  Launch(device, "ops/linalg/spectral/match_signs.comp")
      .allow_complex()
      .compute_in(out.dtype)
      .read("factors", factors.view())
      .read("bases", bases.view())
      .read("magnitudes", scaling.magnitudes())
      .write("vectors", out)
      .set_divisor("n", n)
      .set_index("batch", batch)
      .set_index("count", out.count())
      .run_threads(out.count());
}

// A = Q B P^H, with B real and bidiagonal. Q and P then turn B's singular vectors into A's.
void through_bidiagonal(Device& device, const View& a, const Svd& out) {
  const int64_t batch = a.sizes[0];
  const int64_t n = a.sizes[1];
  const Scaling scaling(device, {a});
  const Tridiagonal golub_kahan(device, real_of(a.dtype), batch, 2 * n);
  const Reflectors sides(device, a.dtype, 2 * batch, n);
  {
    const Scratch columns(device, a.dtype, {batch, n, padded_length(a.dtype, n)});
    scaling.normalize(columns.view().narrowed(2, 0, n).transposed(1, 2), out.info, /*filler=*/0);
    bidiagonalize(device, columns.view(), golub_kahan, sides);
  }
  const Scratch values(device, out.values.dtype, {batch, n});
  if (out.vectors) {
    const Scratch columns(device, a.dtype, {2 * batch, n, n});
    const View vectors = columns.view().transposed(1, 2);
    find_vectors(device, golub_kahan, scaling, values.view(), vectors);
    ormqr(device, sides.vectors(), sides.tau(), {}, vectors);
    copy(device, vectors.narrowed(0, 0, batch), out.vectors->u);
    copy(device, columns.view().narrowed(0, batch, batch), out.vectors->vh);
  } else {
    bisect(device, golub_kahan, values.view());
  }
  scaling.restore(values.view(), out.values, Scaling::Values::kNegatedSingular);
}

// A tall matrix has the singular values of its R, and Q turns R's left vectors into its own.
void through_qr(Device& device, const View& a, const Svd& out) {
  const int64_t batch = a.sizes[0];
  const int64_t n = a.sizes[2];
  const Scaling scaling(device, {a});
  const Scratch columns(device, a.dtype, {batch, n, a.sizes[1]});
  const View factors = columns.view().transposed(1, 2);
  const Scratch tau(device, a.dtype, {batch, n});
  scaling.normalize(factors, out.info, std::numeric_limits<float>::quiet_NaN());
  geqrf(device, factors, factors, tau.view());

  const Scratch r(device, a.dtype, {batch, n, n});
  triu(device, factors.narrowed(1, 0, n), 0, r.view());
  const Scratch values(device, out.values.dtype, {batch, n});
  const Scratch unused_info(device, DType::kInt32, {batch});
  Svd of_r{values.view(), out.vectors, unused_info.view()};
  if (out.vectors) {
    linalg::set_identity(device, out.vectors->u);
    of_r.vectors->u = out.vectors->u.narrowed(1, 0, n).narrowed(2, 0, n);
  }
  svd(device, r.view(), of_r);
  if (out.vectors) ormqr(device, factors, tau.view(), {}, out.vectors->u);
  scaling.restore(values.view(), out.values);
}

void check_sizes(const View& a, const Svd& out) {
  expect(a.rank() == 3, "svd takes a batch of matrices");
  const int64_t batch = a.sizes[0];
  const int64_t m = a.sizes[1];
  const int64_t n = a.sizes[2];
  const int64_t k = std::min(m, n);
  const auto fits = [&](const Dims& sizes, int64_t length) {
    return sizes == Dims{batch, length, k} || sizes == Dims{batch, length, length};
  };
  expect(out.values.sizes == Dims{batch, k} &&
             (!out.vectors ||
              (fits(out.vectors->u.sizes, m) && fits(out.vectors->vh.transposed(1, 2).sizes, n))),
         "svd's sizes do not match");
}

}  // namespace

void svd(Device& device, const View& a, const Svd& out) {
  require_field(device, a.dtype);
  check_sizes(a, out);
  if (a.sizes[1] < a.sizes[2]) {
    Svd transposed = out;
    if (out.vectors) {
      transposed.vectors = {out.vectors->vh.transposed(1, 2), out.vectors->u.transposed(1, 2)};
    }
    return svd(device, a.transposed(1, 2), transposed);
  }
  if (a.count() == 0) {
    if (out.vectors) linalg::set_identity(device, out.vectors->u);
    return fill(device, out.info, 0);
  }
  if (fits_jacobi(device, a)) return jacobi_svd(device, a, out);
  in_parts(a, [&](const auto& part) {
    Svd results{part(out.values), std::nullopt, part(out.info)};
    if (out.vectors) results.vectors = {part(out.vectors->u), part(out.vectors->vh)};
    (a.sizes[1] > a.sizes[2] ? through_qr : through_bidiagonal)(device, part(a), results);
  });
}

}  // namespace pumice::ops
