// The tile of the image that the windows slide over, in shared memory, a channel after another.
#include "ops/convolution/few_channels/tile_grid.glsl"

#define IMAGE src
#include "ops/convolution/few_channels/image_tile.glsl"

const uint TILE_CHANNELS = src_VECTORS * src_WIDTH;
const uint CHANNEL_PITCH = src_PIXELS | 1;  // odd, to avoid bank conflicts

shared float inputs[TILE_CHANNELS * CHANNEL_PITCH];

void stage_inputs() {
  UNROLLED(slot, src_SLOTS) {
    const uint first = src_vector() * src_WIDTH * CHANNEL_PITCH + src_pixel(slot);
    if (src_has_slot(slot)) {
      UNROLLED(lane, src_WIDTH) inputs[first + lane * CHANNEL_PITCH] = src_value(slot, lane);
    }
  }
}
