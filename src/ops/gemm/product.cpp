#include "ops/gemm/product.h"

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/factor.h"
#include "ops/gemm/tuner.h"
#include "ops/gemm/vectors.h"

namespace pumice::ops {
namespace {

// A factor is read once for each tile of the other side. Past this many lines there, copying it
// into aligned memory first is cheaper than gathering it each time.
constexpr int64_t kLinesToRepay = 512;
constexpr int64_t kElementsToRepay = int64_t{1} << 18;

// Copies an unaligned factor into lines that are padded with zeros to whole runs.
std::optional<Scratch> realign(Device& device, Factor& factor, int64_t other_lines) {
  if (factor.patches || other_lines < kLinesToRepay || factor.view.count() < kElementsToRepay ||
      loads_runs(choose_fetch(factor))) {
    return std::nullopt;
  }
  const int inner = factor.view.strides[2] <= factor.view.strides[1] ? 2 : 1;
  const View source = factor.view.transposed(inner, 2);
  const int64_t length = source.sizes[2];
  const int64_t padded = round_up(length, max_vector_width(source.dtype));
  Scratch copied(device, source.dtype, {source.sizes[0], source.sizes[1], padded});
  fill(device, copied.view().narrowed(2, length, padded - length), 0);
  copy(device, source, copied.view().narrowed(2, 0, length));
  factor.view = copied.view().transposed(inner, 2);
  return copied;
}

void multiply_as_it_lies(Device& device, const Product& product) {
  multiply_with(device, product, find_tiling(device, product));
}

}  // namespace

void multiply(Device& device, const Product& product) {
  if (product.out.view.count() == 0) return;
  if (has_few_vectors(product)) return multiply_as_it_lies(device, product);
  Product aligned = product;
  const std::optional<Scratch> copy_of_a = realign(device, aligned.a, product.out.columns());
  const std::optional<Scratch> copy_of_b = realign(device, aligned.b, product.out.rows());
  multiply_as_it_lies(device, aligned);
}

}  // namespace pumice::ops
