// The header of Q4_K and Q5_K: two float16 factors, then a 6-bit scale and minimum for each 32
// weights. Those of the second half keep their top bits above those of the first.
Run with_k_header(uvec4 codes, uvec4 header, uint quarter, uint run) {
  const uvec2 of_second_half =
      uvec2(header.w, header.w >> 4) & 0x0F0F0F0Fu | header.yz >> 2 & 0x30303030u;
  const uvec2 both = (quarter < 2 ? header.yz : of_second_half) >> quarter % 2 * 16;
  const vec2 products = decode_float16_pair(header.x) * vec2(both >> 8 * run & 63);
  return Run(codes, products.x, -products.y);
}
