// The header of Q4_K and Q5_K: two float16 factors, then a 6-bit scale and minimum for each 32
// weights. Those of the second half keep their top bits above those of the first.
Run with_k_header(uvec4 codes, uvec4 header, uint quarter, uint run) {
  const uint shift = quarter % 2 * 16;
  const uint first_half = header.y >> shift & 0xFFFFu | header.z >> shift << 16;
  const uint nibbles = header.w >> shift & 0xFFFFu | header.w >> shift << 12 & 0xFFFF0000u;
  const uint second_half = nibbles & 0x0F0F0F0Fu | first_half >> 2 & 0xF0F0F0F0u;
  const uint both = (quarter < 2 ? first_half : second_half) >> 8 * run;
  const vec2 factors = decode_float16_pair(header.x);
  return Run(codes, factors.x * integer_in(both, 0, 6, 0), -factors.y * integer_in(both, 16, 6, 0));
}
