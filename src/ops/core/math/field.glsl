// Arithmetic that is spelt the same for real and for complex numbers, so that one shader serves
// both. +, - and scaling by a real already are. None of these guards against overflow.
#ifndef FIELD_GLSL
#define FIELD_GLSL

#define DEFINE_FIELD(Real, Complex)                               \
  Real times(Real a, Real b) { return a * b; }                    \
  Complex times(Complex a, Complex b) {                           \
    return Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); \
  }                                                               \
  Real conjugate(Real a) { return a; }                            \
  Complex conjugate(Complex z) { return Complex(z.x, -z.y); }     \
  Real real_part(Real a) { return a; }                            \
  Real real_part(Complex z) { return z.x; }                       \
  Real imaginary_part(Real a) { return 0; }                       \
  Real imaginary_part(Complex z) { return z.y; }                  \
  Real squared_modulus(Real a) { return a * a; }                  \
  Real squared_modulus(Complex z) { return z.x * z.x + z.y * z.y; }

DEFINE_FIELD(float, vec2)
#ifdef USES_float64
DEFINE_FIELD(double, dvec2)
#endif
#undef DEFINE_FIELD

#endif
