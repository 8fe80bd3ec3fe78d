// bitsandbytes' quantizers, which scale each block by its largest magnitude (absmax). All views are
// contiguous.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

struct Codebook {
  View table;            // 16 or 256 float32 values from -1 to 1, sorted
  uint64_t nibbles = 0;  // of 16 values: each one's code, from the lowest bits up
};

// A code names the nearest value of the table. Those of 4 bits go two a byte, the first in the high
// half. The last block may be short.
void quantize_blockwise(Device& device, const View& input, const Codebook& codebook, int64_t block,
                        const View& codes, const View& absmax);

// LLM.int8 leaves an outlier out of its row's absmax, and does not quantize its column.
struct Outliers {
  double threshold;   // the least magnitude of one, or 0 for none
  View column_peaks;  // the element of each column that has the largest magnitude, of either sign
};

// Scales each row of a matrix to 127, as int8. The outliers' columns become 0.
void quantize_rows(Device& device, const View& input, const Outliers& outliers, const View& codes,
                   const View& absmax);

// The values that those codes stand for, and the outliers' columns as they were.
void fake_quantize_rows(Device& device, const View& input, const Outliers& outliers,
                        const View& out);

}  // namespace pumice::ops
