// Looks values up in sequences. Both sides are cast to `dtype` to be compared.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

enum class SearchSide : uint8_t { kLeft, kRight };

// Where each of `values` would go in its row of `sequences`, on that side of its equals. A single
// row serves for all. Rows ascend, or do once read in the `order` of valid positions given.
void search_sorted(Device& device, DType dtype, const View& sequences,
                   const std::optional<View>& order, const View& values, SearchSide side,
                   const View& out);

// Whether each of `values` is among `members`, which has one dimension; or whether it is not.
void is_member(Device& device, DType dtype, const View& values, const View& members, bool inverts,
               const View& out);

}  // namespace pumice::ops
