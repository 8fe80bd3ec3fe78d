// One step of gemm_cooperative.comp on Intel's matrix units. coopMatLoad takes a message to shared
// memory for each word there, so each thread loads its own words of a fragment, four at a time. A
// word is K_PER_WORD consecutive k. Of B, a thread holds one column. Of A, see place_of_a.
#ifdef COMPUTES_float16
#define ELEMENT_IN(word, i) unpackFloat2x16(word)[i]
#elif defined(COMPUTES_int8)
#define ELEMENT_IN(word, i) unpack8(int(word))[i]
#else
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#define ELEMENT_IN(word, i) uintBitsToBFloat16EXT(unpackUint2x16(word)[i])
#endif

#define LOAD_WORDS(fragment, count, first_cell)                                            \
  UNROLLED(cell, (count) / 4) {                                                            \
    const uvec4 words = cells[first_cell + cell];                                          \
    UNROLLED(i, CELL_WIDTH) {                                                              \
      fragment[cell * CELL_WIDTH + i] = ELEMENT_IN(words[i / K_PER_WORD], i % K_PER_WORD); \
    }                                                                                      \
  }

void multiply_step(uint step) {
  const uint WORDS = FRAGMENT_K / K_PER_WORD;
  const uint lane = gl_SubgroupInvocationID;
  const uint step_of_a = step * cell_of_a(uvec2(0, FRAGMENT_K));
  const uint step_of_b = step * cell_of_b(uvec2(0, FRAGMENT_K));
  const uint own_a =
      first_cell_of_a + cell_of_a(uvec2(lane / WORDS, lane % WORDS * K_PER_WORD)) + step_of_a;
  const uint own_b = first_cell_of_b + lane * PITCH_b + step_of_b;
  UNROLLED(m, FRAGMENTS_M) {
    LOAD_WORDS(a_fragments[0][m], FRAGMENT_M / ROW_STEP,
               own_a + cell_of_a(uvec2(m * FRAGMENT_M, 0)))
  }
  UNROLLED(n, FRAGMENTS_N) {
    FragmentB b_fragment;
    LOAD_WORDS(b_fragment, WORDS, own_b + cell_of_b(uvec2(n * FRAGMENT_N, 0)))
    // ANV keeps a loop's accumulators in single registers. Adding to them is half the work of
    // copying them into a DPAS and out again, which would also hold each of them twice.
    UNROLLED(m, FRAGMENTS_M) {
      accumulators[m][n] += coopMatMulAdd(a_fragments[0][m], b_fragment, Sums(0));
    }
  }
}
