// Products with quantized weights, which are decoded as they are read. Inputs and the contiguous
// results are float32, float16 or bfloat16.
#pragma once

#include <optional>

#include "ops/gemm/siblings.h"
#include "ops/quantized/format.h"

namespace pumice::ops {

// Which of a weight's dimensions a product sums over. The gradient of a layer's input takes kN.
enum class Contraction : uint8_t { kK, kN };

// The sizes of the result of any of the three products. Throws for an input that does not fit.
Dims quantized_product_sizes(const View& input, const QuantizedWeight& weight, Contraction over);

// Throws unless it is absent, or has a float for each column.
void check_bias(const std::optional<View>& bias, int64_t columns);

// out = input @ weight.T + bias, or input @ weight + bias.
void quantized_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                      const std::optional<View>& bias, const View& out,
                      Contraction over = Contraction::kK);

// That call as a single sibling, if it could be one.
std::optional<Siblings> as_siblings(Device& device, const View& input,
                                    const QuantizedWeight& weight, const std::optional<View>& bias,
                                    const View& out);

// These give each row of the input an expert, as grouped_matmul and gathered_matmul do.
void quantized_grouped_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                              const View& offsets, const View& out, Contraction over);
void quantized_gathered_matmul(Device& device, const View& input, const QuantizedWeight& weight,
                               const View& indices, const View& out, Contraction over);

// out[i] = weight[indices[i]]. An index out of range is an error at the next synchronisation.
void quantized_embedding(Device& device, const View& indices, const QuantizedWeight& weight,
                         const View& out);

void dequantize(Device& device, const QuantizedWeight& weight, const View& out);

}  // namespace pumice::ops
