// subgroupShuffleXor for any compute type. Metal cannot shuffle 64-bit integers whole.
#if SUBGROUP_SIZE
float shuffle_xor(float x, uint mask) { return subgroupShuffleXor(x, mask); }
int shuffle_xor(int x, uint mask) { return subgroupShuffleXor(x, mask); }
uint shuffle_xor(uint x, uint mask) { return subgroupShuffleXor(x, mask); }

uint64_t shuffle_xor(uint64_t x, uint mask) {
  return packUint2x32(subgroupShuffleXor(unpackUint2x32(x), mask));
}

int64_t shuffle_xor(int64_t x, uint mask) { return int64_t(shuffle_xor(uint64_t(x), mask)); }

#ifdef USES_float64
double shuffle_xor(double x, uint mask) { return subgroupShuffleXor(x, mask); }
#endif
#ifdef USES_COMPLEX
vec2 shuffle_xor(vec2 z, uint mask) { return subgroupShuffleXor(z, mask); }
#endif
#ifdef USES_complex128
dvec2 shuffle_xor(dvec2 z, uint mask) { return subgroupShuffleXor(z, mask); }
#endif
#endif
