// Rejection sampling of the Poisson, binomial and gamma distributions. The samplers call
// next_word() as often as they need. Acceptance tests are arranged so that large terms do not
// cancel, which keeps them accurate in float32 for large parameters.

// Below this mean, counting events one by one is quick, and Hormann's constants do not hold.
const T LARGE_MEAN = 10;

// Bounds every loop, so that no parameters can hang the device.
const uint MAX_ATTEMPTS = 200;

// ln(k!) - (k ln k - k) by Stirling's series, for an integer k above 0.
T stirling_remainder(T k) {
  const T inverse = 1 / k;
  const T series = math_polynomial(float(inverse * inverse), 1.0 / 12, -1.0 / 360, 1.0 / 1260);
  return k == 1 ? 1 : 0.5 * math_log(2 * PI * k) + inverse * series;
}

// The logarithm of the Poisson probability of k, which is `excess` above the mean.
T log_poisson(T k, T mean, T excess) {
  return k == 0 ? -mean : excess - k * math_log1p(excess / mean) - stirling_remainder(k);
}

// The hat function of Hormann's transformed rejection with squeeze (PTRS and BTRS): "The
// transformed rejection method for generating Poisson random variables" and "The generation of
// binomial random variates" (1993).
struct Hat {
  T a;
  T b;
  T centre;
  T squeeze;
};

struct Proposal {
  T k;
  T height;            // uniform under the hat, up to a constant factor
  bool is_in_squeeze;  // accepted without the full test
};

Proposal propose(Hat hat) {
  const T u = centred_uniform(next_word());
  const T v = positive_uniform(next_word());
  const T margin = 0.5 - abs(u);
  // The whole part of a large centre is added last, or rounding would move samples up.
  precise T k = floor(hat.centre) + floor((2 * hat.a / margin + hat.b) * u + fract(hat.centre));
  return Proposal(k, v / (hat.a / (margin * margin) + hat.b), margin >= 0.07 && v <= hat.squeeze);
}

T poisson(T rate) {
  if (isnan(rate) || isinf(rate)) return rate;
  if (rate < LARGE_MEAN) {
    uint events = 0;
    for (T time = 0; events < MAX_ATTEMPTS; ++events) {
      time += unit_exponential(next_word());
      if (time > rate) break;
    }
    return events;
  }
  const T b = 0.931 + 2.53 * math_sqrt(rate);
  const Hat hat = Hat(0.02483 * b - 0.059, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2));
  const T scale = 1.1239 + 1.1328 / (b - 3.4);
  for (uint attempt = 0; attempt < MAX_ATTEMPTS; ++attempt) {
    const Proposal p = propose(hat);
    if (p.k < 0) continue;
    if (p.is_in_squeeze || math_log(p.height * scale) <= log_poisson(p.k, rate, p.k - rate))
      return p.k;
  }
  return floor(rate);
}

// The log of the binomial probability of k, up to a constant. It is that of two Poisson counts, of
// successes and of failures, that sum to `trials`.
T log_binomial(T k, T trials, T mean) {
  return log_poisson(k, mean, k - mean) + log_poisson(trials - k, trials - mean, mean - k);
}

// A binomial sample, for a probability of at most 1/2.
T binomial_up_to_half(T trials, T probability) {
  const T mean = trials * probability;
  if (mean < LARGE_MEAN) {
    const T gap = -1 / math_log1p(-probability);
    uint successes = 0;
    for (T used = 0; successes < MAX_ATTEMPTS; ++successes) {
      used += floor(gap * unit_exponential(next_word())) + 1;
      if (used > trials) break;
    }
    return successes;
  }
  const T stddev = math_sqrt(mean * (1 - probability));
  const T b = 1.15 + 2.53 * stddev;
  const Hat hat = Hat(0.0248 * b + 0.01 * probability - 0.0873, b, mean + 0.5, 0.92 - 4.2 / b);
  const T scale = (2.83 + 5.1 / b) * stddev;
  const T mode = floor(mean + probability);
  const T log_at_mode = log_binomial(mode, trials, mean);
  for (uint attempt = 0; attempt < MAX_ATTEMPTS; ++attempt) {
    const Proposal p = propose(hat);
    if (p.k < 0 || p.k > trials) continue;
    if (p.is_in_squeeze ||
        math_log(p.height * scale) <= log_binomial(p.k, trials, mean) - log_at_mode)
      return p.k;
  }
  return mode;
}

T binomial(T trials, T probability) {
  if (trials <= 0 || probability <= 0) return 0;
  if (probability >= 1) return trials;
  if (isnan(trials) || isnan(probability)) return NAN;
  const T rarer = binomial_up_to_half(trials, min(probability, 1 - probability));
  return probability <= 0.5 ? rarer : trials - rarer;
}

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000). The sample is the
// result times e^exponent, which is 1 unless the shape is below 1.
T gamma_factored(T shape, out T exponent) {
  exponent = shape < 1 ? -unit_exponential(next_word()) / shape : 0;
  const T d = (shape < 1 ? shape + 1 : shape) - T(1) / 3;
  if (isnan(d) || isinf(d)) return d;
  const T c = 1 / (3 * math_sqrt(d));
  for (uint attempt = 0; attempt < MAX_ATTEMPTS; ++attempt) {
    T x, unused;
    standard_normals(next_word(), next_word(), x, unused);
    const T y = c * x;
    if (y <= -1) continue;
    const T bound = 0.5 * x * x + d * (3 * (math_log1p(y) - y) - y * y * (3 + y));
    if (-unit_exponential(next_word()) < bound) return d * (1 + y) * (1 + y) * (1 + y);
  }
  return d;
}

T gamma(T shape) {
  T exponent;
  const T factor = gamma_factored(shape, exponent);
  return factor * math_exp(exponent);
}

// Finite even for a shape of 0.
T log_of_gamma(T shape) {
  T exponent;
  const T factor = gamma_factored(shape, exponent);
  return math_log(factor) + max(exponent, -MATH_HUGE);
}
