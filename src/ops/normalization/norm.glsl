// Access to parameters, statistics and affine coefficients, for all normalisation shaders.
#ifndef NORM_GLSL
#define NORM_GLSL

// Access element `i` of a strided 1-dim buffer, which read_1d or write_1d of norm.h has bound.
#define load_1d(b, i) T(load(b, (i) * args.PASTE(b, _stride)))
#define store_1d(b, i, x) store(b, (i) * args.PASTE(b, _stride), x)

// What affine.glsl does to a row: (src - centre) * scale + shift + gradient * gradient_scale.
struct Coefficients {
  T centre;
  T scale;
  T shift;
  T gradient_scale;
};

#define store_coefficients(row, affine) \
  store_vector(coefficients, (row) * 4, \
               T[4](affine.centre, affine.scale, affine.shift, affine.gradient_scale))

#endif
