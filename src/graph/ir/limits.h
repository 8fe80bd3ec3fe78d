// What a model may ask for. docs/export.md states the same figures.
#pragma once

#include <cstdint>

namespace pumice::graph {

constexpr int64_t kMostJsonBytes = int64_t{256} << 20;
constexpr int kMostNesting = 64;  // of JSON, and of a size expression
constexpr int64_t kMostExpressionBytes = 1 << 16;
constexpr int64_t kMostArchiveEntries = 1 << 20;
constexpr int kMostRank = 16;
constexpr int64_t kMostElements = int64_t{1} << 36;

}  // namespace pumice::graph
