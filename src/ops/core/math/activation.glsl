// Activation functions and their derivatives (`_slope`), for `Real`, which is float or double. All
// saturate without passing through NaN.

precise Real math_sigmoid(Real x) { return 1 / (1 + math_activation_exp(-x)); }

precise Real math_hardsigmoid(Real x) { return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) * (Real(1) / 6); }

precise Real math_softplus(Real x) {
  return (x > 0 ? x : 0) + math_log1p(math_activation_exp(-abs(x)));
}

// x tanh(softplus(x)), with the logarithm cancelled.
precise Real math_mish(Real x) {
  const Real power = math_activation_exp(x);
  const Real excess = power * (power + 2);
  return x > 20 ? x : x * (excess / (excess + 2));
}

precise Real math_gelu(Real x) { return x * math_normal_cdf(x); }

// GELU's tanh approximation is x (1 + tanh(u)) / 2, which is x sigmoid(2u), for a cubic 2u.
#define MATH_GELU_LINEAR Real(1.5957691216057308lf)  // 2 sqrt(2 / pi)
#define MATH_GELU_CUBIC (Real(0.044715lf) * MATH_GELU_LINEAR)

precise Real math_gelu_tanh_gate(Real x) {
  return math_sigmoid(x * fma(x * x, MATH_GELU_CUBIC, MATH_GELU_LINEAR));
}

precise Real math_gelu_tanh(Real x) { return x * math_gelu_tanh_gate(x); }

precise Real math_sigmoid_slope(Real x) {
  const Real gate = math_sigmoid(x);
  return gate * (1 - gate);
}

precise Real math_silu_slope(Real x) {
  const Real gate = math_sigmoid(x);
  return gate * fma(x, 1 - gate, 1);
}

precise Real math_mish_slope(Real x) {
  const Real power = math_activation_exp(x);
  const Real excess = power * (power + 2);
  const Real inverse = 1 / (excess + 2);
  return x > 20 ? 1 : (excess + 4 * x * (power * (power + 1) * inverse)) * inverse;
}

precise Real math_gelu_slope(Real x) {
  const Real density = Real(0.3989422804014327lf) * math_activation_exp(-0.5 * x * x);
  return fma(x, density, math_normal_cdf(x));
}

precise Real math_gelu_tanh_slope(Real x) {
  const Real gate = math_gelu_tanh_gate(x);
  return fma(x * gate * (1 - gate), fma(x * x, 3 * MATH_GELU_CUBIC, MATH_GELU_LINEAR), gate);
}
