// What the normalisation shaders share.
#ifndef NORM_GLSL
#define NORM_GLSL

// Of a vector that norm.h has bound.
#define load_entry(b, i) T(load(b, (i) * args.PASTE(b, _stride)))
#define store_entry(b, i, x) store(b, (i) * args.PASTE(b, _stride), x)

// What affine.glsl does to a row: (src - centre) * scale + shift + gradient * gain.
struct Coefficients {
  T centre;
  T scale;
  T shift;
  T gain;
};

#define store_coefficients(row, of) \
  store_vector(coefficients, (row) * 4, T[4](of.centre, of.scale, of.shift, of.gain))

#endif
