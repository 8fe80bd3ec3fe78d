// ATen leaves a tensor out in two ways: as an empty optional, or as an undefined tensor.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace pumice::aten {

using OptionalTensor = std::optional<at::Tensor>;

inline bool is_given(const OptionalTensor& tensor) { return tensor && tensor->defined(); }

}  // namespace pumice::aten
