// From a position in a LoopNest to offsets in its views. Arrays are innermost loop first.
#ifndef INDEXING_GLSL
#define INDEXING_GLSL

// Declares `coordinates`: the place of `index` in loops whose `sizes` are an array of Divisor.
#define UNRAVEL(coordinates, index, sizes)                         \
  index_t coordinates[sizes.length()];                             \
  {                                                                \
    index_t outer_part = index;                                    \
    UNROLLED(loop, sizes.length() - 1) {                           \
      coordinates[loop] = take_remainder(outer_part, sizes[loop]); \
    }                                                              \
    coordinates[sizes.length() - 1] = outer_part;                  \
  }

// Declares `offset`: the element at `coordinates` of a view with these `strides`.
#define LOCATE(offset, coordinates, strides) \
  index_t offset = 0;                        \
  UNROLLED(loop, coordinates.length()) offset += coordinates[loop] * strides[loop]

#endif
