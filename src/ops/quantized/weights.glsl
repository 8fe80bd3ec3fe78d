// Quantized weights, as kernels read them through their format's decoder. See decoding.glsl.
//
// A kernel that sums over K takes the packs of a row in turn, which permutes K. So it reads its
// other operand at stored_k(k).
const uint PACK = 2 * RUN;

#ifdef b_DTYPE
uint64_t weights_address() { return address_of(b); }
bool may_read_weights(index_t offset, uint count) { return may_touch(b, offset, count); }
#endif

// The whole workgroup must call this before it decodes.
void prepare_decoder() {
#ifdef CODE_TABLE
  const float VALUES[16] = CODE_TABLE;
  UNROLLED(turn, (16 + THREADS - 1) / THREADS) {
    const uint code = turn * THREADS + gl_LocalInvocationID.x;
    float value = 0;
    UNROLLED(i, 16) value = code == i ? VALUES[i] : value;
    if (code < 16) code_table[code] = value;
  }
  barrier();
#endif
}

index_t stored_k(index_t k) {
  const uint at = uint(k) % (2 * RUN_DISTANCE);
  return RUN_DISTANCE == RUN ? k
                             : k - at + at / PACK * RUN + at / RUN % 2 * RUN_DISTANCE + at % RUN;
}

// For a kernel that does not permute K: which run of its pack holds weight k, and that pack.
uint run_holding(index_t k) { return uint(k) / RUN_DISTANCE % 2; }

Pack load_pack_holding(index_t row, index_t k) {
  return load_pack(row, k / RUN * RUN - run_holding(k) * RUN_DISTANCE);
}

float weight_in(Run run, uint i) {
#ifdef HAS_OFFSET
  return fma(code_in(run.codes, i), run.scale, run.offset);
#else
  return code_in(run.codes, i) * run.scale;
#endif
}

// A run's share of a dot product, from the inputs' products with its codes, and the inputs' sum.
float scaled_sum(Run run, float products, float inputs) {
#ifdef HAS_OFFSET
  return products * run.scale + inputs * run.offset;
#else
  return products * run.scale;
#endif
}
