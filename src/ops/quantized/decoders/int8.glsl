// Signed bytes.
#include "ops/quantized/decoding.glsl"

float byte_in(uint word, uint i) { return integer_in(word ^ 0x80808080u, 8 * i, 8, 128); }

#include "ops/quantized/decoders/shared/byte_rows.glsl"
