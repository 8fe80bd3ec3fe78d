// FlexAttention's loop over columns, which visits only the tiles in its rows' list. Each entry is
// loaded two tiles ahead, since the prefetch of a tile needs it one ahead.
#include "ops/attention/flex/masking.glsl"

index_t list_place;
uint entry, next_entry, later_entry;

// Starts the loop, and returns its end.
index_t select_columns() {
  const index_t row_tiles = (row_count() + ROWS - 1) / ROWS;
  const index_t length = (column_count() + COLUMNS - 1) / COLUMNS + TERMINATORS;
  list_place = (mask_head_of(query_head) * row_tiles + first_row / ROWS) * length;
  entry = load(tile_lists, list_place++);
  next_entry = load(tile_lists, list_place++);
  first_column = entry & ~NEEDS_MASK;
  return column_count();
}

#define NEXT_COLUMN index_t(next_entry & ~NEEDS_MASK)

// Call it before a tile_barrier(), which keeps the load from sinking to its use.
void look_ahead() { later_entry = load(tile_lists, list_place++); }

void advance_columns() {
  first_column = NEXT_COLUMN;
  entry = next_entry;
  next_entry = later_entry;
}
