// Joins a run's nibbles in Q5_0 and Q5_1 to their fifth bits, the low bits of `high`. The product
// moves four bits to the same place in four bytes.
uvec4 with_fifth_bits(uvec4 nibbles, uint high) {
  return nibbles & 0x0F0F0F0Fu |
         (uvec4(high) >> uvec4(0, 4, 8, 12) & 15) * 0x02040810u & 0x10101010u;
}
