// Which input a tap reads, and which output of a cell it adds to. See cells.h.
const uint DEPTH = 0, ROWS = 1, COLUMNS = 2;

const uvec3 WINDOW = uvec3(WINDOW_SIZES);
const uvec3 DILATION = uvec3(WINDOW_DILATIONS);
const uvec3 CELL = uvec3(CELL_SIZES);
const uvec3 CELL_STEP = uvec3(CELL_STEPS);
const uvec3 SKEW = uvec3(CELL_SKEWS);

// The inputs that one cell reaches over, and that so many adjacent ones do.
const uvec3 CELL_SPAN = ((WINDOW - 1) * DILATION + CELL - 1 - SKEW) / CELL + 1;
#define SPAN(axis, cells) (((cells) - 1) * CELL_STEP[axis] + CELL_SPAN[axis])

// A transposed convolution mirrors the window.
#if IS_TRANSPOSED
#define TAP_DISTANCE(axis, tap) ((WINDOW[axis] - 1 - (tap)) * DILATION[axis])
#else
#define TAP_DISTANCE(axis, tap) ((tap) * DILATION[axis])
#endif

// Counted from the cell's first input, and from its first output.
#define TAP_INPUT(axis, tap) ((TAP_DISTANCE(axis, tap) + CELL[axis] - 1 - SKEW[axis]) / CELL[axis])
#define TAP_OUTPUT(axis, tap) \
  ((TAP_DISTANCE(axis, tap) * (CELL[axis] - 1) + SKEW[axis]) % CELL[axis])

// Where a cell's first input lies in the image.
ivec3 first_input_of(uvec3 cell) {
  return ivec3(cell * CELL_STEP) + ivec3(args.origin[0], args.origin[1], args.origin[2]);
}
