// The dtypes that graphs may have, with their numbers in torch.export's schema.
#pragma once

#include <array>

#include "gpu/base/dtype.h"

namespace pumice::graph {

struct DTypeNumber {
  DType dtype;
  int number;
};

inline constexpr auto kDTypeNumbers = std::to_array<DTypeNumber>({
    {DType::kUInt8, 1},
    {DType::kInt8, 2},
    {DType::kInt16, 3},
    {DType::kInt32, 4},
    {DType::kInt64, 5},
    {DType::kFloat16, 6},
    {DType::kFloat32, 7},
    {DType::kFloat64, 8},
    {DType::kComplex64, 10},
    {DType::kComplex128, 11},
    {DType::kBool, 12},
    {DType::kBFloat16, 13},
    {DType::kFloat8E4M3FN, 29},
    {DType::kFloat8E5M2, 30},
    {DType::kFloat8E4M3FNUZ, 31},
    {DType::kFloat8E5M2FNUZ, 32},
    {DType::kFloat8E8M0FNU, 33},
});

constexpr bool is_float8(DType dtype) { return is_float(dtype) && bytes_of(dtype) == 1; }

}  // namespace pumice::graph
