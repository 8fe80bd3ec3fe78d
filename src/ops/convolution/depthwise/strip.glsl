// The inputs of a strip: STRIP_COLUMNS adjacent cells of VECTOR_WIDTH channels. See strips.h.
#include "ops/convolution/cells.glsl"

const uint ROW_SPAN = SPAN(COLUMNS, STRIP_COLUMNS);

// A strip that slides reads CELL_STEP[ROWS] rows at each step. They belong to the windows of so
// many cells, of which the oldest is then complete.
const uint OPEN_CELLS = (CELL_SPAN[ROWS] + CELL_STEP[ROWS] - 1) / CELL_STEP[ROWS];

// A tap of a window's `row` reads this one of the step's rows, for a cell that is so many steps
// old.
#define ROW_OF_TAP(row) (TAP_INPUT(ROWS, row) % CELL_STEP[ROWS])
#define AGE_OF_TAP(row) (TAP_INPUT(ROWS, row) / CELL_STEP[ROWS])

// The strip's first input, and the offset of its image and channels.
ivec3 first_input;
index_t first_offset;

bool has_input(uint axis, int at) { return uint(at) < uint(args.src_sizes[axis]); }

// Starts the loads of a row, counted from the strip's first. Those in the padding read elsewhere,
// so that all can be in flight together.
void fetch_row(uint depth, uint row, out uvec4 words[ROW_SPAN]) {
  const int y = clamp(first_input.y + int(row), 0, args.src_sizes[ROWS] - 1);
  const index_t line = first_offset + depth * args.src_strides[2] + uint(y) * args.src_strides[3];
  UNROLLED(i, ROW_SPAN) {
    const int x = clamp(first_input.z + int(i), 0, args.src_sizes[COLUMNS] - 1);
    words[i] = load_words(src, line + uint(x) * args.src_strides[4], VECTOR_WIDTH);
  }
}

void decode_row(bool exists, uvec4 words[ROW_SPAN], out float values[ROW_SPAN][VECTOR_WIDTH]) {
  UNROLLED(i, ROW_SPAN) {
    const bool is_inside = all(bvec2(exists, has_input(COLUMNS, first_input.z + int(i))));
    const uvec4 masked = mix(uvec4(0), words[i], bvec4(is_inside));
    UNROLLED(lane, VECTOR_WIDTH) values[i][lane] = decode_lane(src, masked, lane);
  }
}

uvec4 step_words[CELL_STEP[ROWS]][ROW_SPAN];
float step_values[CELL_STEP[ROWS]][ROW_SPAN][VECTOR_WIDTH];

void fetch_step(uint step) {
  UNROLLED(row, CELL_STEP[ROWS]) fetch_row(0, step * CELL_STEP[ROWS] + row, step_words[row]);
}

// Decodes a step's rows, and prefetches the next one's. Returns false if all lie in the padding.
bool take_step(uint step) {
  bool has_any = false;
  UNROLLED(row, CELL_STEP[ROWS]) {
    const bool exists = has_input(ROWS, first_input.y + int(step * CELL_STEP[ROWS] + row));
    decode_row(CELL_STEP[ROWS] == 1 || exists, step_words[row], step_values[row]);
    has_any = has_any || exists;
  }
  fetch_step(step + 1);
  return has_any;
}
