// Every tiling that the tuner may choose, against the general kernel.
#include <cstdlib>

#include "gpu/compiler/parallel.h"
#include "ops/gemm/choice.h"
#include "ops/gemm/trial.h"
#include "ops/random/random.h"
#include "support.h"

namespace pumice::testing {
namespace {

using ops::Product;
using ops::Tiling;
using ops::View;

constexpr int kRepeats = 50;

// A software device needs seconds to compile each kernel, so each problem takes a few in turn.
constexpr size_t kTilingsInSoftware = 2;

// A Trial gives these their memory.
View matrix(DType dtype, int64_t lines, int64_t depth, bool is_by_depth = false) {
  return is_by_depth ? View::contiguous({}, dtype, {1, depth, lines}).transposed(1, 2)
                     : View::contiguous({}, dtype, {1, lines, depth});
}

Product matmul(DType dtype, int64_t rows, int64_t columns, int64_t depth,
               bool a_is_by_depth = false, bool b_is_by_depth = false) {
  Product product{{matrix(dtype, rows, depth, a_is_by_depth)},
                  {matrix(dtype, columns, depth, b_is_by_depth)},
                  depth,
                  {matrix(dtype, rows, columns)}};
  product.out.epilogue.addend = matrix(dtype, 1, columns).broadcast_to(product.out.view.sizes);
  product.allows_bfloat16_pairs = dtype == DType::kFloat32;
  return product;
}

Product convolution(DType dtype) {
  Product product = matmul(dtype, int64_t{3} * 9 * 7, 72, int64_t{9} * 40);
  product.a = {View::contiguous({}, dtype, {1, 3, 9, 7, 40}).transposed(3, 4).transposed(2, 3),
               ops::Patches{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {9, 7}, true}};
  return product;
}

Product quantized(DType dtype, int64_t rows, int bits) {
  constexpr int64_t kColumns = 136;
  constexpr int64_t kDepth = 1056;
  Product product = matmul(dtype, rows, kColumns, kDepth);
  product.allows_bfloat16_pairs = false;
  product.b = {matrix(bits == 4 ? DType::kUInt8 : DType::kInt8, kColumns, kDepth * bits / 8)};
  product.quantization = {.bits = bits, .group = 32};
  if (bits == 4)
    product.quantization->groups = View::contiguous({}, dtype, {kDepth / 32, kColumns, 2});
  if (bits == 8) product.out.epilogue.column_scales = View::contiguous({}, dtype, {kColumns});
  return product;
}

struct Problem {
  const char* name;
  Product (*make)(DType);
};

// No size is a multiple of any tile.
constexpr auto kProblems = std::to_array<Problem>({
    {"rows_by_rows", [](DType dtype) { return matmul(dtype, 263, 296, 648); }},
    {"rows_by_columns", [](DType dtype) { return matmul(dtype, 263, 296, 648, false, true); }},
    {"columns_by_columns", [](DType dtype) { return matmul(dtype, 264, 136, 647, true, true); }},
    {"unaligned", [](DType dtype) { return matmul(dtype, 131, 133, 135, true); }},
    {"vectors", [](DType dtype) { return matmul(dtype, 3, 133, 9032); }},
    {"convolution", convolution},
    {"int8", [](DType dtype) { return quantized(dtype, 37, 8); }},
    {"int4", [](DType dtype) { return quantized(dtype, 37, 4); }},
    {"int4_vectors", [](DType dtype) { return quantized(dtype, 3, 4); }},
    {"few_rows", [](DType dtype) { return matmul(dtype, 29, 133, 4136); }},
    {"int8_few_rows", [](DType dtype) { return quantized(dtype, 13, 8); }},
    {"int4_few_rows", [](DType dtype) { return quantized(dtype, 29, 4); }},
});

class Tilings : public ::testing::TestWithParam<std::tuple<size_t, DType>> {
 protected:
  // Each tile, whole and with the most splits.
  std::vector<Tiling> tilings_to_test() const {
    std::vector<Tiling> all = ops::list_tilings(device_, product_);
    std::ranges::stable_sort(all, std::greater(), &Tiling::splits);
    std::vector<Tiling> seen;
    std::erase_if(all, [&](const Tiling& tiling) {
      if (tiling.splits == 1) return false;
      seen.push_back(tiling.split(product_.depth, 1));
      return std::ranges::count(seen, seen.back()) > 1;
    });
    if (!is_software(device_) || std::getenv("PUMICE_TEST_ALL_DTYPES") != nullptr) {
      return all;
    }
    std::ranges::shuffle(all,
                         std::mt19937(std::get<0>(GetParam()) * 100 + bytes_of(product_.dtype())));
    all.resize(kTilingsInSoftware);
    return all;
  }

  std::vector<std::byte> bits_from(const Product& product, const Tiling& tiling) {
    ops::multiply_with(device_, product, tiling);
    const gpu::Range range = gpu::Array(product.out.view).range;
    std::vector<std::byte> bits(range.bytes);
    gpu::download(device_, range, bits.data());
    return bits;
  }

  gpu::Device& device_ = gpu::Device::get(0);
  const Product product_ = kProblems[std::get<0>(GetParam())].make(std::get<1>(GetParam()));
};

TEST_P(Tilings, AgreeWithTheGeneralKernelAndRepeatTheirBits) {
  if (product_.dtype() == DType::kBFloat16 &&
      !device_.capabilities().matrix_shape(DType::kBFloat16)) {
    GTEST_SKIP() << "bfloat16 has the kernels of float32 here";
  }
  const ops::Trial trial(device_, product_);
  const Product& product = trial.product();
  const std::vector<Tiling> tilings = tilings_to_test();
  gpu::compile_in_parallel(device_, tilings.size(),
                           [&](size_t i) { ops::resources_of(device_, product, tilings[i]); });
  for (const Tiling& tiling : tilings) EXPECT_TRUE(trial.is_right(tiling)) << describe(tiling);

  // With fractions, a change in the order of the sums would show.
  ops::normal(device_, {1, 0}, 0, 1, product.a.view);
  const int repeats = is_software(device_) ? 2 : kRepeats;
  for (const Tiling& tiling : tilings) {
    const std::vector<std::byte> first = bits_from(product, tiling);
    for (int i = 1; i < repeats; ++i) {
      ASSERT_TRUE(bits_from(product, tiling) == first) << describe(tiling);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Problems, Tilings,
                         ::testing::Combine(::testing::Range<size_t>(0, kProblems.size()),
                                            ::testing::Values(DType::kFloat32, DType::kFloat16,
                                                              DType::kBFloat16)),
                         [](const auto& test) {
                           return concat(kProblems[std::get<0>(test.param)].name, '_',
                                         name_of(std::get<1>(test.param)));
                         });

}  // namespace
}  // namespace pumice::testing
