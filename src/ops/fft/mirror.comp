// Completes the spectrum of a real signal: the value at -k is the conjugate of that at k. A thread
// fills in one element. `sizes` are those of the unknown part, and a period is the full length of a
// transformed dimension, or 0 for any other.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/field.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(unknown, coordinates, args.strides);
  UNROLLED(loop, coordinates.length()) {
    const index_t negated = args.sizes[loop].value - coordinates[loop];
    if (args.periods[loop] != 0) coordinates[loop] = negated == args.periods[loop] ? 0 : negated;
  }
  LOCATE(known, coordinates, args.strides);
  store(spectrum, args.first_unknown + unknown, conjugate(load(spectrum, known)));
}
