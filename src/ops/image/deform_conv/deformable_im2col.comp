// Stores the columns of a deformable convolution. A thread samples a few channels at one position.
#include "ops/image/deform_conv/samples.glsl"

void main() {
  Sample s;
  if (!find_sample(s)) return;
  const T4 weights = neighbour_weights(s);
  for (uint lane = 0; lane < s.channels; ++lane) {
    store(columns, column_of(s, lane), s.scale * dot(weights, load_neighbours(s, lane)));
  }
}
