// Makes the reflector of one column that is too tall for a tile, in two passes. A workgroup takes
// every args.chunks-th run of TEAM rows. The first pass leaves each workgroup's part of the norm.
// In the second, every workgroup merges those, and scales its rows.
#include "ops/linalg/core/team.glsl"
#include "ops/linalg/qr/householder.glsl"

void main() {
  find_task();
  const index_t chunks = args.chunks.value;
  Column part = EMPTY_COLUMN;
#if !IS_SECOND_PASS
  for (index_t row = chunk * TEAM + member; row < args.rows; row += chunks * TEAM) {
    part = with_element(part, load(column, ITEM(column, row)), row == 0, row > 0);
  }
  part = team_column(part);
  if (member != 0) return;
  const index_t offset = (batch * chunks + chunk) * 3;
  store(parts, offset, part.head);
  store(parts, offset + 1, part.squares);
  store(parts, offset + 2, part.exponent);
#else
  if (member < chunks) {
    const index_t offset = (batch * chunks + member) * 3;
    part = Column(load(parts, offset), real_part(load(parts, offset + 1)),
                  int(real_part(load(parts, offset + 2))));
  }
  const Reflector reflector = make_reflector(team_column(part));
  for (index_t row = chunk * TEAM + member; row < args.rows; row += chunks * TEAM) {
    const T x = element_of(reflector, load(column, ITEM(column, row)));
    store(column, ITEM(column, row), choose(row == 0, reflector.beta, x));
  }
  if (chunk == 0 && member == 0) store(tau, ITEM(tau, 0), reflector.tau);
#endif
}
