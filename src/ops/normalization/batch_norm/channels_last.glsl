// Maps threads to a channels-last image, for the first pass of a reduction over its pixels. A
// workgroup takes a slab of COLUMNS vectors of channels, and every `splits`th tile of pixels. A
// thread keeps to one column, and takes STEPS of a tile's pixels.
#include "ops/normalization/norm.glsl"

const uint ROWS = THREADS / COLUMNS;
const uint SLAB_CHANNELS = COLUMNS * VECTOR_WIDTH;
const uint TILE_PIXELS = ROWS * STEPS;

struct Place {
  index_t slab_start;  // its first channel
  index_t split;
  index_t channel;  // the first of the thread's vector; a spare column repeats the last
  index_t first_pixel;
};

Place find_place() {
  index_t split = group_index();
  const index_t slab_start = take_remainder(split, args.slabs) * SLAB_CHANNELS;
  const index_t channel = slab_start + local_index() % COLUMNS * VECTOR_WIDTH;
  return Place(slab_start, split, min(channel, args.channels - VECTOR_WIDTH),
               split * TILE_PIXELS + local_index() / COLUMNS);
}

#define EACH_TILE(first, place) \
  for (index_t first = place.first_pixel; first < args.pixels; first += args.splits * TILE_PIXELS)

bool is_inside(index_t first, uint step) { return first + step * ROWS < args.pixels; }

// Loads without branches around them overlap best, so one past the end repeats the last pixel.
index_t offset_of(Place place, index_t first, uint step) {
  return min(first + step * ROWS, args.pixels - 1) * args.channels + place.channel;
}

// Two numbers for each row and channel. A thread for each channel then merges the rows.
shared T entries[2][ROWS * SLAB_CHANNELS];

void publish(T firsts[VECTOR_WIDTH], T seconds[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH) {
    entries[0][local_index() * VECTOR_WIDTH + lane] = firsts[lane];
    entries[1][local_index() * VECTOR_WIDTH + lane] = seconds[lane];
  }
  barrier();
}

bool merges_a_channel(Place place) {
  return local_index() < SLAB_CHANNELS && place.slab_start + local_index() < args.channels;
}

T entry(uint which, uint row) { return entries[which][row * SLAB_CHANNELS + local_index()]; }

void store_partial(Place place, T partial[4]) {
  const index_t channel = place.slab_start + local_index();
  store_vector(partials, (channel * args.splits + place.split) * 4, partial);
}
