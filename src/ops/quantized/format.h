// The formats of quantized weights. Each is a row of the table in format.cpp, and a file of
// `decoders` that GEMV, GEMM, embedding and expansion all share.
#pragma once

#include <string_view>
#include <vector>

#include "ops/core/view.h"

namespace pumice::ops {

// What lies beside a weight's bytes.
enum class Scales : uint8_t {
  kNone,  // its blocks hold their own

  // One for each `group` of the flattened weight. Nested, they are bytes, followed by a scale for
  // each 256 of them, the table of the bytes' values, and an offset.
  kAbsmax,

  kOfGroups,   // [rows, k / group], with any strides; a group of 0 is a whole row
  kWithZeros,  // [k / group, rows, (scale, zero)]
  kThenZeros,  // [k / group, rows], and as many zeros
};

struct WeightFormat {
  std::string_view name;
  gpu::Name decoder;  // GLSL
  int64_t block_weights;
  int64_t block_bytes;
  Scales scales;
  int64_t registers;       // that a loaded pack takes
  bool has_table = false;  // of 16 floats, in shared memory
  int64_t block_rows = 1;

  bool has_aligned_blocks() const { return block_bytes % 4 == 0 || scales != Scales::kNone; }

  // The most weights in a pack (see decoding.glsl): those of about 16 bytes.
  int64_t max_pack() const { return block_bytes >= block_weights ? kMinPack : 2 * kMinPack; }
  static constexpr int64_t kMinPack = 16;
};

// Throws for a name that no format has.
const WeightFormat& weight_format(std::string_view name);

// How to read a weight's bytes.
struct Quantization {
  const WeightFormat* format;
  Dims shape;  // [n, k], or [experts, n, k]
  std::vector<View> scales = {};
  int64_t group = 0;

  int64_t n() const { return shape[shape.size() - 2]; }
  int64_t k() const { return shape.back(); }
  int64_t rows() const { return shape.size() == 3 ? shape[0] * n() : n(); }

  // Whether a pack could straddle two rows or two groups, so that weights are loaded one by one.
  bool is_ragged() const;
};

struct QuantizedWeight {
  View data;  // of any dtype and sizes: only its bytes count
  Quantization quantization;
};

// Throws unless the bytes and the scales are those of the format and the shape.
void check_weight(const QuantizedWeight& weight);

struct PackLoads {
  int64_t pack = WeightFormat::kMinPack;  // weights

  // Blocks that are not aligned are loaded in units of 4 or 16 bytes. Wide ones are fewer, but take
  // more registers and instructions to shift.
  int64_t unit_bytes = 4;
};

// Binds the decoder, and all that it reads but the bytes.
void bind_decoder(Launch& launch, const Quantization& quantization, const PackLoads& loads);

}  // namespace pumice::ops
