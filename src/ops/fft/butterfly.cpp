#include "ops/fft/butterfly.h"

#include <cmath>
#include <iomanip>
#include <numbers>
#include <vector>

#include "gpu/base/error.h"

namespace pumice::ops::fft {
namespace {

// The names of GLSL variables.
using Values = std::vector<std::string>;

long double angle_of(size_t power, size_t order) {
  return 2 * std::numbers::pi_v<long double> * (power % order) / order;
}

std::string times_minus_i(const std::string& z) { return concat("T(", z, ".y, -", z, ".x)"); }

class Writer {
 public:
  explicit Writer(DType dtype) : suffix_(dtype == DType::kComplex128 ? "lf" : "") {}

  const std::string& text() const { return text_; }

  Values dft(const Values& x) {
    const size_t n = x.size();
    if (n == 2) return {let(x[0], " + ", x[1]), let(x[0], " - ", x[1])};
    size_t prime = 2;
    while (n % prime != 0) ++prime;
    if (prime == n) return odd_prime(x);
    size_t power = prime;
    while (n % (power * prime) == 0) power *= prime;
    if (power < n) return two_factors(x, power, /*are_coprime=*/true);
    return two_factors(x, prime == 2 && n > 4 ? 4 : prime, /*are_coprime=*/false);
  }

 private:
  template <class... Parts>
  std::string let(const Parts&... expression) {
    std::string name = concat('t', variables_++);
    text_ += concat("  const T ", name, " = ", expression..., ";\n");
    return name;
  }

  std::string literal(long double number) const {
    return concat(std::scientific, std::setprecision(19), number, suffix_);
  }

  std::string twiddled(const std::string& z, size_t power, size_t order) {
    if (power == 0) return z;
    if (4 * power == order) return let(times_minus_i(z));
    const long double angle = angle_of(power, order);
    return let(z, " * ", literal(std::cos(angle)), " + ", times_minus_i(z), " * ",
               literal(std::sin(angle)));
  }

  // Outputs k and n - k share their sums of cosines and of sines.
  Values odd_prime(const Values& x) {
    const size_t n = x.size();
    Values sums(n), differences(n), result(n);
    std::string total = x[0];
    for (size_t j = 1; j <= n / 2; ++j) {
      sums[j] = let(x[j], " + ", x[n - j]);
      differences[j] = let(x[j], " - ", x[n - j]);
      total += concat(" + ", sums[j]);
    }
    result[0] = let(total);
    for (size_t k = 1; k <= n / 2; ++k) {
      std::string cosines = x[0], sines;
      for (size_t j = 1; j <= n / 2; ++j) {
        const long double angle = angle_of(j * k, n);
        cosines += concat(" + ", sums[j], " * ", literal(std::cos(angle)));
        sines += concat(j > 1 ? " + " : "", differences[j], " * ", literal(std::sin(angle)));
      }
      const std::string even = let(cosines), odd = times_minus_i(let(sines));
      result[k] = let(even, " + ", odd);
      result[n - k] = let(even, " - ", odd);
    }
    return result;
  }

  // Cooley-Tukey; or for coprime factors Good-Thomas, which needs no twiddle factors.
  Values two_factors(const Values& x, size_t rows, bool are_coprime) {
    const size_t n = x.size(), columns = n / rows;
    std::vector<Values> matrix(rows, Values(columns));
    for (size_t column = 0; column < columns; ++column) {
      Values part(rows);
      for (size_t row = 0; row < rows; ++row) {
        part[row] = x[(row * columns + column * (are_coprime ? rows : 1)) % n];
      }
      part = dft(part);
      for (size_t row = 0; row < rows; ++row) {
        matrix[row][column] = twiddled(part[row], are_coprime ? 0 : row * column, n);
      }
    }
    for (Values& row : matrix) row = dft(row);
    Values result(n);
    for (size_t k = 0; k < n; ++k)
      result[k] = matrix[k % rows][are_coprime ? k % columns : k / rows];
    return result;
  }

  const char* suffix_;
  std::string text_;
  int variables_ = 0;
};

}  // namespace

std::string butterfly_source(int64_t radix, DType dtype) {
  Values inputs(radix);
  for (int64_t i = 0; i < radix; ++i) inputs[i] = concat("x[", i, ']');
  Writer writer(dtype);
  const Values outputs = writer.dft(inputs);
  std::string text =
      concat("void butterfly_", radix, "(inout T x[", radix, "]) {\n", writer.text());
  for (int64_t i = 0; i < radix; ++i) text += concat("  ", inputs[i], " = ", outputs[i], ";\n");
  return text + "}\n";
}

}  // namespace pumice::ops::fft
