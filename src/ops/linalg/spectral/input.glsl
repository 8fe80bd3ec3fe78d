// Reads the matrices that bind_input() binds.
#include "ops/linalg/spectral/precision.glsl"

// Of a Hermitian matrix, only the lower triangle is read, and only the real part of the diagonal.
T load_input(index_t matrix, uint row, uint column) {
  const bool is_mirrored = IS_HERMITIAN != 0 && row < column;
  const T x =
      load(a, matrix * args.a_strides[0] + (is_mirrored ? column : row) * args.a_strides[1] +
                  (is_mirrored ? row : column) * args.a_strides[2]);
  if (IS_HERMITIAN != 0 && row == column) return from_real(real_part(x));
  return is_mirrored != (args.is_conjugated != 0) ? conjugate(x) : x;
}

// LAPACK's `info` for a matrix of this magnitude, as eigh.h and svd.h describe it.
int info_of(int magnitude) {
  if (magnitude != MAGNITUDE_OF_NAN) return 0;
  return IS_HERMITIAN != 0 ? 1 : -4;
}
