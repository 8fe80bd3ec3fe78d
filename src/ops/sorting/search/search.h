// Binary search in sorted sequences, and set membership. Both sides are cast to `dtype` to be
// compared.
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

// Tests whether each of `values` is among the 1-dim `members`, or with `inverts` whether it is not.
void is_member(Device& device, DType dtype, const View& values, const View& members, bool inverts,
               const View& out);

}  // namespace pumice::ops
