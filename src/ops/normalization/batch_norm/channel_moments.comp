// The count, mean and m2 of each channel, over a workgroup's pixels. See channels_last.glsl.
#include "ops/normalization/batch_norm/channels_last.glsl"

shared T counts[ROWS];

void main() {
  const Place place = find_place();
  T count = 0, means[VECTOR_WIDTH], m2s[VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH) means[lane] = m2s[lane] = 0;

  // Welford's update, a tile at a time. The first deviations are from the first pixel.
  EACH_TILE(first, place) {
    T tile[STEPS][VECTOR_WIDTH];
    UNROLLED(step, STEPS) load_vector(src, offset_of(place, first, step), tile[step]);
    UNROLLED(lane, VECTOR_WIDTH) means[lane] = count == 0 ? tile[0][lane] : means[lane];
    UNROLLED(step, STEPS) count += is_inside(first, step) ? T(1) : T(0);
    const T inverse = 1 / count;
    UNROLLED(lane, VECTOR_WIDTH) {
      T sum = 0, squares = 0;
      UNROLLED(step, STEPS) {
        const T deviation = is_inside(first, step) ? tile[step][lane] - means[lane] : T(0);
        sum += deviation;
        squares += deviation * deviation;
      }
      const T shift = sum * inverse;
      means[lane] += shift;
      m2s[lane] += squares - sum * shift;
    }
  }

  if (local_index() % COLUMNS == 0) counts[local_index() / COLUMNS] = count;
  publish(means, m2s);
  if (!merges_a_channel(place)) return;

  // Row 0 always has a pixel. A row without one is left out, as its distance could overflow.
  T total = 0, offset = 0, m2 = 0;
  UNROLLED(row, ROWS) {
    total += counts[row];
    offset += counts[row] == 0 ? T(0) : counts[row] * (entry(0, row) - entry(0, 0));
  }
  const T mean = entry(0, 0) + offset / total;
  UNROLLED(row, ROWS) {
    const T distance = counts[row] == 0 ? T(0) : entry(0, row) - mean;
    m2 += entry(1, row) + counts[row] * distance * distance;
  }
  store_partial(place, T[4](total, mean, m2, 0));
}
