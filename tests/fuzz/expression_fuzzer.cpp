#include "graph/ir/expression.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    std::vector<std::string> symbols;
    const auto expression =
        pumice::graph::Expression::parse({reinterpret_cast<const char*>(data), size}, symbols);
    expression.text(symbols);
    for (const int64_t value : {int64_t{7}, int64_t{0}, int64_t{-1}, int64_t{1} << 36}) {
      expression.evaluate_whole(std::vector(symbols.size(), value));
    }
  } catch (const pumice::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
