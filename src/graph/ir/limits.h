// What a model may ask for. docs/export.md states the same figures.
#pragma once

#include <cstdint>

namespace pumice::graph {

constexpr int64_t kMaxJsonBytes = int64_t{256} << 20;
constexpr int kMaxNesting = 64;  // of JSON, and of a size expression
constexpr int64_t kMaxExpressionBytes = 1 << 16;
constexpr int64_t kMaxArchiveEntries = 1 << 20;
constexpr int kMaxStages = 1024;
constexpr int kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 36;

}  // namespace pumice::graph
