// Stands in for GLSL's built-in functions, which are too loose for PyTorch's tolerances.
#ifndef MATH_GLSL
#define MATH_GLSL

#endif
