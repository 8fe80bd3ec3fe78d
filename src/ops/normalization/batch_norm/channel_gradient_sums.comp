// sum(gradient) and sum(gradient * (src - mean)) of each channel, over a workgroup's pixels. See
// channels_last.glsl.
#include "ops/normalization/batch_norm/channels_last.glsl"

void main() {
  const Place place = find_place();
  T means[VECTOR_WIDTH], sums[VECTOR_WIDTH], products[VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH) {
    means[lane] = load_1d(mean, place.channel + lane);
    sums[lane] = products[lane] = 0;
  }

  EACH_TILE(first, place) {
    T values[STEPS][VECTOR_WIDTH], gradients[STEPS][VECTOR_WIDTH];
    UNROLLED(step, STEPS) {
      load_vector(src, offset_of(place, first, step), values[step]);
      load_vector(gradient, offset_of(place, first, step), gradients[step]);
    }
    UNROLLED(lane, VECTOR_WIDTH) {
      T sum = 0, product = 0;
      UNROLLED(step, STEPS) {
        const T dy = is_inside(first, step) ? gradients[step][lane] : T(0);
        sum += dy;
        product += dy * (values[step][lane] - means[lane]);
      }
      sums[lane] += sum;
      products[lane] += product;
    }
  }

  publish(sums, products);
  if (!merges_a_channel(place)) return;
  T sum = 0, product = 0;
  UNROLLED(row, ROWS) {
    sum += entry(0, row);
    product += entry(1, row);
  }
  store_partial(place, T[4](sum, product, 0, 0));
}
